"""One pi session as steps."""

from msgspec import Struct, field
from msgspec.structs import replace

from sqz_sim.core.serving import variant_of
from sqz_sim.readers.counts import counted
from sqz_sim.readers.dialogue import Checkpoint, Dialogue, carried, result_with_media
from sqz_sim.readers.pi.entries import Entry, Message, items_of, parts_of, text_of
from sqz_sim.readers.pi.side_calls import side_call
from sqz_sim.readers.pi.system import System
from sqz_sim.readers.source import epoch_ms
from sqz_sim.readers.tool_calls import describe
from sqz_sim.trace import Action, Kind
from sqz_sim.trace.builder.conversation import Item, Opening, Origin, Step, Total, Usage, call_item, text_item
from sqz_sim.trace.builder.tool_use import ToolUse

NAME = "pi"

_FAILED = ("aborted", "error")
_FIRST_VERSION_TO_FORGET_FAILURES = 3
_NEARLY_ALL = 0.9


class _Node(Struct, eq=False):
    """An entry, and the state of its branch after it."""

    tip: Checkpoint
    parent: "_Node | None" = None
    items: list[Item] = field(default_factory=list)
    """What the entry has in the context now."""
    replied: Checkpoint | None = None
    """The context at the end of the latest request's reply."""
    system: System | None = None
    sent_system: System | None = None
    opening: Opening | None = None

    def ancestors_from(self, first: "_Node") -> "list[_Node]":
        """None if `first` is on another branch."""
        found, node = [], self.parent
        while node:
            found.append(node)
            if node is first:
                return found[::-1]
            node = node.parent
        return []


