"""One OpenCode session as steps. Each `step-finish` part closes a request."""

import heapq
from collections.abc import Iterator

from sqz_sim.core.serving import variant_of
from sqz_sim.readers.counts import counted, reasoning_is_on_top, up_to_total
from sqz_sim.readers.dialogue import Checkpoint, Dialogue, media_item, result_with_media
from sqz_sim.readers.opencode.messages import Counts, Info, Message, Part, Session, State
from sqz_sim.readers.source import epoch_ms
from sqz_sim.readers.tool_calls import describe
from sqz_sim.trace import Action, Kind, PrefixChange, ThreadKind, digest
from sqz_sim.trace.builder.conversation import Item, Origin, Step, Total, Usage, call_item, text_item
from sqz_sim.trace.builder.tool_use import ToolUse
from sqz_sim.trace.ids import unless_scrubbed

_TEXT_KINDS = {"text": Kind.ASSISTANT, "reasoning": Kind.THINKING}
_READ_REMINDER = "</content>\n\n<system-reminder>"
# These are expanded into text parts of their own.
_INLINED_FILES = ("text/plain", "application/x-directory")


def session_steps(session: Session, messages: list[Message]) -> list[Step | Total]:
    maker = _Steps(session, messages)
    steps = maker.steps()
    return [*steps, *maker.totals(steps[-1].time_ms if steps else None)]


class _Steps:
    def __init__(self, session: Session, messages: list[Message]) -> None:
        self._session, self._messages = session, messages
        origin = Origin("opencode", session.version or "", session.parent or session.id, session.directory or "")
        if session.parent:
            origin.kind, origin.subagent = ThreadKind.SUBAGENT, session.id
        self._dialogue = Dialogue(origin)
        self._before: dict[str, Checkpoint] = {}
        self._kept: list[Item] = []
        """What the compaction under way will leave in the context."""
        self._pruned: list[tuple[int, int, list[Item]]] = []
        """A heap of outputs by the time when OpenCode cleared them."""

    def steps(self) -> list[Step]:
        for message in self._messages:
            if message.info.id in self._before and unless_scrubbed(message.info.id):
                continue
            self._before[message.info.id] = self._dialogue.tip
            if message.info.role == "assistant":
                self._add_reply(message)
            else:
                self._add_user(message.parts)
        return self._dialogue.finish()

    def totals(self, time_ms: int | None) -> Iterator[Total]:
        if sums := self._session.tokens:
            logged = (counts for message in self._messages for _, counts in _requests(message) if counts)
            counted_twice = sum(counts.reasoning for counts in logged if not self._has_reasoning_on_top(counts))
            output = max(0, sums.output + sums.reasoning - counted_twice)
            usage = Usage(sums.input, sums.cache.read, sums.cache.write, 0, output)
            origin, run = self._dialogue.origin, self._session.id
            yield Total(origin=origin, counter="session", run=run, model="unknown", usage=usage, time_ms=time_ms)

    def _add_user(self, parts: list[Part]) -> None:
        for part in parts:
            if part.type == "text" and not part.ignored:
                self._dialogue.add([text_item(Kind.REMINDER if part.synthetic else Kind.USER, part.text)])
            elif part.type == "file" and part.mime not in _INLINED_FILES:
                self._dialogue.add([media_item(part.mime)])
            elif part.type == "compaction":
                self._kept = self._dialogue.since(self._before.get(part.tail_start_id) if part.tail_start_id else None)

    def _add_reply(self, message: Message) -> None:
        info = message.info
        time_ms = epoch_ms(info.time.created)
        for parts, counts in _requests(message):
            self._add_request(info, parts, self._usage(counts), time_ms)
            ends = [epoch_ms(part.state.time.end) or 0 for part in parts if part.state]
            time_ms = max([time_ms or 0, *ends]) or None
        summary = "".join(part.text for part in message.parts if part.type == "text") if info.summary is True else ""
        if summary and not info.error:
            self._dialogue.compact([text_item(Kind.SUMMARY, summary), *self._kept])
            self._kept = []

    def _add_request(self, info: Info, parts: list[Part], usage: Usage | None, time_ms: int | None) -> None:
        dialogue, pruned = self._dialogue, self._pruned
        while pruned and pruned[0][0] <= (time_ms or 0):
            dialogue.drop(heapq.heappop(pruned)[2])
        cwd = info.path.cwd if info.path else self._session.directory or ""
        reply, results, calls = [], [], []
        for part in parts:
            if part.type == "tool" and (state := part.state):
                use = describe(part.tool, state.input, cwd)
                reply.append(call_item(use, state.input))
                results += (items := _result(use, state))
                calls.append(part.call_id or part.id)
                if cleared_ms := epoch_ms(state.time.compacted):
                    heapq.heappush(pruned, (cleared_ms, id(items), items))
            elif part.type in _TEXT_KINDS:
                reply.append(text_item(_TEXT_KINDS[part.type], part.text))
        if counted(usage) or (reply and not info.error):
            # A fork gives its copies new message ids, but keeps their times and call ids.
            key = f"opencode/{time_ms or info.id}/{info.model}/{calls}/{usage}"
            step = dialogue.request(key, info.model, time_ms, usage, reply)
            step.variant = variant_of(info.provider)
            # A command that the user ran is logged as a reply too, but it starts no step.
            step.surely_called = info.summary is True or any(part.type == "step-start" for part in parts)
            # The summary is asked for under other instructions and without tools.
            step.labelled_change = PrefixChange.TOOLS if info.summary is True else PrefixChange.NONE
        else:
            # A request that failed before the model spoke cost nothing.
            dialogue.unlogged_calls += any(item.size for item in reply)
            dialogue.add(reply)
        dialogue.add(results)

    def _usage(self, counts: Counts | None) -> Usage | None:
        if counts is None:
            return None
        output = counts.output + counts.reasoning * self._has_reasoning_on_top(counts)
        return up_to_total(Usage(counts.input, counts.cache.read, counts.cache.write, 0, output), counts.total)

    def _has_reasoning_on_top(self, counts: Counts) -> bool:
        if counts.total:
            prompt = counts.input + counts.cache.read + counts.cache.write
            return counts.total >= prompt + counts.output + counts.reasoning
        return reasoning_is_on_top(self._session.version or "", counts.output, counts.reasoning)


def _requests(message: Message) -> Iterator[tuple[list[Part], Counts | None]]:
    """The message's own counts repeat its last step's, so they serve only where it has none."""
    start = 0
    for end, part in enumerate(message.parts, 1):
        if part.type == "step-finish":
            yield message.parts[start:end], part.tokens
            start = end
    if start < len(message.parts) or not start:
        yield message.parts[start:], None if start else message.info.tokens


def _result(use: ToolUse, state: State) -> list[Item]:
    text, metadata = state.output or state.error, state.metadata
    failed = state.status != "completed" or bool(metadata and metadata.exit)
    reminder = text.rfind(_READ_REMINDER) if use.action is Action.READ else -1
    body = text[: reminder + len("</content>")] if reminder >= 0 else None
    media = [media_item(attachment.mime) for attachment in state.attachments or ()]
    items = result_with_media(use, text, failed, media, body)
    subagent = metadata and (metadata.session or metadata.session_in_version_2)
    if use.action is Action.DELEGATE and isinstance(subagent, str):
        items[0].digest = digest(subagent)
    return items
