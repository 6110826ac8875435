"""Gemini CLI's chats: one JSON document, or in newer versions lines that add, replace and rewind messages."""

import os
import re
from pathlib import Path

from sqz_sim.readers.gemini_cli.chat import Chat
from sqz_sim.readers.gemini_cli.records import Record
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import Source
from sqz_sim.trace.builder.conversation import Step

NAME = "gemini-cli"

_MARK = re.compile(rb'"projectHash"\s*:|"type"\s*:\s*"gemini"')
_FIRST_LINE_IS_WHOLE = re.compile(rb"[^{]*\{[^\n]*\}\s*(?:\n|$)")


def recognises(head: bytes) -> bool:
    return (b'"projectHash"' in head or b'"gemini"' in head) and _MARK.search(head) is not None


def usual_folders() -> list[Path]:
    """Only the chats, since the folders beside them hold tool output and copies of the user's code."""
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
    # The macOS sandbox may write only under .cache.
    return sorted(chats for root in (home, home / ".cache") for chats in root.glob(".gemini/tmp/*/chats"))


def read(source: Source) -> list[Step]:
    chats = [Chat(source)]
    for record in source.records(Record) if _FIRST_LINE_IS_WHOLE.match(source.head()) else [source.document(Record)]:
        if chats[-1].ends_at(record):
            chats.append(Chat(source))
        chats[-1].add(record)
    return [step for chat in chats for step in chat.steps()]


READER = Reader(name=NAME, recognises=recognises, read=read, usual_folders=usual_folders)
