"""The `usage` object of Anthropic's Messages API, as agents and proxies log it."""

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from sqz_sim.readers.source import Tokens
from sqz_sim.trace import ThreadKind
from sqz_sim.trace.builder.conversation import Step, Usage


class _Writes(Struct, gc=False):
    ephemeral_1h_input_tokens: Tokens | None = 0


class AnthropicUsage(Struct, gc=False):
    input_tokens: Tokens | None = 0
    cache_read_input_tokens: Tokens | None = 0
    cache_creation_input_tokens: Tokens | None = 0
    output_tokens: Tokens | None = 0
    cache_creation: _Writes | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: "list[AnthropicUsage] | None" = None
    type: str | None = None
    model: str | None = None
    """Set on an iteration that another model ran, such as an advisor."""

    def counts(self) -> Usage:
        written = self.cache_creation_input_tokens or 0
        long = min(written, self.cache_creation.ephemeral_1h_input_tokens or 0) if self.cache_creation else 0
        return Usage(
            self.input_tokens or 0, self.cache_read_input_tokens or 0, written - long, long, self.output_tokens or 0
        )

    def variant(self) -> str:
        """What changes the price, in the form that `Step.variant` takes."""
        return _variant(self.service_tier, self.speed, self.inference_geo)


@lru_cache(maxsize=64)
def _variant(service_tier: str | None, speed: str | None, region: str | None) -> str:
    flags = {
        "processing=batch": service_tier == "batch",
        "speed=fast": speed == "fast",
        "inference_geo=us": region == "us",
    }
    return ",".join(flag for flag, applies in flags.items() if applies)


def split_passes(step: Step, iterations: list[AnthropicUsage]) -> list[Step]:
    """One reply that took several passes, as with an advisor or a fallback model, is a request for each."""
    reply, step.reply, step.usage = step.reply, [], iterations[0].counts()
    asked_model, step.model = step.model, iterations[0].model or step.model
    steps = [previous := step]
    for number, iteration in enumerate(iterations[1:], 1):
        later = Step(
            origin=step.origin, parent=previous, key=f"{step.key}/{number}", model=iteration.model or asked_model,
            time_ms=step.time_ms, usage=iteration.counts(), sent=[], reply=[], branch=step.branch, variant=step.variant,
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
