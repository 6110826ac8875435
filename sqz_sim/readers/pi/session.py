"""One pi session as steps."""

from sqz_sim.readers.dialogue import Checkpoint, Dialogue, counted, result_with_media
from sqz_sim.readers.pi.entries import Entry, Message, items_of, parts_of
from sqz_sim.readers.source import epoch_ms
from sqz_sim.readers.tool_calls import describe
from sqz_sim.trace import Kind, ThreadKind
from sqz_sim.trace.builder.conversation import Item, Origin, Step, call_item, text_item
from sqz_sim.trace.builder.tool_use import ToolUse

NAME = "pi"

_FAILED = ("aborted", "error")
_FIRST_VERSION_TO_FORGET_FAILURES = 3


class Session:
    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._header = header = entries[0] if entries[0].type == "session" else Entry("session")
        metered = any(counted(e.message.usage.counts()) for e in entries if e.message and e.message.usage)
        self._dialogue = Dialogue(Origin(NAME, session=header.id, project=header.cwd), metered)
        self._before: dict[str | int | None, Checkpoint] = {}
        """The context before each entry, by its id and by its place in the file."""
        self._uses: dict[str, ToolUse] = {}
        self._summary_calls: list[Step] = []
        self._model: str | None = None

    def steps(self) -> list[Step]:
        dialogue = self._dialogue
        after: dict[str | None, Checkpoint] = {None: dialogue.tip}
        for place, entry in enumerate(self._entries):
            dialogue.tip = after.get(entry.parent_id, dialogue.tip)
            self._before[place] = self._before[entry.id] = dialogue.tip
            if entry.type == "message" and entry.message:
                self._add_message(entry, entry.message)
            elif entry.type == "custom_message":
                dialogue.add(items_of(entry.content, Kind.REMINDER))
            elif entry.type in ("compaction", "branch_summary"):
                self._add_summary(entry)
            if entry.id:
                after[entry.id] = dialogue.tip
        return dialogue.finish() + self._summary_calls

    def _add_message(self, entry: Entry, message: Message) -> None:
        if message.role == "assistant":
            self._add_reply(entry, message)
        elif message.role == "toolResult":
            parts = parts_of(message.content)
            use = self._uses.get(message.tool_call_id) or describe(message.tool_name, None)
            text = "\n".join(part.text for part in parts if part.text)
            images = [Item(Kind.IMAGE) for part in parts if part.type == "image"]
            self._dialogue.add(result_with_media(use, text, bool(message.is_error), images))
        elif message.role != "bashExecution":
            self._dialogue.add(items_of(message.content, Kind.USER if message.role == "user" else Kind.REMINDER))
        elif not message.exclude_from_context:
            self._dialogue.add([text_item(Kind.USER, message.command + message.output)])

    def _add_reply(self, entry: Entry, message: Message) -> None:
        failed = message.stop_reason in _FAILED
        usage = message.usage.counts() if message.usage else None
        reply, calls = [], []
        for part in parts_of(message.content):
            if part.type == "toolCall":
                self._uses[part.id] = use = describe(part.name, part.arguments, self._header.cwd)
                reply.append(call_item(use, part.arguments))
                calls.append(part.id)
            else:
                kind = Kind.THINKING if part.type == "thinking" else Kind.ASSISTANT
                reply.append(text_item(kind, part.text or part.thinking))
        if failed and self._header.version >= _FIRST_VERSION_TO_FORGET_FAILURES:
            reply = []
        if failed and not counted(usage):
            self._dialogue.add(reply)
            return
        # The message's own time is when the request left; the entry's is when the reply ended.
        time_ms = epoch_ms(message.timestamp) or epoch_ms(entry.timestamp)
        # A fork copies entries to a new session, and an upgrade gives them new ids, so the key has neither.
        key = f"pi/{time_ms or (self._header.id, len(self._before))}/{message.response_id}/{calls}/{usage}"
        if step := self._dialogue.request(key, message.model, time_ms, usage, reply):
            step.output_is_floor, self._model = failed, message.model
        else:
            self._dialogue.unlogged_calls += 1

    def _add_summary(self, entry: Entry) -> None:
        dialogue, summary = self._dialogue, text_item(Kind.SUMMARY, entry.summary)
        if entry.type == "compaction":
            first_kept = self._before.get(entry.first_kept_entry_id or entry.first_kept_entry_index)
            dialogue.compact([summary, *dialogue.since(first_kept)])
        else:
            dialogue.add([summary])
        if entry.usage and counted(usage := entry.usage.counts()):
            side = Dialogue(Origin(NAME, session=self._header.id, project=self._header.cwd, kind=ThreadKind.SIDE_CALL))
            side.request(f"pi/{entry.timestamp}/{usage}", self._model, epoch_ms(entry.timestamp), usage, [])
            self._summary_calls += side.finish()
        else:
            dialogue.unlogged_calls += 1