class Session:
    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._header = header = entries[0] if entries[0].type == "session" else Entry("session")
        self._dialogue = Dialogue(Origin(NAME, session=header.id, project=header.cwd))
        self._node = _Node(self._dialogue.tip)
        self._nodes: dict[str | int | None, _Node] = {}
        """By the entry's id and by its place in the file."""
        self._uses: dict[str, ToolUse] = {}
        self._side_calls: list[Step | Total] = []
        self._latest_reply: Message | None = None
        self._latest_step: Step | None = None

    def records(self) -> list[Step | Total]:
        dialogue, nodes, root = self._dialogue, self._nodes, self._node
        for place, entry in enumerate(self._entries):
            parent = root if entry.parent_id is None else nodes.get(entry.parent_id, self._node)
            self._node = node = nodes[place] = replace(parent, parent=parent, items=[])
            dialogue.tip = parent.tip
            self._add_entry(entry)
            node.tip = dialogue.tip
            if entry.id:
                nodes[entry.id] = node
        return [*dialogue.finish(), *self._side_calls]

    def _add(self, items: list[Item]) -> None:
        self._node.items = items
        self._dialogue.add(items)

    def _add_entry(self, entry: Entry) -> None:
        counts = entry.usage
        if entry.type == "message" and (message := entry.message):
            self._add_message(entry, message)
            counts = message.usage if message.role != "assistant" else None
        elif entry.type == "custom_message":
            self._add(items_of(entry.content, Kind.REMINDER))
        elif entry.type == "context_edit":
            self._edit(entry)
        elif entry.type == "compaction":
            self._compact(entry)
        elif entry.type == "branch_summary":
            self._add([text_item(Kind.SUMMARY, entry.summary)])
        if counts and counted(usage := counts.counts()):
            if not (entry.kind == "cache_warm" and self._warm(entry, usage)):
                self._side_calls.append(side_call(self._dialogue.origin, entry, counts, self._latest_reply))
        elif entry.type in ("compaction", "branch_summary"):
            self._dialogue.unlogged_calls += 1

    def _add_message(self, entry: Entry, message: Message) -> None:
        if message.role == "assistant":
            self._add_reply(entry, message)
        elif message.role == "system":
            self._node.system = (self._node.system or System()).patched(message)
        elif message.role == "toolResult":
            use = self._uses.get(message.tool_call_id) or describe(message.tool_name, None)
            images = [Item(Kind.IMAGE) for part in parts_of(message.content) if part.type == "image"]
            self._add(result_with_media(use, text_of(message.content), bool(message.is_error), images))
        elif message.role != "bashExecution":
            self._add(items_of(message.content, Kind.USER if message.role == "user" else Kind.REMINDER))
        elif not message.exclude_from_context:
            self._add([text_item(Kind.USER, message.command + message.output)])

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
        # A request that failed before the model spoke cost nothing.
        self._dialogue.unlogged_calls += failed and not counted(usage) and any(item.size for item in reply)
        if failed and self._header.version >= _FIRST_VERSION_TO_FORGET_FAILURES:
            reply = []
        if failed and not counted(usage):
            self._add(reply)
            return
        self._send_system(usage)
        self._node.items = reply
        # The message's own time is when the request left; the entry's is when the reply ended.
        time_ms = epoch_ms(message.timestamp) or epoch_ms(entry.timestamp)
        # A fork copies entries to a new session, and an upgrade gives them new ids, so the key has neither.
        key = f"pi/{time_ms or (self._header.id, len(self._nodes))}/{message.response_id}/{calls}/{usage}"
        step = self._dialogue.request(key, message.answering_model(), time_ms, usage, reply)
        step.reply_id = message.response_id
        step.output_is_floor, step.variant, step.opening = failed, variant_of(message.provider), self._node.opening
        self._node.replied, self._latest_step, self._latest_reply = self._dialogue.tip, step, message

    def _send_system(self, usage: Usage | None) -> None:
        """Some models take a change as a further message and the rest as a new opening, which the cache read tells."""
        node = self._node
        if node.system is None or node.system is node.sent_system:
            return
        before = node.replied.step if node.replied else None
        if before is None:
            node.opening = node.system.opening()
        elif node.sent_system is None:
            # The session is older than this logging, so its opening stays one block of recorded size.
            return
        elif usage and before.usage and usage.read >= _NEARLY_ALL * before.usage.prompt:
            self._dialogue.add([Item(Kind.REMINDER, node.system.bytes_so_far - node.sent_system.bytes_so_far)])
        else:
            node.opening = node.system.opening()
        node.sent_system = node.system

    def _warm(self, entry: Entry, usage: Usage) -> bool:
        """pi sends its latest prompt again, so the repeat goes between that request and its reply."""
        dialogue, replied, repeated = self._dialogue, self._node.replied, self._latest_step
        if replied is None or repeated is None or replied.step is not repeated:
            return False
        tip, dialogue.tip = dialogue.tip, replied
        key, reply, repeated.reply = f"pi/{entry.timestamp}/{usage}", repeated.reply, []
        step = dialogue.request(key, entry.model or repeated.model, epoch_ms(entry.timestamp), usage, reply)
        step.is_ping, step.variant, step.opening = True, repeated.variant, repeated.opening
        dialogue.tip, replied.step, self._latest_step = tip, step, step
        return True

    def _edit(self, entry: Entry) -> None:
        if target := self._nodes.get(entry.target_id):
            old, content = target.items, entry.new_content()
            self._dialogue.drop(old)
            if old and (use := old[0].use) and old[0].kind is Kind.TOOL_RESULT and content is not None:
                # A stub is no view of the file.
                new = result_with_media(ToolUse(use.tool, Action.OTHER), text_of(content), False, [])
            else:
                new = items_of(content, Kind.REMINDER)
            target.items = carried(new)
            self._dialogue.add(target.items)

    def _compact(self, entry: Entry) -> None:
        node, first = self._node, self._nodes.get(entry.first_kept_entry_id or entry.first_kept_entry_index)
        kept = node.ancestors_from(first) if first else []
        for earlier in kept:
            earlier.items = carried(earlier.items)
        self._dialogue.compact([text_item(Kind.SUMMARY, entry.summary), *(i for each in kept for i in each.items)])
        if entry.system_message and node.opening:
            node.system = node.sent_system = System().patched(entry.system_message)
            node.opening = node.system.opening()
