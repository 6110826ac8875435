"""GitHub Copilot CLI's `events.jsonl`. Replies count only their output; the rest is stated at shutdown, by model."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sqz_sim.readers.copilot_cli.events import Event, matters
from sqz_sim.readers.copilot_cli.session import NAME, Session
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import Source
from sqz_sim.trace.builder.conversation import Step, Total
from sqz_sim.trace.ids import unless_scrubbed

_MARK = re.compile(rb'"type"\s*:\s*"(?:session\.(?:start|resume|shutdown)|(?:user|assistant)\.message)"')


def recognises(head: bytes) -> bool:
    return b'"data"' in head and _MARK.search(head) is not None


def usual_folders() -> list[Path]:
    return [Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot") / "session-state"]


def read(source: Source) -> Iterator[Step | Total]:
    session, seen = Session(), set()
    for event in source.records(Event, matters):
        if event.id in seen and unless_scrubbed(event.id):
            continue
        seen.add(event.id)
        if event.type == "session.start":
            yield from session.records()
            session = Session()
        session.add(event)
    yield from session.records()


READER = Reader(name=NAME, recognises=recognises, read=read, usual_folders=usual_folders)
