"""Reads only the logs that no earlier run has read as they are now.

Each batch's shard is remembered under its checksum, and a catalogue says which shard holds each file. A batch that has
changed is put together from the files of old shards and those just read, so the shards are always a first run's.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sqz_sim.analyses.load.files import Unit, batches, read_batch
from sqz_sim.analyses.load.shards import Shard, StoredShard, shard_parts
from sqz_sim.analyses.load.stamps import RETRY, Stamper, path_digest, to_retry
from sqz_sim.analyses.load.text_work import TextWork
from sqz_sim.core.workers import Workers
from sqz_sim.layers.removable import searched_by
from sqz_sim.readers.files import Reading
from sqz_sim.store.memory import Memory, Remembered, key_of, memory_folder
from sqz_sim.trace import Array, Trace
from sqz_sim.trace.checksums import thread_checksums
from sqz_sim.trace.ipc import Parcel
from sqz_sim.trace.schema import TABLES, columns

LARGE_BYTES = 16 * 2**20
"""Less is read in under a tenth of a second."""


class _Kept(NamedTuple):
    shard: Shard
    threads: Array
    """A checksum of each."""


class _Log(NamedTuple):
    unit: Unit
    paths: list[int]
    stamp: str
    shard: str | None
    """The key of a remembered shard that holds it as it is now."""


def recall_for(units: Sequence[Unit], reading: Reading, work: TextWork) -> "Recall | None":
    """Names are never kept, nor is what a user's code made."""
    if reading.show_paths or work.stacks or sum(unit.size for unit in units) <= LARGE_BYTES:
        return None
    return Recall(Memory(folder), reading, work) if (folder := memory_folder()) else None


class Recall:
    def __init__(self, memory: Memory, reading: Reading, work: TextWork) -> None:
        self._memory, self._reading, self._work = memory, reading, work
        self._key = key_of("catalogue", reading, searched_by(work.removable))
        self._stamper = Stamper(reading, version="")
        self._catalogue: dict[int, tuple[str, str]] = memory.get(self._key) or {}
        """By the digest of a unit's first path: its stamp when it was read, and the key of its shard."""
        self.is_first = not self._catalogue
        self._shards: dict[str | None, _Kept | None] = {None: None}
        self._keys: list[str] = []

    def read_logs(self, units: Sequence[Unit], workers: Workers, meanwhile: Callable[[], object]) -> list[Shard]:
        dealt = [list(map(self._log, batch)) for batch in batches(units)]
        changed = [logs for logs in dealt if not self._is_whole(logs)]
        tasks = [(logs, self._parcels(logs), self._reading, self._work) for logs in changed]
        made = workers.map("Reading", _put_together, tasks)
        if len(tasks) > 1:
            meanwhile()
        before = dict(self._catalogue)
        for logs, (key, kept) in zip(changed, made, strict=True):
            self._keep(logs, key, kept)
        if changed:
            self._save(before)
        self._keys = [self._catalogue[logs[0].paths[0]][1] for logs in dealt]
        return [kept.shard for kept in self._in_order()]

    def remembered(self, paths: Sequence[Path], stored: Sequence[StoredShard]) -> Remembered:
        """For the logs that were read, with these parts of stores."""
        content = key_of(self._keys, self._reading, [each.entry.checksums for each in stored])
        threads = None if stored else np.concatenate([kept.threads for kept in self._in_order()])
        return Remembered(self._memory, paths, content, threads)

    def _in_order(self) -> Iterator[_Kept]:
        return filter(None, map(self._shards.get, self._keys))

    def _log(self, unit: Unit) -> _Log:
        paths = list(map(path_digest, unit.paths))
        # A file that is no transcript is passed over in a folder, and refused when it is named.
        stamp = self._stamper.of_unit(unit) + "named" * unit.named
        stamp_then, key = self._catalogue.get(paths[0], (None, None))
        if stamp_then != stamp:
            key = None
        if key and key not in self._shards:
            self._shards[key] = self._memory.get(key)
        return _Log(unit, paths, stamp, key if self._shards[key] else None)

    def _is_whole(self, logs: Sequence[_Log]) -> bool:
        kept = self._shards[logs[0].shard]
        if kept is None or any(log.shard != logs[0].shard for log in logs):
            return False
        return bool(kept.shard.outline.files["path"].tolist() == [path for log in logs for path in log.paths])

    def _parcels(self, logs: Sequence[_Log]) -> dict[str | None, Parcel]:
        return {log.shard: kept.shard.handle.result() for log in logs if (kept := self._shards[log.shard])}

    def _keep(self, logs: Sequence[_Log], key: str, kept: _Kept) -> None:
        self._shards[key] = kept
        self._memory.put(key, kept)
        retried = set(to_retry(kept.shard.outline.files))
        self._catalogue |= {log.paths[0]: (log.stamp if retried.isdisjoint(log.paths) else RETRY, key) for log in logs}

    def _save(self, before: dict[int, tuple[str, str]]) -> None:
        """Of two runs at once the last wins, and the other's files are only read again."""
        for key in {key for _, key in before.values()} - {key for _, key in self._catalogue.values()}:
            self._memory.forget(key)
        left = self._memory.trim()
        self._memory.put(self._key, {path: listed for path, listed in self._catalogue.items() if listed[1] in left})


def _put_together(
    logs: Sequence[_Log], parcels: dict[str | None, Parcel], reading: Reading, work: TextWork
) -> tuple[str, _Kept]:
    trace = read_batch([log.unit for log in logs if log.shard is None], reading, work)
    if parcels:
        sources = {None: trace} | {key: parcel.open() for key, parcel in parcels.items()}
        trace = Trace.concat([_only_files(sources[key], paths) for key, paths in _runs(logs, sources)])
    trace.names = _names_in_use(trace)
    return trace.checksum(), _Kept(Shard(*shard_parts(trace)), thread_checksums(trace))


def _runs(logs: Sequence[_Log], sources: dict[str | None, Trace]) -> Iterator[tuple[str | None, list[int]]]:
    """The files in order, as runs that follow one another in one source too."""
    rows = {key: {path: row for row, path in enumerate(each.files["path"].tolist())} for key, each in sources.items()}
    files = enumerate((log.shard, path) for log in logs for path in log.paths)
    placed = [((key, rows[key][path] - at), path) for at, (key, path) in files]
    for (key, _), run in groupby(placed, lambda each: each[0]):
        yield key, [path for _, path in run]


def _only_files(trace: Trace, paths: list[int]) -> Trace:
    wanted = np.array(paths, np.uint64)
    kept = trace.only_threads(np.isin(trace.threads["path"], wanted))
    kept.files, kept.totals = (table[np.isin(table["path"], wanted)] for table in (trace.files, trace.totals))
    return kept


def _names_in_use(trace: Trace) -> dict[int, str]:
    """So that nothing stays of a log that is gone."""
    labelled = (trace.table(table)[name] for table in TABLES for name, of in columns(table).items() if of.labelled)
    used = {0}.union(*(np.unique(column).tolist() for column in labelled))
    return {label: name for label, name in trace.names.items() if label in used}
