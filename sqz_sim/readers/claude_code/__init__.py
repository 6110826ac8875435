"""Claude Code's session logs: one JSON object a line, linked into a tree by `parentUuid`."""

import os
import re
from pathlib import Path

from sqz_sim.readers.claude_code.lines import Line, matters
from sqz_sim.readers.claude_code.tree import Tree
from sqz_sim.readers.source import Source
from sqz_sim.trace.builder.conversation import Step

NAME = "claude-code"

_MARK = re.compile(
    rb'"(?:parentUuid|leafUuid|isSidechain)"\s*:'
    rb'|"type"\s*:\s*"(?:file-history-snapshot|queue-operation|permission-mode|last-prompt|ai-title|custom-title)"'
    rb'|"type"\s*:\s*"assistant"\s*,(?s:.){0,400}?"message"\s*:\s*\{'
)


def recognises(head: bytes) -> bool:
    return _MARK.search(head) is not None


def usual_folders() -> list[Path]:
    configured = [Path(folder) for folder in os.environ.get("CLAUDE_CONFIG_DIR", "").split(",") if folder.strip()]
    config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return [folder / "projects" for folder in configured or (Path.home() / ".claude", config_home / "claude")]


def read(source: Source) -> list[Step]:
    tree = Tree()
    tree.add(source.records(Line, matters))
    return tree.steps()
