"""Rebuilds each request from its own ancestors in the tree of lines."""

from collections.abc import Sequence
from itertools import filterfalse

import msgspec
from msgspec import Struct

from sqz_sim.readers.anthropic_usage import Refusal, billed_passes, refusal_of
from sqz_sim.readers.claude_code.lines import Compaction, Line, Message
from sqz_sim.readers.claude_code.requests import Sent, Stream
from sqz_sim.readers.source import epoch_ms
from sqz_sim.trace import Kind, PrefixChange
from sqz_sim.trace.builder.conversation import Item, Origin, Step, Usage
from sqz_sim.trace.ids import is_scrubbed, unless_scrubbed

_LABELLED_CHANGES = {"tools_changed": PrefixChange.TOOLS, "system_changed": PrefixChange.SYSTEM_TEXT}
# No tokenizer packs this many bytes into a token, so a count below it is the stream's opening placeholder.
_IMPOSSIBLE_BYTES_A_TOKEN = 10
_PLACEHOLDER_TOKENS = 12
_ANTHROPIC_IDS = ("msg_01", "msg_bdrk_01", "msg_vrtx_01")

Time = str | float | None


class Node(Struct, eq=False, gc=False):
    parent_uuid: str | None
    before: int
    """The node before in the file, for when the parent is missing; -1 if there is none."""
    timestamp: Time
    items: Sequence[Item] = ()
    results: Sequence[Item] = ()
    reply: "Reply | None" = None
    marker: Line | None = None
    visitor: int = -1
    """The last walk that passed here, so that a loop of parents ends."""


class Reply(Struct, eq=False, gc=False):
    message: Message
    request_id: str | None
    origin: Origin
    branch: str
    items: list[Item]
    results: list[Item]
    answered: Time = None
    step: Step | None = None
    is_streamed: bool = False
    """A headless run prints each block as it ends, before the reply's output is counted."""
    stream: Stream | None = None
    request_ref: str | None = None
    triggers: tuple[Refusal, ...] = ()
    resumed: bool = False

    def note_usage(self, message: Message) -> None:
        """Every line of a reply repeats its usage, and the last has the largest output count."""
        old, new = self.message.usage, message.usage
        if new and (old is None or (new.output_tokens or 0) >= (old.output_tokens or 0)):
            message.diagnostics = message.diagnostics or self.message.diagnostics
            self.message = message


