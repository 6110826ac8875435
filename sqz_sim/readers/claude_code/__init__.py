"""Claude Code's session logs: one JSON object a line, linked into a tree by `parentUuid`."""

import os
import re
from pathlib import Path

from sqz_sim.readers.claude_code.lines import Line, matters
from sqz_sim.readers.claude_code.tree import Tree
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import Source
from sqz_sim.trace.builder.conversation import Step, Total

NAME = "claude-code"

_MARK = re.compile(
    rb'"(?:parentUuid|leafUuid|isSidechain)"\s*:'
    rb'|"type"\s*:\s*"(?:file-history-snapshot|queue-operation|permission-mode|last-prompt|ai-title|custom-title)"'
    rb'|"type"\s*:\s*"assistant"\s*,(?s:.){0,400}?"message"\s*:\s*\{'
    rb'|"claude_code_version"\s*:'
    rb'|"type"\s*:\s*"result"\s*,\s*"subtype"\s*:\s*"(?:success|error_\w+)"'
)
_HINT = (
    "For a replay of a headless Claude Code run, give the output of `--output-format stream-json --verbose`, "
    "or its session log under ~/.claude/projects."
)
_SESSION_ID = re.compile(rb'"sessionId"\s*:\s*"([\w-]+)"')


def recognises(head: bytes) -> bool:
    return _MARK.search(head) is not None or (b'"modelUsage"' in head and b'"session_id"' in head)


def usual_folders() -> list[Path]:
    configured = [Path(folder) for folder in os.environ.get("CLAUDE_CONFIG_DIR", "").split(",") if folder.strip()]
    config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return [folder / "projects" for folder in configured or (Path.home() / ".claude", config_home / "claude")]


def read(source: Source) -> list[Step | Total]:
    tree = Tree()
    tree.add(source.records(Line, matters))
    return tree.records()


def subagent_folders(source: Source) -> list[Path]:
    """Named after the file, less any endings, or after its session if the file was renamed."""
    path = source.path
    names = [path.name[:end] for end, letter in enumerate(path.name) if letter == "." and path.name[:end].strip(".")]
    names += [name.decode() for name in _SESSION_ID.findall(source.head())[:1]]
    return [folder for name in names if os.path.isdir(folder := path.parent / name / "subagents")]  # noqa: PTH112


READER = Reader(
    name=NAME,
    hint=_HINT,
    recognises=recognises,
    read=read,
    usual_folders=usual_folders,
    subagent_folders=subagent_folders,
)
