"""Tells whether a log has changed without reading it."""

import contextlib
import os
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from sqz_sim.analyses.load.files import Unit
from sqz_sim.readers.files import Reading
from sqz_sim.readers.recognition import companions
from sqz_sim.store.layout import MANIFEST
from sqz_sim.trace import FileStatus, Table, digest
from sqz_sim.trace.schema import FORMAT_VERSION

RETRY = ""
"""The stamp of a file that must be read again whatever its state."""

# A file system's clock moves in ticks, and a second write within one leaves the times as they were.
_TICK_NS = 20_000_000
_WHOLE_SECONDS_TICK_NS = 2_000_000_000

_State = tuple[str, int, int, int, int]


def path_digest(path: Path) -> int:
    """As the tables have it. `Path.absolute` takes several times as long."""
    return digest(os.path.join(os.getcwd(), path) if not path.is_absolute() else str(path))  # noqa: PTH109, PTH118


def hex_of(number: int) -> str:
    return f"{number:016x}"


def to_retry(files: Table) -> list[int]:
    """The paths whose stamps do not say whether reading them again would give the same."""
    paths: list[int] = files["path"][(files["status"] == FileStatus.UNREADABLE) | files["refers_to_others"]].tolist()
    return paths


class Stamper:
    """A stamp covers all that decides what is read: the files, those beside them, the options and our version."""

    def __init__(self, reading: Reading, version: str) -> None:
        self._reading = (version, FORMAT_VERSION, reading.show_paths)
        self._model = hex_of(digest(reading.model)) if reading.model else ""
        self._state_of_matches = cache(_state_of_matches)

    def of_unit(self, unit: Unit) -> str:
        """Take it before the unit is read, so that a log which grows meanwhile is read again next time."""
        return self.of([(_states([path]), self._companions(path)) for path in unit.paths])

    def of(self, state: object) -> str:
        """The model comes last, so that a stamp without one is the start of it: leaving it out later undoes nothing."""
        return hex_of(digest(repr((self._reading, state)))) + self._model

    def _companions(self, path: Path) -> list[int]:
        return [self._state_of_matches(folder, pattern) for folder, pattern in companions(path)]


def _state_of_matches(folder: Path, pattern: str) -> int:
    return digest(repr(_states(path for path in folder.glob(pattern) if path.name != MANIFEST)))


def _states(paths: Iterable[Path]) -> list[_State]:
    states = []
    for path in sorted(paths):
        with contextlib.suppress(OSError):
            status = _settled(path)
            # The change time catches a rewrite that restores the size and the modification time.
            states.append((path.name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return states


def _settled(path: Path) -> os.stat_result:
    """Returns only once any further write would change the file's times."""
    status = path.stat()
    written_ns = max(status.st_mtime_ns, status.st_ctime_ns)
    tick_ns = _TICK_NS if written_ns % 10**9 else _WHOLE_SECONDS_TICK_NS
    if 0 < (left_ns := written_ns + tick_ns - time.time_ns()) <= tick_ns:
        time.sleep(left_ns / 1e9)
    return status
