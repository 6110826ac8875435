"""Tells whether a log has changed without reading it."""

import contextlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from sqz_sim.analyses.load.files import Unit
from sqz_sim.readers.files import Reading
from sqz_sim.readers.recognition import companions
from sqz_sim.store.layout import MANIFEST
from sqz_sim.trace import digest
from sqz_sim.trace.schema import FORMAT_VERSION

RETRY = ""
"""The stamp of a file that could not be read, which equals no other."""


def path_key(path: Path) -> str:
    return hex_of(digest(str(path.absolute())))


def hex_of(number: int) -> str:
    return f"{number:016x}"


class Stamper:
    """A stamp covers all that decides what is read: the files, those beside them, the options and our version."""

    def __init__(self, reading: Reading) -> None:
        self._reading = (version("squeezy-sim"), FORMAT_VERSION, reading.show_paths)
        self._model = hex_of(digest(reading.model)) if reading.model else ""
        self._state_of_matches = cache(_state_of_matches)

    def of_unit(self, unit: Unit) -> str:
        return self.of([(_states([path]), self._companions(path)) for path in unit.paths])

    def of(self, state: object) -> str:
        """The model comes last, so that a stamp without one is the start of it: leaving it out later undoes nothing."""
        return hex_of(digest(repr((self._reading, state)))) + self._model

    def _companions(self, path: Path) -> list[int]:
        return [self._state_of_matches(folder, pattern) for folder, pattern in companions(path)]


def _state_of_matches(folder: Path, pattern: str) -> int:
    return digest(repr(_states(path for path in folder.glob(pattern) if path.name != MANIFEST)))


def _states(paths: Iterable[Path]) -> list[tuple[str, int, int, int]]:
    states = []
    for path in sorted(paths):
        with contextlib.suppress(OSError):
            status = path.stat()
            # The change time catches a rewrite that restores the size and the modification time.
            states.append((path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return states
