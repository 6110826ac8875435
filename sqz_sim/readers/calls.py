"""A tool call as a text transform is told of it, in one shape for every agent."""

import shlex
from typing import Any

from msgspec import Struct

from sqz_sim.readers.codex_tools import script_commands
from sqz_sim.readers.tool_calls import by_name
from sqz_sim.trace import Action
from sqz_sim.trace.builder.conversation import Item
from sqz_sim.trace.builder.tool_use import UNKNOWN_USE, decoded


class Call(Struct, frozen=True, gc=False):
    """The tool call that a result answers."""

    tool: str = ""
    """As the agent names it."""
    arguments: dict[str, Any] = {}
    command: str = ""
    """What a shell ran; empty for other tools."""
    path: str = ""
    """The one file read, searched or changed, if there is one."""
    failed: bool = False


def call_of(item: Item) -> Call:
    use = item.use or UNKNOWN_USE
    path = "" if use.action is Action.SKILL else use.path
    arguments = by_name(logged := decoded(use.arguments), bool(use.command))
    command = _line(arguments.get("command") or arguments.get("cmd")) if use.command else ""
    is_script = command and use.tool == "exec" and isinstance(logged, str)
    return Call(use.tool, arguments, script_commands(command) if is_script else command, path, item.failed)


def _line(command: object) -> str:
    """A list of words becomes a line, without a `bash -lc` in front."""
    if not isinstance(command, list):
        return command if isinstance(command, str) else ""
    words = list(map(str, command))
    return words[2] if len(words) == 3 and words[0].endswith("sh") and words[1] in ("-c", "-lc") else shlex.join(words)
