"""The `usage` object of Anthropic's Messages API, as agents and proxies log it."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from sqz_sim.core.serving import UNBILLED, variant_of
from sqz_sim.readers.source import Tokens
from sqz_sim.trace import ThreadKind
from sqz_sim.trace.builder.conversation import Step, Usage

_FREE_CATEGORIES = (None, "cyber", "cryptanalysis", "general_harms")


class _Writes(Struct, gc=False):
    ephemeral_5m_input_tokens: Tokens | None = 0
    ephemeral_1h_input_tokens: Tokens | None = 0


class _ServerTools(Struct, gc=False):
    web_search_requests: Tokens | None = 0


class Refusal(Struct, gc=False):
    """A reply's `stop_details`, or the `trigger` of a `fallback` block."""

    category: str | None = None

    def is_free(self, has_output: bool) -> bool:
        return not has_output and self.category in _FREE_CATEGORIES


class AnthropicUsage(Struct, gc=False):
    input_tokens: Tokens | None = 0
    cache_read_input_tokens: Tokens | None = 0
    cache_creation_input_tokens: Tokens | None = 0
    output_tokens: Tokens | None = 0
    cache_creation: _Writes | None = None
    server_tool_use: _ServerTools | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: "list[AnthropicUsage] | None" = None
    type: str | None = None
    model: str | None = None
    """Set on an iteration that another model ran, such as an advisor."""

    def counts(self) -> Usage:
        windows = self.cache_creation or _NO_WINDOWS
        short, long = written_by_window(
            self.cache_creation_input_tokens, windows.ephemeral_5m_input_tokens, windows.ephemeral_1h_input_tokens
        )
        return Usage(self.input_tokens or 0, self.cache_read_input_tokens or 0, short, long, self.output_tokens or 0)

    def searches(self) -> int:
        return (self.server_tool_use.web_search_requests or 0) if self.server_tool_use else 0

    def variant(self) -> str:
        """What changes the price, in the form that `Step.variant` takes."""
        return variant_of(None, self.service_tier, self.speed, self.inference_geo)


_NO_WINDOWS = _Writes()


def written_by_window(written: int | None, short: int | None, long: int | None) -> tuple[int, int]:
    """Short and long writes. The total holds where there is one; some hosts give only the windows."""
    if not written:
        return short or 0, long or 0
    long = long or 0
    return (written - long, long) if long < written else (0, written)


def refusal_of(stop_reason: object, details: Refusal | None) -> Refusal | None:
    return (details or Refusal()) if stop_reason == "refusal" else None


def billed_passes(
    step: Step, iterations: list[AnthropicUsage] | None, triggers: Sequence[Refusal], refusal: Refusal | None
) -> tuple[list[Step], Step]:
    """The requests behind one reply, and the one of them that the conversation goes on from."""
    passes = _split_passes(step, iterations) if iterations and len(iterations) > 1 else [step]
    _waive_refusals(passes, triggers, refusal)
    return passes, next(later for later in reversed(passes) if later.origin is step.origin)


def _split_passes(step: Step, iterations: list[AnthropicUsage]) -> list[Step]:
    """One reply that took several passes, as with an advisor or a fallback model, is a request for each."""
    reply, step.reply, step.usage = step.reply, [], iterations[0].counts()
    asked_model, step.model = step.model, iterations[0].model or step.model
    steps = [previous := step]
    for number, iteration in enumerate(iterations[1:], 1):
        later = Step(
            origin=step.origin, parent=previous, key=f"{step.key}/{number}", model=iteration.model or asked_model,
            reply_id=step.reply_id and f"{step.reply_id}/{number}",
            time_ms=step.time_ms, usage=iteration.counts(), branch=step.branch, variant=step.variant,
            opening=step.opening,
        )  # fmt: skip
        if iteration.type == "advisor_message":
            later.origin = replace(step.origin, kind=ThreadKind.SIDE_CALL, subagent="")
            later.parent, later.variant, later.opening = None, "", None
        else:
            previous = later
        steps.append(later)
    previous.reply = reply
    return steps


def _waive_refusals(passes: Sequence[Step], triggers: Sequence[Refusal], last: Refusal | None) -> None:
    """Marks the free ones among a reply's passes. `triggers` are those of its fallback blocks, in order, and `last`
    is its own refusal, if it ended in one."""
    attempts = [step for step in passes if step.origin is passes[0].origin]
    declined = [step for step, after in pairwise(attempts) if step.model != after.model]
    for step, trigger in zip(declined, triggers, strict=False):
        if trigger.is_free(has_output=bool(step.usage and step.usage.output)):
            step.variant = UNBILLED
    if last and last.is_free(has_output=any(item.size for item in attempts[-1].reply)):
        attempts[-1].variant = UNBILLED
