"""Opens another program's SQLite database and leaves its folder exactly as it was."""

import contextlib
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sqz_sim.core.errors import InputError
from sqz_sim.readers.source import Source

_COPY_ATTEMPTS = 3


@contextlib.contextmanager
def opened_copy(source: Source, program: str) -> Iterator[sqlite3.Connection]:
    """SQLite cannot read a write-ahead log without writing beside it, even read-only, so it is given a copy."""
    try:
        with tempfile.TemporaryDirectory(prefix="squeezy-sim-") as folder:
            if not _copied_whole(source, copy := Path(folder) / "copy.db"):
                raise InputError(f"{source.path}: kept changing while it was read. Try again when {program} is idle.")
            with contextlib.closing(sqlite3.connect(copy)) as database:
                yield database
    except sqlite3.Error:
        raise InputError(
            f"{source.path}: not a whole {program} database. Copy it again with its -wal file, or export from it."
        ) from None


def _copied_whole(source: Source, copy: Path) -> bool:
    original = source.path.resolve()
    for _ in range(_COPY_ATTEMPTS):
        modified = original.stat().st_mtime_ns
        with source.open() as data, copy.open("wb") as target:
            shutil.copyfileobj(data, target)
        Path(f"{copy}-wal").unlink(missing_ok=True)
        with contextlib.suppress(FileNotFoundError):
            shutil.copyfile(f"{original}-wal", f"{copy}-wal")
        # Only a checkpoint writes the main file, and the log may have started afresh after one.
        if original.stat().st_mtime_ns == modified:
            return True
    return False
