"""Tells whether a log has changed without reading it."""

import contextlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from sqz_sim.analyses.load.files import Unit
from sqz_sim.core.errors import InputError
from sqz_sim.readers import atif
from sqz_sim.readers.source import Source
from sqz_sim.store.layout import FORMAT_VERSION, MANIFEST
from sqz_sim.trace import digest

RETRY = ""
"""The stamp of a file that could not be read, which equals no other."""


def path_key(path: Path) -> str:
    return hex_of(digest(str(path.absolute())))


def hex_of(number: int) -> str:
    return f"{number:016x}"


class Stamper:
    """A stamp covers all that decides what is read: the files, those beside them, the options and our version."""

    def __init__(self, show_paths: bool) -> None:
        self._reading = (version("squeezy-sim"), FORMAT_VERSION, show_paths)
        self._documents_in = cache(_documents_in)

    def of_unit(self, unit: Unit) -> str:
        return self.of([(_states([path]), self._companions(path)) for path in unit.paths])

    def of(self, state: object) -> str:
        return hex_of(digest(repr((self._reading, state))))

    def _companions(self, path: Path) -> object:
        """The state of the other files that its reader may open."""
        if path.name.startswith("replay.jsonl"):
            return _states([*path.parent.glob("metadata.json*"), *path.parent.glob("events.jsonl*")])
        if ".jsonl" in path.suffixes:
            return None
        with contextlib.suppress(OSError, InputError, RuntimeError):
            real = path.resolve()
            if ".json" in path.suffixes and path.is_file() and atif.recognises(Source(path).head()):
                return self._documents_in(real.parent)
            return _states([Path(f"{real}-wal")])
        return None


def _documents_in(folder: Path) -> int:
    """A trajectory may name others, of subagents or its own continuation."""
    paths = [*folder.glob("*.json*"), *folder.glob("*/*.json*")]
    return digest(repr(_states(path for path in paths if path.name != MANIFEST)))


def _states(paths: Iterable[Path]) -> list[tuple[str, int, int, int]]:
    states = []
    for path in sorted(paths):
        with contextlib.suppress(OSError):
            status = path.stat()
            # The change time catches a rewrite that restores the size and the modification time.
            states.append((path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return states
