"""Indexes a file's lines by `uuid`, merging the lines of one reply and pairing results with their calls."""

from collections.abc import Iterable

from sqz_sim.readers.anthropic_usage import Refusal
from sqz_sim.readers.claude_code.content import attachment_items, result_items, user_item, user_text_item
from sqz_sim.readers.claude_code.lines import REQUEST_RECORDS, Event, Line, Message, Part
from sqz_sim.readers.claude_code.origins import MAIN, Origins, speaker_of
from sqz_sim.readers.claude_code.requests import Requests
from sqz_sim.readers.claude_code.steps import Node, Reply, StepMaker
from sqz_sim.readers.claude_code.totals import Totals
from sqz_sim.readers.source import epoch_ms
from sqz_sim.readers.tool_calls import describe
from sqz_sim.trace import Kind
from sqz_sim.trace.builder.conversation import Item, Step, Total, Usage, call_item, text_item
from sqz_sim.trace.builder.tool_use import UNKNOWN_USE, ToolUse
from sqz_sim.trace.ids import is_scrubbed, unless_scrubbed

_ASSISTANT, _THINKING = Kind.ASSISTANT, Kind.THINKING
_NESTED = "nested"
_SPOKEN = ("assistant", "user")
_BESIDE_THE_TREE = frozenset({"stream_event", "result", "cost-state", *REQUEST_RECORDS})
_MARKERS = frozenset({"compact_boundary", "microcompact_boundary", "away_summary"})
_DEFERRAL_NOTES = frozenset({"deferred_tools_delta", "deferred_tools_record"})
# A resume has no line of its own. It runs a hook, if there is one, and closes an open turn with these words.
_RESUME_HOOK, _RESUME_REPLY = "SessionStart:resume", [Part("text", "No response requested.")]
_RECENT_NODES = 200


