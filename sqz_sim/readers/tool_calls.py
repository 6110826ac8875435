"""What a tool call does, from its name and arguments, for every agent."""

import posixpath
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from sqz_sim.readers.agents import action_of
from sqz_sim.trace import Action
from sqz_sim.trace.builder.commands import command_name
from sqz_sim.trace.builder.patches import Edit, patch_edits
from sqz_sim.trace.builder.shell import ShellUse, classify
from sqz_sim.trace.builder.tool_use import ToolUse

_PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "notebook_path", "dir_path")
_REPLACEMENT_KEYS = (
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("oldText", "newText"),
    ("old_str", "new_str"),
    ("search", "replace"),
)
_READ, _SEARCH, _EDIT, _WRITE, _SHELL = Action.READ, Action.SEARCH, Action.EDIT, Action.WRITE, Action.SHELL
_SKILL = Action.SKILL
# One tool that reads, writes or edits, as its `command` says.
_EDITOR_TOOLS = frozenset({"str_replace_editor", "str_replace_based_edit_tool", "file_editor"})
_EDITOR_COMMANDS = {"view": _READ, "create": _WRITE}


def describe(tool: str, arguments: Any, cwd: str = "") -> ToolUse:
    action = action_of(tool)
    if not isinstance(arguments, dict):
        arguments = by_name(arguments, action is _SHELL)
    if tool in _EDITOR_TOOLS:
        action = _EDITOR_COMMANDS.get(_text(arguments, ("command",)), _EDIT)
    if action is _SHELL:
        return _shell_use(tool, arguments, cwd)
    if action is _READ or action is _SEARCH:
        offset = arguments.get("start_line") or arguments.get("offset", 1)
        first_line = max(offset, 1) if action is _READ and type(offset) is int and offset < 2**30 else 0
        return ToolUse(tool, action, resolve(cwd, _text(arguments, _PATH_KEYS)), first_line)
    if action is _EDIT or action is _WRITE:
        return _editing_use(tool, action, arguments, cwd)
    if action is _SKILL:
        return ToolUse(tool, action, _text(arguments, ("skill", "name", "command")))
    return ToolUse(tool, action)


def by_name(arguments: Any, is_shell: bool) -> dict[str, Any]:
    """Some tools take one bare text."""
    if isinstance(arguments, str):
        return {"command" if is_shell else "input": arguments}
    return arguments if isinstance(arguments, dict) else {}


@lru_cache(maxsize=4096)
def resolve(cwd: str, path: str) -> str:
    """One spelling for a file, whichever system wrote the log."""
    if not path:
        return ""
    path = path.strip().replace("\\", "/")
    absolute = path[1:3] == ":/" or path.startswith("~")
    return posixpath.normpath(path if absolute else posixpath.join(cwd.replace("\\", "/"), path))


def _text(arguments: dict[str, Any], keys: tuple[str, ...]) -> str:
    for key in keys:
        if isinstance(value := arguments.get(key), str):
            return value
    return ""


def _shell_use(tool: str, arguments: dict[str, Any], cwd: str) -> ToolUse:
    command = arguments.get("command") or arguments.get("cmd")
    name = command_name(command)
    if arguments.get("run_in_background"):
        return ToolUse(tool, Action.BACKGROUND, command=name)
    if (found := classify(command)) is None:
        return ToolUse(tool, _SHELL, command=name)
    return shell_use(tool, found, resolve(cwd, _text(arguments, ("workdir", "cwd"))) or cwd, name)


def shell_use(tool: str, found: ShellUse, cwd: str, command: str) -> ToolUse:
    cwd = resolve(cwd, found.folder) or cwd
    if found.patch:
        return replace(_patch_use(tool, found.patch, cwd), command=command)
    return ToolUse(tool, found.action, resolve(cwd, found.path), found.first_line, command=command)


def _patch_use(tool: str, patch: str, cwd: str) -> ToolUse:
    edits = tuple(Edit(resolve(cwd, edit.path), edit.old, edit.new) for edit in patch_edits(patch))
    return ToolUse(tool, _EDIT, edits[0].path if edits else "", 0, edits, patch=patch)


def _editing_use(tool: str, action: Action, arguments: dict[str, Any], cwd: str) -> ToolUse:
    path = resolve(cwd, _text(arguments, _PATH_KEYS))
    if action is _WRITE:
        return ToolUse(tool, action, path, 0, (Edit(path, None, _text(arguments, ("content", "file_text"))),))
    if not path and (patch := _text(arguments, ("input", "patchText", "patch"))):
        return _patch_use(tool, patch, cwd)
    parts = arguments.get("edits") or arguments.get("patches") or arguments.get("operations") or [arguments]
    edits = [
        Edit(resolve(cwd, _text(part, ("path",))) or path, part[old], _text(part, (new,)))
        for part in (parts if isinstance(parts, list) else ())
        if isinstance(part, dict)
        for old, new in _REPLACEMENT_KEYS
        if old in part and _text(part, (old,))
    ]
    return ToolUse(tool, action, path or (edits[0].path if edits else ""), 0, tuple(edits))