class StepMaker:
    def __init__(
        self, nodes: list[Node], by_uuid: dict[str | None, Node], results: dict[str | None, list[Item]]
    ) -> None:
        self._nodes, self._by_uuid, self._results = nodes, by_uuid, results
        self._walks = 0

    def steps(self, replies: list[tuple[Node, Reply]], sent: dict[str | None, Sent]) -> list[Step]:
        """Each reply comes with its first line."""
        steps: list[Step] = []
        for first, reply in replies:
            if reply.stream:
                reply.message = reply.stream.completed(reply.message)
            reply.step = step = self._step(first, reply)
            if sent:
                _note_sent(step, sent.get(reply.request_ref))
            message, passes = reply.message, [step]
            iterations = message.usage.iterations if message.usage else None
            if (iterations and len(iterations) > 1) or reply.triggers or message.stop_reason == "refusal":
                refusal = refusal_of(message.stop_reason, message.stop_details)
                passes, reply.step = billed_passes(step, iterations, reply.triggers, refusal)
            steps += passes
        return steps

    def _ancestors(self, node: Node) -> list[Node]:
        """Nearest first, up to a line of an earlier reply."""
        self._walks = walk = self._walks + 1
        by_uuid = self._by_uuid
        found: list[Node] = []
        while not (node.reply and node.reply.step and found):
            node.visitor = walk
            if node.marker and node.marker.subtype == "compact_boundary":
                parent = by_uuid.get(node.marker.logical_parent_uuid)
            elif node.parent_uuid is None:
                break
            else:
                parent = by_uuid.get(node.parent_uuid)
            if parent is None and node.before >= 0:
                parent = self._nodes[node.before]
            if parent is None or parent.visitor == walk:
                break
            found.append(node := parent)
        return found

    def _step(self, first: Node, reply: Reply) -> Step:
        sent: list[Item] = []
        dropped: list[Item] = []
        parent = compaction = started = None
        unlogged = 0
        for node in self._ancestors(first):
            if node.reply:
                parent = node.reply if node.reply.step else None
            elif compaction is None:
                sent += node.items[::-1]
                started = started or node.timestamp
            if marker := node.marker:
                unlogged += marker.subtype != "microcompact_boundary"
                if marker.subtype == "compact_boundary" and compaction is None:
                    compaction = marker.compact_metadata or Compaction()
                for call in marker.microcompact_metadata.compacted_tool_ids if marker.microcompact_metadata else ():
                    dropped += self._results.get(call, ())

        sent.reverse()
        answered = None
        if compaction:
            after_summary = next((place + 1 for place, item in enumerate(sent) if item.kind is Kind.SUMMARY), 0)
            sent[after_summary:after_summary] = self._preserved(compaction)
        elif parent and parent.results:
            sent[:0] = filterfalse(set(dropped).__contains__, parent.results) if dropped else parent.results
            answered = parent.answered

        message = reply.message
        usage = message.usage.counts() if message.usage else None
        prompt = usage and usage.prompt
        # A headless run's output repeats its session log without request ids or times.
        is_unique = usage and message.id and message.id.startswith(_ANTHROPIC_IDS) and not is_scrubbed(message.id)
        telling = prompt if is_unique else (unless_scrubbed(reply.request_id) or first.timestamp, prompt)
        step = Step(
            origin=reply.origin,
            parent=parent.step if parent else None,
            key=f"{message.id}/{telling}",
            reply_id=message.id,
            model=message.model or "unknown",
            time_ms=_start_ms(started, answered, first.timestamp),
            usage=usage if usage and (prompt or (usage.output and message.stop_reason)) else None,
            sent=sent,
            reply=reply.items,
            branch=reply.branch,
            variant=message.usage.variant() if message.usage else "",
            compacted=compaction is not None,
            output_is_floor=message.stop_reason is None and (reply.is_streamed or _is_placeholder(usage, reply.items)),
            unlogged_calls=unlogged,
            searches=message.usage.searches() if message.usage else 0,
        )
        step.resumed = reply.resumed
        if dropped:
            step.dropped = dropped
        if message.diagnostics and (reason := message.diagnostics.cache_miss_reason):
            step.labelled_change = _LABELLED_CHANGES.get(reason.type, PrefixChange.NONE)
        return step

    def _preserved(self, compaction: Compaction) -> list[Item]:
        """Lines from before a compaction that stay in the context."""
        by_uuid = self._by_uuid
        nodes: list[Node] = []
        if compaction.preserved_messages:
            nodes = [by_uuid[uuid] for uuid in compaction.preserved_messages.uuids if uuid in by_uuid]
        elif (segment := compaction.preserved_segment) and {segment.head_uuid, segment.tail_uuid} <= by_uuid.keys():
            line, head = [by_uuid[segment.tail_uuid]], by_uuid[segment.head_uuid]
            seen = set(line)
            while head not in seen and (earlier := self._ancestors(line[-1])) and seen.isdisjoint(earlier):
                line += earlier
                seen.update(earlier)
            nodes = line[line.index(head) :: -1] if head in seen else []
        return [msgspec.structs.replace(item, carried=True) for node in nodes for item in (*node.results, *node.items)]


def _start_ms(last_input: Time, answered: Time, first_output: Time) -> int | None:
    """A line's time is when it was written: the request left after its last input and before its first output."""
    start = epoch_ms(last_input) or 0
    if answered and answered != last_input:
        start = max(start, epoch_ms(answered) or 0)
    elif start and _are_in_order(last_input, first_output):
        return start
    output = epoch_ms(first_output)
    return start if start and (output is None or start < output) else output


def _are_in_order(first: Time, second: Time) -> bool:
    """UTC times of one form sort as text, which saves parsing the second."""
    if isinstance(first, str) and isinstance(second, str):
        return len(first) == len(second) and first[-1] == second[-1] == "Z" and first <= second
    return False


def _note_sent(step: Step, sent: Sent | None) -> None:
    """A conversation whose first request has no record already has an opening of unseen tokens, and keeps that."""
    sent = sent or Sent(None, None)
    step.time_ms = epoch_ms(sent.timestamp) or step.time_ms
    if step.parent is None:
        step.opening = sent.opening
    elif step.parent.opening:
        step.opening = sent.opening or step.parent.opening


def _is_placeholder(usage: Usage | None, items: list[Item]) -> bool:
    return usage is not None and (
        usage.output < _PLACEHOLDER_TOKENS
        or usage.output * _IMPOSSIBLE_BYTES_A_TOKEN < sum([item.size for item in items])
    )