class Tree:
    """Nothing here points forward or in a circle, so it is all freed without the garbage collector."""

    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._by_uuid: dict[str | None, Node] = {}
        self._latest: dict[str, int] = {}
        """The last node of the main thread and of each subagent."""
        self._replies: list[tuple[Node, Reply]] = []
        self._by_id: dict[tuple[str, str | None, str | None], Reply] = {}
        self._calls: dict[str | None, tuple[ToolUse, Reply]] = {}
        self._results: dict[str | None, list[Item]] = {}
        self._origins = Origins()
        self._defers_tools = self._resumed = False
        self._called: set[str] = set()
        self._requests, self._totals = Requests(), Totals()
        self._totalled = 0
        """How many replies came before the last result."""

    def add(self, lines: Iterable[Line], within: str = "") -> None:
        nodes, by_uuid, latest = self._nodes, self._by_uuid, self._latest
        previous = None
        for line in lines:
            message, uuid = line.message, line.uuid
            if message is None and (line.type in _BESIDE_THE_TREE or line.subtype == "init"):
                self._add_beside(line)
                continue
            if uuid in by_uuid and not is_scrubbed(uuid):
                if (reply := by_uuid[uuid].reply) and type(message) is Message:
                    reply.note_usage(message)
                continue
            if not uuid and line.type not in _SPOKEN:
                continue
            speaker = speaker_of(line, within)
            # Most parents are the line before, whose id is held already.
            parent, previous = previous if line.parent_uuid == previous else line.parent_uuid, uuid
            node = Node(parent, latest.get(speaker, -1), line.timestamp)
            latest[speaker] = len(nodes)
            nodes.append(node)
            if uuid:
                by_uuid[uuid] = node
            if type(message) is Message:
                if line.type == "assistant":
                    self._add_reply_line(node, line, message, speaker)
                elif line.type == "user":
                    self._add_user_line(node, line, message)
            elif line.data is not None:
                self._resumed |= line.data.hook_name == _RESUME_HOOK
                if line.data.type == "agent_progress" and isinstance(line.data.message, Line):
                    self.add([_unnested(line.data.message, line, line.data.agent_id)], within=_NESTED)
            elif line.attachment:
                node.items = attachment_items(line.attachment, line)
                self._defers_tools |= line.attachment.type in _DEFERRAL_NOTES
                self._resumed |= line.attachment.hook_name == _RESUME_HOOK
            elif line.subtype in _MARKERS:
                node.marker = line

    def records(self) -> list[Step | Total]:
        self._origins.note_deferral(self._defers_tools or self._requests.defers_tools, self._called)
        steps = StepMaker(self._nodes, self._by_uuid, self._results).steps(self._replies, self._requests.sent)
        return [*steps, *self._totals.found]

    def _add_beside(self, line: Line) -> None:
        if isinstance(line.event, Event):
            self._requests.add_event(line.event, speaker_of(line))
        elif line.type in REQUEST_RECORDS:
            self._requests.add_record(line)
        elif line.type == "cost-state":
            self._totals.add_saved(line, self._total_here(line))
        elif line.type == "result":
            since = [reply.message.usage for _, reply in self._replies[self._totalled :]]
            self._totalled = len(self._replies)
            self._totals.add_result(line, self._total_here(line), sum(each.counts().prompt for each in since if each))
        elif line.subtype == "init":
            if (line.stream_session, MAIN) not in self._origins:
                # Outputs appended to one file are separate conversations.
                self._latest.clear()
            self._totals.models[self._origins.start_run(line)] = str(line.model or "unknown")

    def _total_here(self, line: Line) -> Total:
        """These lines have no time or branch of their own."""
        recent = self._nodes[max(0, len(self._nodes) - _RECENT_NODES) :] if MAIN in self._latest else []
        time = next(filter(None, (node.timestamp for node in reversed(recent))), None)
        branch = ""
        if self._replies:
            _, last = self._replies[-1]
            branch, line.session_id = last.branch, line.session_id or line.stream_session or last.origin.session or None
        origin = self._origins.of(line, MAIN)
        return Total(origin=origin, counter="", model="", usage=Usage(), time_ms=epoch_ms(time), branch=branch)

    def _add_reply_line(self, node: Node, line: Line, message: Message, speaker: str) -> None:
        if message.model == "<synthetic>":
            self._resumed |= message.content == _RESUME_REPLY
            return
        content, message.content = message.content, None
        identity = (speaker, message.id or line.uuid or str(len(self._replies)), line.request_id)
        reply = self._by_id.get(identity)
        if reply is not None and self._continues(reply, node, message):
            reply.note_usage(message)
        else:
            origin = self._origins.of(line, speaker)
            self._by_id[identity] = reply = Reply(message, line.request_id, origin, line.git_branch or "", [], [])
            self._replies.append((node, reply))
            if self._resumed and speaker == MAIN:
                reply.resumed, self._resumed = True, False
            reply.request_ref, reply.is_streamed = line.request_ref, bool(line.stream_session) and not line.session_id
            if (stream := self._requests.streams.get(speaker)) and stream.id == message.id:
                reply.stream = stream
        node.reply = reply
        node.items = items = []
        for part in [Part("text", content)] if isinstance(content, str) else content or ():
            kind = part.type
            if kind == "tool_use":
                use = describe(part.name or "", part.input, line.cwd or reply.origin.project)
                self._calls[part.id] = use, reply
                if part.name == "ToolSearch":
                    self._defers_tools = True
                elif speaker == MAIN:
                    self._called.add(use.tool)
                items.append(call_item(use, part.input))
            elif kind == "text":
                items.append(text_item(_ASSISTANT, part.text or ""))
            elif kind == "thinking" or kind == "redacted_thinking":
                items.append(text_item(_THINKING, part.thinking or ""))
            elif kind == "fallback" and isinstance(part.trigger, Refusal):
                reply.triggers += (part.trigger,)
        reply.items += items

    def _continues(self, reply: Reply, node: Node, message: Message) -> bool:
        """Some gateways give every reply one id, so a line joins a reply only if nothing tells them apart."""
        parent = self._by_uuid.get(node.parent_uuid) or self._nodes[node.before]
        if parent.reply is reply:
            return True
        earlier, request_id = reply.message, unless_scrubbed(reply.request_id)
        if request_id and not earlier.stop_reason:
            return True
        asked_again = earlier.stop_reason == "end_turn" or any(item.kind is Kind.USER for item in parent.items)
        if asked_again and not request_id:
            return False
        first, second = (usage.counts().prompt if usage else 0 for usage in (earlier.usage, message.usage))
        return first == second or not (first and second)

    def _add_user_line(self, node: Node, line: Line, message: Message) -> None:
        content = message.content
        if isinstance(content, str):
            node.items = [user_text_item(content, line)]
            return
        items: list[Item] = []
        results: list[Item] = []
        node.items, node.results = items, results
        for part in content or ():
            if part.type != "tool_result":
                items.append(user_item(part, line))
                continue
            use, reply = self._calls.pop(part.tool_use_id, None) or (UNKNOWN_USE, None)
            self._results[part.tool_use_id] = found = result_items(part, use, line)
            if reply is None:
                items += found
            else:
                # Parallel results can hang off side branches of the tree, so they travel with their reply.
                reply.results += found
                reply.answered = node.timestamp
                results += found


def _unnested(inner: Line, outer: Line, agent: str) -> Line:
    """Progress lines repeat a subagent's own, with the same ids but no links."""
    inner.uuid = inner.uuid and f"{_NESTED}/{inner.uuid}"
    inner.parent_uuid, inner.is_sidechain, inner.agent_id = "", True, agent
    inner.session_id, inner.cwd, inner.version = outer.session_id, outer.cwd, outer.version
    inner.git_branch, inner.timestamp = outer.git_branch, inner.timestamp or outer.timestamp
    return inner
