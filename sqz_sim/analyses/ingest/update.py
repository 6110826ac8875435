"""Works out which logs a store lacks, reads them, and drafts the parts that change."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_hexdigest

from sqz_sim.analyses.load.files import Found, Unit
from sqz_sim.analyses.load.shards import Shard, read_logs, read_stores
from sqz_sim.analyses.load.stamps import RETRY, Stamper, hex_of, path_digest, to_retry
from sqz_sim.core.workers import Workers
from sqz_sim.readers.files import Reading
from sqz_sim.store.layout import ListedPart
from sqz_sim.store.merging import merge
from sqz_sim.store.writing import Writer
from sqz_sim.trace import Table, Trace
from sqz_sim.trace.outline import outline
from sqz_sim.trace.schema import FORMAT_VERSION

# Large enough to spread Parquet's cost per file, small enough to deal out evenly and to rewrite when one log grows.
PART_REQUESTS = 4000


class Update:
    def __init__(self, store: Path, writer: Writer, reading: Reading, workers: Workers) -> None:
        self._store, self._writer, self._reading, self._workers = store, writer, reading, workers
        self._old = writer.manifest.parts
        self._known = {path: stamp for entry in self._old for path, stamp in entry.stamps.items()}
        self._stamps = dict(self._known)
        self._stamper = Stamper(reading, version("squeezy-sim"))
        self._read_with: dict[str, str] = {}
        """For each file of a unit, the first: a thread may span them all."""
        self.unchanged = 0

    def read(self, found: Found) -> list[Shard]:
        seen: set[str] = set()

        def differs(entry: ListedPart) -> bool:
            seen.update(entry.stamps)
            return not all(self._has(path, self._stamper.of(stamp)) for path, stamp in entry.stamps.items())

        stored = read_stores(found.stores, self._reading, self._workers, differs)
        taken = {path: self._stamper.of(stamp) for each in stored for path, stamp in each.entry.stamps.items()}
        self._stamps |= taken
        self.unchanged += len(seen - taken.keys())
        logged = read_logs([unit for unit in found.units if self._changed(unit)], self._reading, self._workers)
        self._stamps |= {hex_of(path): RETRY for shard in logged for path in to_retry(shard.outline.files)}
        return [each.shard for each in stored] + logged

    def _has(self, path: str, stamp: str) -> bool:
        return self._known.get(path, RETRY).startswith(stamp)

    def _changed(self, unit: Unit) -> bool:
        stamp, keys = self._stamper.of_unit(unit), [hex_of(path_digest(path)) for path in unit.paths]
        if all(self._has(key, stamp) for key in keys):
            self.unchanged += len(keys)
            return False
        self._stamps |= dict.fromkeys(keys, stamp)
        self._read_with |= dict.fromkeys(keys, keys[0])
        return True

    def write(self, new: Sequence[Shard]) -> list[ListedPart]:
        """Draft the parts that change, and list all that the store will hold."""
        if not new and self._writer.manifest.format_version == FORMAT_VERSION:
            return self._old
        from sqz_sim.store.parquet import has_every_column

        rereads = self._rereads(new)
        stale = [
            entry
            for entry in self._old
            if entry.requests < PART_REQUESTS
            or not rereads.keys().isdisjoint(entry.stamps.keys())
            # So that a glob finds the same columns in every part.
            or not has_every_column(self._store, entry)
        ]
        tasks, totals = [], Table.concat([Trace.empty().totals, *(shard.outline.totals for shard in new)])
        for old, shards in _groups(stale, new):
            own = {int(path, 16): rereads[path] for entry in old for path in entry.stamps if path in rereads}
            restated = totals[np.isin(totals["path"], np.fromiter(own, np.uint64))]
            parcels = self._workers.reach(shard.handle for shard in shards)
            tasks.append((self._store, old, own, restated, parcels, self._reading.show_paths))
        on_disk = {entry.name: entry.checksums for entry in self._old}
        gone = {entry.name for entry in stale}
        entries = {entry.name: entry for entry in self._old if entry.name not in gone}
        for name, requests, paths, files in self._workers.map("Writing", merge, tasks):
            if not paths:
                continue
            if name not in on_disk:
                self._writer.draft(name, files)
                on_disk[name] = {table: xxh3_64_hexdigest(data) for table, data in files.items()}
            stamps = {key: self._stamps.get(key, RETRY) for key in map(hex_of, paths)}
            entries[name] = ListedPart(name, requests, on_disk[name], stamps)
        return list(entries.values())

    def _rereads(self, new: Sequence[Shard]) -> Mapping[str, Table]:
        """What each log that the store already knows holds now."""
        paths = {hex_of(path) for shard in new for path in shard.outline.files["path"].tolist()} & self._known.keys()
        units = {path: self._read_with.get(path, path) for path in paths}
        wanted, found = set(units.values()), defaultdict(list)
        for read in (shard.outline for shard in new if paths):
            records, ends = read.records(), read.lengths.cumsum()
            for path, start, end in zip(read.threads["path"].tolist(), ends - read.lengths, ends, strict=True):
                if (unit := self._read_with.get(hex_of(path), hex_of(path))) in wanted:
                    found[unit].append(records[start:end])
        nothing = outline(Trace.empty()).records()
        by_unit = {unit: Table.concat([nothing, *found[unit]]) for unit in wanted}
        return {path: by_unit[unit] for path, unit in units.items()}


def _groups(stale: Sequence[ListedPart], new: Sequence[Shard]) -> Iterator[tuple[list[ListedPart], list[Shard]]]:
    """Runs of old parts and new shards, each with enough requests for a part of its own, except the last."""
    old: list[ListedPart] = []
    shards: list[Shard] = []
    requests = 0
    pieces: list[ListedPart | Shard] = [*stale, *new]
    for piece in pieces:
        if isinstance(piece, ListedPart):
            old.append(piece)
            requests += piece.requests
        else:
            shards.append(piece)
            requests += len(piece.outline.requests)
        if requests >= PART_REQUESTS or piece is pieces[-1]:
            yield old, shards
            old, shards, requests = [], [], 0
