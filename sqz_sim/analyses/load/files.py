"""Finds the files that a list of paths stands for, and deals them into batches of work."""

import contextlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sqz_sim.analyses.load.text_work import TextWork
from sqz_sim.core.collector import collector_paused
from sqz_sim.core.errors import InputError
from sqz_sim.readers.files import Reading, read_alone, read_together
from sqz_sim.readers.limits import fixed_nesting
from sqz_sim.readers.recognition import belongs_with_siblings, subagent_folders
from sqz_sim.readers.registry import readers
from sqz_sim.store.layout import OWN_NAMES, is_store
from sqz_sim.store.memory import memory_folder
from sqz_sim.trace import PackedRows, Trace
from sqz_sim.trace.builder.conversation import Item

BATCH_BYTES = 16 * 2**20


class Unit(NamedTuple):
    """What a reader takes at once: one file, or the logs of single calls that share a folder."""

    paths: tuple[Path, ...]
    named: bool
    size: int
    root: int = 0
    """Which of the paths that were given it was found under."""


class Found(NamedTuple):
    units: list[Unit]
    stores: list[Path]


def usual_folders() -> dict[Path, str]:
    """The agents' own log folders that exist on this machine, each with its format."""
    return {folder: reader.name for reader in readers() for folder in reader.usual_folders() if folder.exists()}


def find(paths: Sequence[Path], leave_out: Path | None = None) -> Found:
    """Each file and store once, however many paths or links lead to it, except our cache and `leave_out`."""
    seen: set[tuple[int, int]] = set()
    for folder in filter(None, (leave_out, memory_folder())):
        with contextlib.suppress(OSError):
            seen.add((folder.stat().st_dev, folder.stat().st_ino))
    found: list[Unit | Path] = []
    for number, path in enumerate(paths):
        try:
            is_folder = stat.S_ISDIR(path.stat().st_mode)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Check the path.") from None
        own = list(_walk(path, seen, named=not is_folder))
        for subagents in () if is_folder else subagent_folders(path):
            own += _walk(subagents, seen, named=False)
        found += [each._replace(root=number) if number and isinstance(each, Unit) else each for each in own]
    units = [each for each in found if isinstance(each, Unit)]
    return Found(_with_siblings_joined(units), [each for each in found if isinstance(each, Path)])


def _walk(root: Path, seen: set[tuple[int, int]], named: bool) -> Iterator[Unit | Path]:
    """A unit for each file, and the folder of each store."""
    pending = [(root, frozenset[tuple[int, int]]())]
    while pending:
        path, above = pending.pop()
        try:
            status = path.stat()
            identity = (status.st_dev, status.st_ino)
            if identity in above:
                raise OSError("a link back to a folder above it")
            if identity in seen and status.st_ino:
                continue
            seen.add(identity)
            if stat.S_ISDIR(status.st_mode):
                names = sorted(os.listdir(path), reverse=True)  # noqa: PTH208
                if is_store(names):
                    yield path
                    names = [name for name in names if name not in OWN_NAMES]
                above |= {identity}
                pending += [(path / name, above) for name in names if name != ".git"]
            else:
                yield Unit((path,), named, status.st_size)
        except OSError:
            # Reading it fails again, and is counted there.
            yield Unit((path,), False, 0)


def _with_siblings_joined(units: list[Unit]) -> list[Unit]:
    alone, together = [], defaultdict(list)
    for unit in units:
        if len(units) > 1 and unit.size and belongs_with_siblings(unit.paths[0]):
            together[unit.paths[0].parent].append(unit)
        else:
            alone.append(unit)
    return alone + [
        Unit(
            paths=tuple(unit.paths[0] for unit in group),
            named=any(unit.named for unit in group),
            size=sum(unit.size for unit in group),
            root=group[0].root,
        )
        for group in together.values()
    ]


def batches(units: Sequence[Unit]) -> list[list[Unit]]:
    """The split depends only on the files, so that results do not depend on the number of workers."""
    dealt: list[list[Unit]] = [[]]
    size = 0
    for unit in units:
        if size and size + unit.size > BATCH_BYTES:
            dealt.append([])
            size = 0
        dealt[-1].append(unit)
        size += unit.size
    return dealt


def read_batch(units: Sequence[Unit], reading: Reading, work: TextWork | None = None) -> Trace:
    with collector_paused():
        return (work or TextWork()).done_on(*read_with_text(units, reading), [p for unit in units for p in unit.paths])


def read_with_text(units: Sequence[Unit], reading: Reading) -> tuple[Trace, list[Item]]:
    """With the item that each block was made from."""
    if hasattr(os, "posix_fadvise"):
        _read_ahead(units)
    with fixed_nesting():
        packed = [each for unit in units for each in _read_unit(unit, reading)]
    return Trace.of(packed), [item for each in packed for item in each.items]


def _read_ahead(units: Sequence[Unit]) -> None:
    """Old logs are seldom in memory, so the disk fetches the later files while the first are decoded."""
    # A pipe or a device has no size, and must not be opened.
    for path in (unit.paths[0] for unit in units if unit.size):
        with contextlib.suppress(OSError), path.open("rb", 0) as file:
            os.posix_fadvise(file.fileno(), 0, BATCH_BYTES, os.POSIX_FADV_WILLNEED)


def _read_unit(unit: Unit, reading: Reading) -> list[PackedRows]:
    if len(unit.paths) > 1:
        return read_together(unit.paths, unit.named, reading)
    return read_alone(unit.paths[0], unit.named, reading)
