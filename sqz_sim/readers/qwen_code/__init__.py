"""Qwen Code's chats: lines that are linked as Claude Code's are, with Gemini's parts and counts inside."""

import os
import re
from pathlib import Path

from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import Source
from sqz_sim.trace.builder.conversation import Step

_MARK = re.compile(rb'"message"\s*:\s*\{\s*(?:"role"\s*:\s*"(?:user|model)"\s*,\s*)?"parts"\s*:|"systemPayload"\s*:')


def recognises(head: bytes) -> bool:
    return b'"parentUuid"' in head and _MARK.search(head) is not None


def usual_folders() -> list[Path]:
    """Only the chats, which hold the usage of their subagents too."""
    home = os.environ.get("QWEN_RUNTIME_DIR") or os.environ.get("QWEN_HOME") or Path.home() / ".qwen"
    return sorted((Path(home).expanduser() / "projects").glob("*/chats"))


def read(source: Source) -> list[Step]:
    # Every Claude Code log is offered to this reader first, and should not pay for the import.
    from sqz_sim.readers.qwen_code.chat import chat_steps

    return chat_steps(source)


READER = Reader(name="qwen-code", recognises=recognises, read=read, usual_folders=usual_folders)
