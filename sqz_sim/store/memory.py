"""What one run keeps for the next, in the user's cache folder. Any of it may be missing, so no failure is an error.

An entry is one file, replaced in one rename and checked as it is read, so runs need no lock between them.
"""

import contextlib
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar, cast

from platformdirs import user_cache_path
from xxhash import xxh3_128, xxh3_128_hexdigest

from sqz_sim.trace import Array

A = TypeVar("A")
T = TypeVar("T")

MAX_BYTES = 10**9
MAX_UNUSED_S = 30 * 24 * 3600

_SUFFIX = ".entry"
_CHECKSUM_BYTES = 16
_PIECE_BYTES = 2**16
_OTHERS_MAY_WRITE = 0o022


def memory_folder() -> Path | None:
    """None for a user with no home."""
    with contextlib.suppress(OSError, RuntimeError):
        if (folder := user_cache_path("squeezy-sim", appauthor=False)).is_absolute():
            return folder
    return None


def key_of(*facts: object) -> str:
    return xxh3_128_hexdigest(ascii(facts).encode())


@cache
def code_version() -> str:
    """Changes with any of our code and data, with Python, and with any library that is installed or upgraded."""
    checksum = xxh3_128(sys.version.encode())
    for folder, inner, names in os.walk(Path(__file__).parents[1]):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for name in sorted(names):
            with contextlib.suppress(OSError):
                checksum.update(os.fsencode(name) + Path(folder, name).read_bytes())
    for folder in sys.path:
        with contextlib.suppress(OSError):
            releases = [name for name in os.listdir(folder) if name.endswith((".dist-info", ".egg-info"))]  # noqa: PTH208
            checksum.update(os.fsencode("".join(sorted(releases))))
    return checksum.hexdigest()


class Memory:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str, version: str = "") -> Any:
        """What this very code put under the key with the same `version`, or else None."""
        with contextlib.suppress(OSError), self._path(key).open("rb") as file:
            if _is_own(os.fstat(file.fileno())) and file.read(_CHECKSUM_BYTES) == _checksum(key, version, file):
                with contextlib.suppress(OSError):
                    os.utime(file.name)
                file.seek(_CHECKSUM_BYTES)
                return pickle.load(file)
        return None

    def put(self, key: str, value: object, version: str = "") -> None:
        with contextlib.suppress(OSError):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            # Only its owner can open it. One that a killed run leaves is trimmed like any entry.
            descriptor, draft = tempfile.mkstemp(_SUFFIX, dir=self._folder)
            try:
                with os.fdopen(descriptor, "w+b") as file:
                    file.seek(_CHECKSUM_BYTES)
                    pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
                    checksum = _checksum(key, version, file)
                    file.seek(0)
                    file.write(checksum)
                Path(draft).replace(self._path(key))
            finally:
                Path(draft).unlink(missing_ok=True)

    def forget(self, key: str) -> None:
        with contextlib.suppress(OSError):
            self._path(key).unlink()

    def trim(self) -> set[str]:
        """Forgets what has gone unused for too long, and the least recently used beyond the size limit.

        Gives the keys that are left.
        """
        entries, left, size = [], set(), 0
        with contextlib.suppress(OSError):
            for path in self._folder.glob(f"*{_SUFFIX}"):
                with contextlib.suppress(OSError):
                    status = path.stat()
                    entries.append((time.time() - status.st_mtime, status.st_size, path.stem))
        for unused_s, own_size, key in sorted(entries):
            size += own_size
            if size > MAX_BYTES or unused_s > MAX_UNUSED_S:
                self.forget(key)
            else:
                left.add(key)
        return left

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}{_SUFFIX}"


class Remembered(NamedTuple):
    """Some transcripts, as the memory knows them."""

    memory: Memory
    paths: Sequence[Path]
    """What was asked for."""
    content: str
    """A checksum of all their tables."""
    threads: Array | None
    """One of each thread's, unless some came from a store."""


def recalled(remembered: Remembered | None, work: Callable[[A], T], given: A) -> T:
    """For what depends only on our code and what it is given, and is not worth keeping unless transcripts are."""
    if remembered is None:
        return work(given)
    if (found := remembered.memory.get(key := key_of(work.__name__, given))) is None:
        remembered.memory.put(key, found := work(given))
    return cast(T, found)


def _checksum(key: str, version: str, file: BinaryIO) -> bytes:
    """In pieces, since fresh memory for a large entry takes longer than reading it twice."""
    checksum = xxh3_128(key_of(code_version(), key, version).encode())
    file.seek(_CHECKSUM_BYTES)
    while piece := file.read(_PIECE_BYTES):
        checksum.update(piece)
    return checksum.digest()


def _is_own(status: os.stat_result) -> bool:
    """A pickle is as good as code, so it counts only if nobody else could have written it."""
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & _OTHERS_MAY_WRITE)
