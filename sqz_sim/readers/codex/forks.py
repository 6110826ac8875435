"""The history that a fork starts with: copied into its own file or, with `history_base`, left in its parent's."""

import contextlib
import re
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import takewhile
from pathlib import Path

from sqz_sim.core.errors import InputError
from sqz_sim.readers.codex.lines import HistoryBase, Line, Payload, matters, without_repeats
from sqz_sim.readers.source import Source, epoch_ms

_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$")
# A fork stamps every copied line as it writes it, which takes milliseconds. A real reply takes longer.
_COPYING_MS = 1000
_MOST_ANCESTORS = 64
_ROOTS = ("sessions", "archived_sessions")


class CopiedHistory:
    """The lines at the start of a fork that repeat its parent's, usage included."""

    def __init__(self, line: Line, meta: Payload) -> None:
        self._own_id = str(meta.id)
        self._first_own_ordinal = meta.subagent_history_start_ordinal
        self._forked_ms = epoch_ms(line.timestamp)

    def ends_at(self, line: Line, payload: Payload) -> bool:
        if self._first_own_ordinal is not None and line.ordinal is not None:
            return line.ordinal >= self._first_own_ordinal
        turn = payload.turn_id
        if turn and _TIME_ORDERED_ID.match(turn) and _TIME_ORDERED_ID.match(self._own_id):
            self._forked_ms = None
            return turn > self._own_id
        return self._forked_ms is not None and (epoch_ms(line.timestamp) or 0) > self._forked_ms + _COPYING_MS


def inherited_lines(path: Path, base: HistoryBase | None) -> Iterator[Line]:
    """The lines that come before this file's own, as far back as their files are at hand."""
    stretches: dict[Path, list[Line]] = {}
    while base and len(stretches) < _MOST_ANCESTORS:
        parent = _rollout_file(path.absolute(), base.thread_id)
        if parent is None or parent in stretches:
            break
        stretches[parent] = lines = _lines_before(parent, base.end_ordinal_exclusive)
        base = lines[0].payload.history_base if lines and lines[0].payload else None
    for lines in reversed(stretches.values()):
        yield from lines


def _lines_before(path: Path, end: int) -> list[Line]:
    """A parent's faults are reported when it is read for itself."""
    with contextlib.suppress(OSError, InputError):
        lines = without_repeats(Source(path).records(Line, matters))
        return list(takewhile(lambda line: line.ordinal is not None and line.ordinal < end, lines))
    return []


def _rollout_file(beside: Path, rollout_id: str) -> Path | None:
    """A file's name ends in its id, and its folder is the local date of the time at the front of that id."""
    if not _TIME_ORDERED_ID.match(rollout_id):
        return None
    folders = [beside.parent]
    home = next((folder.parent for folder in beside.parents if folder.name in _ROOTS), None)
    if home and (created_ms := epoch_ms(int(rollout_id[:13].replace("-", ""), 16))):
        day = date(1970, 1, 1) + timedelta(milliseconds=created_ms)
        folders += [home / "sessions" / f"{day + timedelta(days):%Y/%m/%d}" for days in (0, -1, 1)]
        folders.append(home / "archived_sessions")
    found = (path for folder in folders for path in sorted(folder.glob(f"*{rollout_id}.jsonl*")))
    return next((path for path in found if path != beside), None)
