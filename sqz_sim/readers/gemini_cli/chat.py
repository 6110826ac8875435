"""Replays a chat's records in order, each message in its final form. A rewound request was still paid for."""

import hashlib
import re
from pathlib import PurePosixPath, PureWindowsPath

from sqz_sim.readers.dialogue import Checkpoint, Dialogue, carried, media_item
from sqz_sim.readers.gemini_cli.records import Call, Record, parts_of, result_items
from sqz_sim.readers.source import Source, epoch_ms
from sqz_sim.readers.tool_calls import describe
from sqz_sim.trace import Action, Kind, ThreadKind, digest
from sqz_sim.trace.builder.conversation import Item, Origin, Step, call_item, text_item
from sqz_sim.trace.builder.tool_use import ToolUse
from sqz_sim.trace.ids import is_scrubbed

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LONGEST_PATH = 4096


class Chat:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._origin = Origin("gemini-cli")
        self._messages: dict[str, Record] = {}
        self._history: list[str | list[str] | Record] = []
        """In order: a new message's id, the ids of a whole new history, or a rewind or removal."""

    def ends_at(self, record: Record) -> bool:
        """Several chats may have been joined into one file."""
        own = self._origin.subagent or self._origin.session
        return bool(own and record.session and record.session != own)

    def add(self, record: Record) -> None:
        origin = self._origin
        if record.session and not origin.session:
            origin.session, origin.project = record.session, record.project
            if record.kind == "subagent":
                origin.kind, origin.subagent = ThreadKind.SUBAGENT, record.session
                if _UUID.fullmatch(parent := self._source.path.absolute().parent.name):
                    origin.session = parent
        if (listed := record.set.messages if record.set else record.messages) is not None:
            # A new history may show old output masked, so it does not replace what was first sent.
            messages = [message for message in self._source.each(listed, Record) if _is_sent(message)]
            self._history.append([self._note(message, replace=not record.set) for message in messages])
        elif record.rewind_to is not None or record.patch:
            if not self._history or self._history[-1] != record:
                self._history.append(record)
        elif _is_sent(record):
            known = len(self._messages)
            name = self._note(record, replace=True)
            self._history += [name] * (len(self._messages) - known)

    def _note(self, message: Record, replace: bool) -> str:
        if is_scrubbed(message.id):
            message.id = f"{message.type}/{message.timestamp or len(self._messages)}"
        name = message.id or f"{self._origin.session}/{len(self._messages)}"
        old = self._messages.setdefault(name, message)
        if replace:
            self._messages[name] = message
        self._messages[name].tokens = message.tokens if replace and message.tokens else old.tokens or message.tokens
        return name

    def steps(self) -> list[Step]:
        replay = _Replay(self._origin, self._messages)
        for event in self._history:
            if isinstance(event, str):
                replay.append(event)
            elif isinstance(event, list):
                replay.reset(event)
            elif event.patch:
                replay.remove(event.patch.remove_ids)
            else:
                replay.rewind(event.rewind_to)
        return replay.dialogue.finish()


class _Replay:
    def __init__(self, origin: Origin, messages: dict[str, Record]) -> None:
        self.dialogue = Dialogue(origin)
        self._messages = messages
        self._root = _project_root(origin.project, messages)
        self._live: dict[str, Checkpoint] = {}
        """The messages in the context, each with the context before it."""
        self._items: dict[str, list[Item]] = {}
        self._unanswered: dict[str, ToolUse] = {}
        self._last_input_ms = 0

    def rewind(self, name: str | None) -> None:
        """Take back that message and all after it. Like the CLI, take back everything for an unknown one."""
        while self._live:
            last, self.dialogue.tip = self._live.popitem()
            if last == name:
                break

    def remove(self, names: list[str]) -> None:
        self.dialogue.drop(item for name in names for item in self._items.get(name, ()))

    def reset(self, names: list[str]) -> None:
        live = list(self._live)
        kept = next((n for n, pair in enumerate(zip(live, names, strict=False)) if pair[0] != pair[1]), len(names))
        if live and not kept:
            self._live.clear()
            self.dialogue.compact([])
            self.dialogue.unlogged_calls += bool(names)
        elif kept < len(live):
            self.rewind(live[kept])
        for name in names:
            self.append(name)

    def append(self, name: str) -> None:
        if name in self._live:
            return
        message, dialogue = self._messages[name], self.dialogue
        self._live[name] = dialogue.tip
        if name in self._items:
            self._items[name] = carried(self._items[name])
            dialogue.add(self._items[name])
        elif message.type == "user":
            self._items[name] = self._user_items(message)
            dialogue.add(self._items[name])
            self._last_input_ms = epoch_ms(message.timestamp) or 0
        else:
            self._items[name] = self._add_reply(name, message)

    def _user_items(self, message: Record) -> list[Item]:
        items = []
        for part in parts_of(message.content):
            if response := part.function_response:
                # Newer versions log a result with its call, and again as the message that carries it.
                if use := self._unanswered.pop(response.id or response.name, None):
                    items += result_items(use, [part], failed=False)
            elif part.inline_data:
                items.append(media_item(part.inline_data.mime_type))
            else:
                items.append(text_item(Kind.USER, part.text))
        return items

    def _add_reply(self, name: str, message: Record) -> list[Item]:
        parts = parts_of(message.content)
        # Thoughts are billed as output, but recorded prompts do not grow by them.
        reply = [text_item(Kind.ASSISTANT, part.text) for part in parts if part.text and not part.thought]
        spoke = bool(reply)
        asked = (part.function_call for part in parts if part.function_call)
        calls, results = message.calls or [Call(call.id, call.name, call.args) for call in asked], []
        for call in calls:
            use = describe(call.name, call.args, self._root)
            reply.append(call_item(use, call.args))
            if call.result is None:
                self._unanswered[call.id or call.name] = use
                continue
            results += (items := result_items(use, parts_of(call.result), call.status != "success"))
            if call.agent_id and use.action is Action.DELEGATE:
                items[0].digest = digest(call.agent_id)
        # A message's time is when it was written: the request left after its last input.
        written_ms = epoch_ms(message.timestamp)
        time_ms = min(self._last_input_ms, written_ms or self._last_input_ms) or written_ms
        usage = message.tokens.usage() if message.tokens else None
        step = self.dialogue.request(f"gemini-cli/{name}/{message.timestamp}", message.model, time_ms, usage, reply)
        # Calls with no text and no counts are the rest of the reply before.
        step.surely_called = spoke
        self.dialogue.add(results)
        self._last_input_ms = max([0, *(epoch_ms(call.timestamp) or 0 for call in calls)])
        return reply + results


def _is_sent(message: Record) -> bool:
    return message.type in ("user", "gemini")


def _project_root(project_hash: str, messages: dict[str, Record]) -> str:
    """Calls spell one file both ways, and the log names its root only by hash, so try the folders of absolute paths."""
    arguments = (call.args for message in messages.values() for call in message.calls or ())
    named = (args.get("file_path") or args.get("absolute_path") for args in arguments if isinstance(args, dict))
    paths = {text for text in named if isinstance(text, str) and len(text) <= _LONGEST_PATH}
    for text in paths:
        path = PureWindowsPath(text) if text[1:2] == ":" else PurePosixPath(text)
        for folder in map(str, path.parents if path.is_absolute() else ()):
            if hashlib.sha256(folder.encode()).hexdigest() == project_hash:
                return folder
    return ""
