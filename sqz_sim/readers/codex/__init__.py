"""Codex's rollouts: one JSON object a line, with the history in order and usage events between."""

import os
import re
from itertools import chain
from pathlib import Path

from sqz_sim.readers.codex.lines import Line, matters
from sqz_sim.readers.codex.rollout import Rollout
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import Source
from sqz_sim.trace.builder.conversation import Step, Total

NAME = "codex"

_MARK = re.compile(
    rb'"type"\s*:\s*"(?:session_meta|response_item|turn_context|event_msg)"\s*(?:,\s*"(?:payload|timestamp|ordinal)"|})'
    rb'|\{"record_type":\s*"state"\}'
)
_FORK = re.compile(rb'"(?:forked_from_id|subagent_history_start_ordinal)"\s*:\s*["\d]')


def recognises(head: bytes) -> bool:
    return (b'"payload"' in head or b'"record_type"' in head) and _MARK.search(head) is not None


def usual_folders() -> list[Path]:
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    return [home / "sessions", home / "archived_sessions"]


def read(source: Source) -> list[Step | Total]:
    records, unlogged_calls = _rollouts(source, estimate=False)
    if not records and unlogged_calls:
        # The file has replies and no usage at all, as early versions and some gateways leave it.
        records, _ = _rollouts(Source(source.path), estimate=True)
    # A fork that has made no request of its own holds only a copy of its parent's counts.
    source.ignores_counts = not records and _FORK.search(source.head()) is not None
    return records


def _rollouts(source: Source, estimate: bool) -> tuple[list[Step | Total], int]:
    """With the calls of the last one that logged no usage."""
    records: list[Step | Total] = []
    lines, start = source.records(Line, matters), None
    while True:
        rollout = Rollout(source.path, estimate)
        records += [*rollout.read(chain([start], lines) if start else lines), *rollout.gaps]
        source.refers_to_others |= rollout.has_base
        if (start := rollout.next_start) is None:
            return records, rollout.unlogged_calls


READER = Reader(name=NAME, recognises=recognises, read=read, usual_folders=usual_folders)
