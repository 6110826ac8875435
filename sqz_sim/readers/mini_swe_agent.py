"""mini-swe-agent's trajectories: chat messages, with each response in `extra`.

Version 1 writes a command in a code block and gets its output as a user's message. Version 2 calls a tool.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field

from sqz_sim.readers.api_log.content import BlockMaker
from sqz_sim.readers.messages.conversations import Conversations
from sqz_sim.readers.messages.records import Record, with_responses
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.responses_items import ItemMaker, parsed_arguments, text_and_opaque
from sqz_sim.readers.source import Source
from sqz_sim.trace import Action
from sqz_sim.trace.builder.conversation import Item, Origin, Step, result_item
from sqz_sim.trace.builder.tool_use import UNKNOWN_USE, ToolUse

NAME = "mini-swe-agent"

_MARK = re.compile(rb'"(?:mini_version"\s*:|trajectory_format"\s*:\s*"mini-swe-agent)')
_BARE_LIST = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[")
_OBSERVATION = re.compile(rb'"(?:content|text)"\s*:\s*"<returncode>')
_COMMAND = re.compile(r"```(?:bash|mswea_bash_command)[^\S\n]*\n((?:[^\n]++|\n(?!```))*+)\n```")
_TAGGED = re.compile(r"<returncode>(-?\d+)</returncode>\s*<output>\n(.*)</output>\s*", re.DOTALL)
_FAILED = re.compile(r'<returncode>(?!0<)|<exception>|\{\s*"returncode": (?!0,)')


class _Settings(Struct):
    model_name: str | None = None
    cwd: str | None = None


class _Config(Struct):
    model: _Settings = field(default_factory=_Settings)
    environment: _Settings = field(default_factory=_Settings)
    model_type: str | None = None


class _Stats(Struct):
    api_calls: Any = 0


class _Info(Struct):
    mini_version: str | None = None
    config: _Config = field(default_factory=_Config)
    model_stats: _Stats = field(default_factory=_Stats)


class _Trajectory(Struct):
    messages: list[Raw]
    info: _Info = field(default_factory=_Info)


class _Observations(ItemMaker):
    """Takes the exit code's wrapper, in tags or in JSON, off a command's output."""

    def result(self, call_id: str | None, content: Any, limit_bytes: int = 0) -> list[Item]:
        use, (text, media) = self.uses.get(call_id, UNKNOWN_USE), text_and_opaque(content)
        tagged, fields = _TAGGED.fullmatch(text), parsed_arguments(text)
        body = tagged[2] if tagged else fields.get("output") if isinstance(fields, dict) else None
        if not isinstance(body, str):
            # Output that was cut, or that never came, is no view of a file.
            use, body = ToolUse(use.tool, Action.SHELL, command=use.command, arguments=use.arguments), None
        return [result_item(use, text, bool(_FAILED.match(text)), body), *media]


def recognises(head: bytes) -> bool:
    return bool(_OBSERVATION.search(head) if _BARE_LIST.match(head) else _MARK.search(head))


def usual_folders() -> list[Path]:
    """The last runs alone, since the folder also holds API keys."""
    homes = (
        Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"),
        Path.home() / "Library/Application Support",
    )
    folders = [home / NAME for home in homes] + [Path.home() / "AppData/Local" / NAME / NAME]
    if chosen := os.environ.get("MSWEA_GLOBAL_CONFIG_DIR"):
        folders = [Path(chosen)]
    return sorted(path for folder in folders for path in folder.glob("*.traj.json"))


def read(source: Source) -> list[Step]:
    run = _Trajectory(source.document(list[Raw])) if _BARE_LIST.match(source.head()) else source.document(_Trajectory)
    config, maker = run.info.config, BlockMaker()
    maker.items = _Observations()
    maker.items.cwd = config.environment.cwd or ""
    host = "openrouter" if "openrouter" in (config.model_type or "") else None
    header = Record(model=(config.model.model_name or "").lstrip("@") or None, provider=host)
    conversations = Conversations(source, maker, Origin(NAME, run.info.mini_version or ""))
    messages = with_responses(source.each(run.messages, Record), source)
    conversations.add(header, list(_as_tool_calls(messages)))
    steps, stated = conversations.steps(), run.info.model_stats.api_calls
    if steps and isinstance(stated, int):
        steps[-1].unlogged_calls += min(max(0, stated - len(steps)), len(run.messages))
    return steps


def _as_tool_calls(messages: Iterator[Record]) -> Iterator[Record]:
    """A command in a code block becomes a call, and the message after it its result."""
    waiting = None
    for number, message in enumerate(messages):
        if waiting and message.role == "user":
            message.role, message.tool_call_id = "tool", waiting
        waiting, message.provider = None, None
        if message.role == "assistant" and not message.tool_calls:
            parts = _COMMAND.split(text_and_opaque(message.content)[0])
            if len(parts) == 3:
                waiting, message.content = str(number), parts[0] + parts[2]
                message.tool_calls = [{"id": waiting, "function": {"name": "bash", "arguments": {"command": parts[1]}}}]
        yield message


READER = Reader(name=NAME, recognises=recognises, read=read, usual_folders=usual_folders)
