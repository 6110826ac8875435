"""Codex's tools: the wrappers around their output, and the commands and patches inside its `exec` scripts."""

import json
import re

import msgspec
from msgspec import Struct

from sqz_sim.readers.tool_calls import resolve, shell_use
from sqz_sim.trace import Action
from sqz_sim.trace.builder.commands import command_name
from sqz_sim.trace.builder.shell import ShellUse, classify
from sqz_sim.trace.builder.tool_use import ToolUse

_HEADER = re.compile(
    r"(?:(?:Command: (?s:.*?)\n)?Chunk ID: \w+\n|Exit code: (?P<code>-?\d+)\n|Script (?P<script>\w+).*\n)?"
    r"Wall time.*\n(?:Process (?:exited with code (?P<exit>-?\d+)|(?P<running>running).*)\n)?"
    r"(?:(?:Original token count|Total output lines): \d+\n)*Output:\n?"
)
_FAILURES = (
    "aborted", "apply_patch verification failed", "error:", "exec command rejected", "exec_command failed",
    "execution error", "failed in sandbox", "failed to ", "patch rejected", "unsupported ", "write_stdin failed",
    "Error", "ERROR",
)  # fmt: skip
_JSON_WRAPPERS = ('{"output":', '{"chunk_id":')

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_TOOL_CALLS = re.compile(r"\btools\.(\w+)\(")
_COMMANDS = re.compile(rf'\bcmd"?:\s*({_STRING})\s*[,}}]')
_WORKDIRS = re.compile(rf'\bworkdir"?:\s*({_STRING})')
_PATCHES = re.compile(rf'(?="\*\*\* Begin Patch)({_STRING})|`(\*\*\* Begin Patch[^`]*)`')


class Output(Struct, gc=False):
    body: str | None = None
    """The output without its wrapper, if it has one."""
    failed: bool = False
    unfinished: bool = False


class _Exit(Struct, gc=False):
    exit_code: int | None = None


class _JsonWrapper(_Exit):
    output: str = ""
    metadata: _Exit | None = None


_decode_wrapper = msgspec.json.Decoder(_JsonWrapper).decode


def unwrap(text: str) -> Output:
    if header := _HEADER.match(text):
        body, script = text[header.end() :], header["script"]
        if script == "completed" and (inner := _unwrap_json(body)):
            return inner
        failed = (header["code"] or header["exit"] or "0") != "0" or script not in (None, "completed", "running")
        return Output(body, failed, bool(header["running"]) or script == "running")
    return _unwrap_json(text) or Output(None, text.startswith(_FAILURES))


def _unwrap_json(text: str) -> Output | None:
    if not text.startswith(_JSON_WRAPPERS):
        return None
    try:
        wrapper = _decode_wrapper(text)
    except msgspec.DecodeError:
        return None
    code = (wrapper.metadata or wrapper).exit_code
    if code is None and text.startswith('{"output":'):
        return None
    return Output(wrapper.output, bool(code), code is None)


def script_use(tool: str, script: str, cwd: str) -> ToolUse:
    """A script is a read, a search or an edit only if every call in it is one, with its text spelled out."""
    calls = _TOOL_CALLS.findall(script)
    found = None
    if set(calls) == {"apply_patch"}:
        patch = "\n".join(_string(quoted) if quoted else plain for quoted, plain in _PATCHES.findall(script))
        found = ShellUse(Action.EDIT, patch=patch) if patch else None
    elif set(calls) == {"exec_command"}:
        commands, workdirs = _COMMANDS.findall(script), set(_WORKDIRS.findall(script))
        if len(commands) == len(calls) and len(workdirs) <= 1:
            found = classify(script_commands(script))
            cwd = resolve(cwd, _string(workdirs.pop())) if workdirs else cwd
    first = _COMMANDS.search(script)
    name = command_name(_string(first[1]) if first else next(iter(calls), ""))
    return shell_use(tool, found, cwd, name) if found else ToolUse(tool, Action.SHELL, command=name)


def script_commands(script: str) -> str:
    """The shell commands that it spells out, one on each line."""
    return "\n".join(map(_string, _COMMANDS.findall(script)))


def _string(literal: str) -> str:
    """A string with an escape that only JavaScript has becomes a word that is no command."""
    try:
        text: str = json.loads(literal, strict=False)
    except ValueError:
        return "?"
    return text.encode(errors="replace").decode()
