"""Finds the earlier call that each call extends, and what it changed in that call's history.

Every prefix of every prompt has a running hash, so the longest known prefix is found without comparing calls in pairs.
A history that was edited early is followed by the latest words of the model that it still holds.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from sqz_sim.readers.anthropic_usage import AnthropicUsage, Refusal, billed_passes
from sqz_sim.readers.api_log.content import Block
from sqz_sim.readers.api_log.openings import Front
from sqz_sim.trace import Kind, ThreadKind, digest
from sqz_sim.trace.builder.conversation import Item, Origin, Step, Usage
from sqz_sim.trace.ids import looks_random, unless_scrubbed

_BY_MODEL = frozenset({Kind.ASSISTANT, Kind.THINKING, Kind.TOOL_CALL})
# A shorter reply, such as "Done.", could belong to any conversation.
_TELLING_BYTES = 64


class LoggedCall(Struct, eq=False, kw_only=True):
    time_ms: int | None
    model: str
    session: str
    folder: str
    front: Front
    prompt: list[Block]
    """With `continues`, only what the request adds."""
    continues: str | None
    """The id of the response whose history the server supplies."""
    is_warm_up: bool
    response_id: str | None
    reply: list[Block]
    usage: Usage | None
    variant: str
    cut_off: bool
    passes: list[AnthropicUsage]
    asked_model: str | None = None
    searches: int = 0
    triggers: Sequence[Refusal] = ()
    refusal: Refusal | None = None


class _Node(Struct, eq=False):
    call: LoggedCall
    step: Step
    base: "_Node | None"
    """The call whose whole history comes before `blocks`."""
    blocks: list[Block]
    """The prompt and then the reply."""
    items: list[Item]
    end_hash: int = 0

    def history(self) -> tuple[list[Block], list[Item]]:
        line = [self]
        while base := line[-1].base:
            line.append(base)
        line.reverse()
        return [block for node in line for block in node.blocks], [item for node in line for item in node.items]


class Threader:
    def __init__(self, calls: list[LoggedCall], delegated: set[int]) -> None:
        self._delegated = delegated
        # A call with no time stays behind the one logged before it.
        times: Iterable[int] = accumulate([call.time_ms or 0 for call in calls], lambda earlier, time: time or earlier)
        self._calls = [call for _, call in sorted(zip(times, calls, strict=True), key=lambda pair: pair[0])]
        self._any_tools = any(call.front.opening.tools for call in calls)
        self._session = ""
        self._steps: list[Step] = []
        self._seen: Counter[str] = Counter()
        self._by_prefix: dict[int, _Node] = {}
        self._by_prompt: dict[tuple[int, Front], _Node] = {}
        self._by_words: dict[int, _Node] = {}
        self._by_response: dict[str, _Node] = {}
        self._by_front: dict[tuple[str, Front], _Node] = {}

    def steps(self) -> list[Step]:
        warm_ups = {call.response_id: call for call in self._calls if call.is_warm_up}
        for call in self._calls:
            if call.continues and (warm_up := warm_ups.get(call.continues)):
                call.prompt, call.continues = warm_up.prompt + call.prompt, warm_up.continues
            if not call.is_warm_up:
                self._add(call)
        self._set_side_branches_apart()
        return self._steps

    def _add(self, call: LoggedCall) -> None:
        base = self._by_response.get(call.continues) if call.continues else None
        blocks = call.prompt + call.reply
        hashes = _running_hashes(base.end_hash if base else 0, blocks)
        key = self._key(call, hashes[-1])
        if key is None:
            return
        parent, compacted = (base, False) if call.continues else self._parent(call, hashes)
        origin = parent.step.origin if parent else self._new_origin(call, key)
        step = Step(
            origin=origin, parent=parent.step if parent else None, reply_id=call.response_id,
            key=key, model=call.model, time_ms=call.time_ms, usage=call.usage,
            reply=[replace(block.item) for block in call.reply], variant=call.variant, compacted=compacted,
            opening=call.front.opening, output_is_floor=call.cut_off, searches=call.searches,
        )  # fmt: skip
        kept = _send(step, call.prompt, *(parent.history() if parent and not base else ([], [])))
        node = _Node(call, step, base, blocks, kept + step.sent + step.reply, hashes[-1])

        step.origin.defers_tools |= call.front.defers_tools
        if step.origin.kind is ThreadKind.SIDE_CALL and call.front.opening.tools:
            step.origin.kind = ThreadKind.MAIN
        self._index(node, hashes, len(kept))
        passes, node.step = billed_passes(step, call.passes, call.triggers, call.refusal)
        self._steps += passes

    def _key(self, call: LoggedCall, content: int) -> str | None:
        """None for a call that is logged again. Without ids, calls that are alike are samples of one prompt."""
        name = unless_scrubbed(call.response_id)
        key = f"{name}/{call.time_ms}/{call.model}/{len(call.front.opening.system)}/{content}"
        # Two captures in one file or folder may time a call differently.
        same_call = f"{name}/{content}" if looks_random(name) else key
        self._seen[same_call] += 1
        return None if name and self._seen[same_call] > 1 else f"{key}/{self._seen[same_call]}"

    def _index(self, node: _Node, hashes: list[int], kept: int) -> None:
        call = node.call
        if node.step.dropped:
            for prefix in hashes[1 : kept + 1]:
                self._by_prefix.setdefault(prefix, node)
        for block, prefix in zip(node.blocks[kept:], hashes[kept + 1 :], strict=True):
            self._by_prefix[prefix] = node
            if _is_telling(block.item):
                self._by_words[block.digest] = node
        self._by_prompt[hashes[len(call.prompt)], call.front] = self._by_front[call.session, call.front] = node
        if call.response_id:
            self._by_response[call.response_id] = node

    def _parent(self, call: LoggedCall, hashes: list[int]) -> tuple[_Node | None, bool]:
        """The call that this one follows, and whether a summary has replaced its history."""
        prompt, known = call.prompt, len(call.prompt)
        while known and hashes[known] not in self._by_prefix:
            known -= 1
        quoted = next(filter(None, (self._by_words.get(block.digest) for block in reversed(prompt[known:]))), None)
        if any(block.item.kind is Kind.SUMMARY for block in prompt[known:]):
            before = quoted or self._by_front.get((call.session, call.front))
            summaries = {block.digest for block in prompt[known:] if block.item.kind is Kind.SUMMARY}
            if before and summaries.isdisjoint(block.digest for block in before.history()[0]):
                return before, True
        if quoted or not known:
            return quoted, False
        same_start = self._by_prompt.get((hashes[known], call.front))
        if not any(block.item.kind in _BY_MODEL for block in prompt):
            # Unrelated calls often start with the same reminders, or put the same question under another system text.
            return same_start if same_start and same_start.call.session == call.session else None, False
        if all(block.item.kind is Kind.REMINDER for block in prompt[:known]):
            return None, False
        return same_start or self._by_prefix[hashes[known]], False

    def _new_origin(self, call: LoggedCall, key: str) -> Origin:
        self._session = call.session or self._session or f"{digest(key):016x}"
        origin = Origin(call.front.agent, "", self._session, call.folder)
        if any(block.digest in self._delegated for block in call.prompt):
            origin.kind, origin.subagent = ThreadKind.SUBAGENT, key
        elif self._any_tools and not call.front.opening.tools:
            origin.kind = ThreadKind.SIDE_CALL
        return origin

    def _set_side_branches_apart(self) -> None:
        """A call that borrows a history under another opening or model, and leads nowhere, breaks no cache."""
        last_child = {step.parent: step for step in self._steps}
        for step in self._steps:
            parent = step.parent
            dead_end = parent and step not in last_child and last_child[parent] is not step
            if parent and dead_end and (step.opening, step.model) != (parent.opening, parent.model):
                step.origin = replace(step.origin, kind=ThreadKind.SIDE_CALL, subagent="")


def _running_hashes(start: int, blocks: Iterable[Block]) -> list[int]:
    """The hash of each prefix, the empty one first."""
    return list(accumulate(blocks, lambda before, block: hash((before, block.digest)), initial=start))


def _is_telling(item: Item) -> bool:
    return item.kind is Kind.TOOL_CALL or (item.kind is Kind.ASSISTANT and item.size >= _TELLING_BYTES)


def _send(step: Step, prompt: list[Block], old_blocks: list[Block], old_items: list[Item]) -> list[Item]:
    """Fill in what the step drops from its parent's history and what it sends. Returns the items that stay."""
    kept: list[Item] = []
    dropped: list[Item] = []
    moved: set[int] = set()
    wanted = iter([] if step.compacted else prompt)
    following = next(wanted, None)
    for block, item in zip(old_blocks, old_items, strict=True):
        if following and following.digest == block.digest:
            kept.append(item)
            following = next(wanted, None)
        else:
            dropped.append(item)
            moved.add(block.digest)
    step.dropped = () if step.compacted else dropped
    step.sent = [replace(block.item, carried=block.digest in moved) for block in prompt[len(kept) :]]
    return kept
