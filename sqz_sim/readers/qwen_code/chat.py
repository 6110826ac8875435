"""Replays a chat's lines. A call's event comes just before its reply; one with no reply is billed beside the chat."""

from msgspec.structs import replace

from sqz_sim.readers.dialogue import Checkpoint, Dialogue, carried, media_item
from sqz_sim.readers.gemini_cli.records import Part, result_items
from sqz_sim.readers.qwen_code.lines import Content, Event, Line, matters
from sqz_sim.readers.source import Source, epoch_ms
from sqz_sim.readers.tool_calls import describe
from sqz_sim.trace import Action, Kind, Shows, ThreadKind
from sqz_sim.trace.builder.conversation import Item, Origin, Step, Usage, call_item, text_item
from sqz_sim.trace.builder.tool_use import UNKNOWN_USE, ToolUse
from sqz_sim.trace.ids import is_scrubbed

_UNCHANGED = "unchanged since last read in this session"
_STUB_CHARACTERS = 1000


def chat_steps(source: Source) -> list[Step]:
    chats: dict[str, _Chat] = {}
    for line in source.records(Line, matters):
        if line.is_sidechain:
            # A subagent's own file. Its calls are events in its parent's chat.
            source.ignores_counts = True
        else:
            # A line that has a parent goes on with that chat, whatever session it names.
            if not chats or (line.parent_uuid is None and line.session_id not in chats):
                chat = chats[line.session_id] = _Chat(Origin("qwen-code", line.version, line.session_id, line.cwd))
            chats.get(line.session_id, chat).add(line)
    return [step for chat in chats.values() for step in chat.steps()]


class _Chat:
    def __init__(self, origin: Origin) -> None:
        self._dialogue = Dialogue(origin)
        self._after: dict[str | None, Checkpoint] = {}
        self._uses: dict[str, ToolUse] = {}
        self._calls: dict[str, tuple[Line, Event]] = {}
        """Those that no reply has claimed."""
        self._latest_call: dict[Usage, str] = {}
        self._input_ms: int | None = None

    def add(self, line: Line) -> None:
        if is_scrubbed(line.uuid):
            line.uuid = f"{line.type}/{line.timestamp}/{len(self._after)}"
        if line.uuid in self._after:
            return
        dialogue = self._dialogue
        dialogue.tip = self._after.get(line.parent_uuid, dialogue.tip) if line.parent_uuid else Checkpoint()
        if event := line.call():
            self._calls[line.uuid], self._latest_call[event.usage()] = (line, event), line.uuid
        elif line.type == "assistant":
            self._add_reply(line)
        elif line.system_payload and (history := line.system_payload.compressed_history) is not None:
            items = [item for content in history for item in self._items(content, line)]
            dialogue.compact([replace(item, kind=Kind.SUMMARY) for item in items[:1]] + carried(items[1:]))
        elif line.message:
            dialogue.add(self._items(line.message, line))
            self._input_ms = epoch_ms(line.timestamp)
        self._after[line.uuid] = dialogue.tip

    def _add_reply(self, line: Line) -> None:
        usage = line.usage_metadata.usage() if line.usage_metadata else None
        # Named after its event, as it is while the reply has yet to be written.
        named, event = self._calls.pop(self._latest_call.pop(usage, "") if usage else "", (line, None))
        time_ms = _started_ms(named, event) if event else self._input_ms or epoch_ms(line.timestamp)
        reply = self._items(replace(line.message or Content(), role="model"), line)
        step = self._dialogue.request(f"qwen-code/{named.uuid}", line.model, time_ms, usage, reply)
        step.branch, step.reply_id = line.git_branch or "", event.response_id if event else None
        self._input_ms = None

    def _items(self, content: Content, line: Line) -> list[Item]:
        items = []
        spoken = Kind.ASSISTANT if content.role == "model" else Kind.REMINDER if line.type == "system" else Kind.USER
        for part in content.parts:
            if call := part.function_call:
                use = self._uses[call.id or call.name] = describe(call.name, call.args, line.cwd)
                items.append(call_item(use, call.args))
            elif response := part.function_response:
                items += self._result(self._uses.get(response.id or response.name, UNKNOWN_USE), part, line)
            elif part.inline_data:
                items.append(media_item(part.inline_data.mime_type))
            elif part.text:
                items.append(text_item(Kind.THINKING if part.thought else spoken, part.text))
        return items

    def _result(self, use: ToolUse, part: Part, line: Line) -> list[Item]:
        status = line.tool_call_result and line.tool_call_result.status
        result, *media = result_items(use, [part], failed=status in ("error", "cancelled"))
        if use.action is Action.READ and result.size < _STUB_CHARACTERS and _UNCHANGED.encode() in (result.view or b""):
            result.digest, result.view, result.is_pointer = 0, None, True
        return [result, *media]

    def steps(self) -> list[Step]:
        """Subagents, summaries and replies that were thrown away leave their usage, but not their messages."""
        others: dict[str, Dialogue] = {}
        for line, event in self._calls.values():
            if not event.usage().prompt:
                continue
            # A subagent's prompt id is `session#subagent#round`.
            subagent = (event.prompt_id or "").rpartition("#")[0] if event.subagent_name else ""
            kind = ThreadKind.SUBAGENT if subagent else ThreadKind.SIDE_CALL
            origin = replace(self._dialogue.origin, kind=kind, subagent=subagent, shows=Shows.SIZES)
            dialogue = others.setdefault(subagent or line.uuid, Dialogue(origin))
            step = dialogue.request(f"qwen-code/{line.uuid}", event.model, _started_ms(line, event), event.usage(), [])
            step.branch, step.reply_id = line.git_branch or "", event.response_id
        return [step for dialogue in (self._dialogue, *others.values()) for step in dialogue.finish()]


def _started_ms(line: Line, event: Event) -> int | None:
    ended, took_ms = epoch_ms(line.timestamp), event.duration_ms or 0
    return ended - round(took_ms) if ended and 0 < took_ms < ended else ended
