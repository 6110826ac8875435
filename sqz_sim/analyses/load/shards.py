"""Reading logs and stores into shards, one for each batch of files or part of a store."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sqz_sim.analyses.load.files import Found, Unit, batches, find, read_batch
from sqz_sim.analyses.load.text_work import TextWork
from sqz_sim.core.errors import InputError
from sqz_sim.core.workers import Handle, Workers
from sqz_sim.readers.files import Reading
from sqz_sim.readers.registry import known_formats, recorder_of
from sqz_sim.store.layout import ListedPart, read_manifest
from sqz_sim.trace import FileStatus, Trace
from sqz_sim.trace.ipc import Parcel
from sqz_sim.trace.outline import Outline, outline


class Shard(NamedTuple):
    """A trace wherever it is kept, and what the parent process needs to know of it."""

    handle: Handle
    outline: Outline


class StoredShard(NamedTuple):
    store: Path
    entry: ListedPart
    shard: Shard


def find_for(workers: Workers, roots: Sequence[Path], leave_out: Path | None = None) -> Found:
    """The logs and stores under the roots, by paths that the workers can open."""
    if workers.remote:
        roots = [root.absolute() for root in roots]
        for root in roots:
            complaint = f"does not see {root} as this machine does. Put it on a file system that they share."
            workers.require_same(complaint, partial(os.path.exists, root))
    return find(roots, leave_out)


def read_logs(
    units: Sequence[Unit],
    reading: Reading,
    workers: Workers,
    work: TextWork | None = None,
    meanwhile: Callable[[], object] = lambda: None,
) -> list[Shard]:
    """Files keep the order of the units."""
    dealt = [batch for batch in batches(units) if batch]
    with (work or TextWork()).spread(len(dealt), workers) as (own, readers):
        pending = readers.hold("Reading", _from_logs, [(batch, reading, own) for batch in dealt])
        if len(dealt) > 1:
            meanwhile()
        return list(map(Shard._make, pending))


def read_stores(
    stores: Sequence[Path],
    reading: Reading,
    workers: Workers,
    wanted: Callable[[ListedPart], bool] = lambda _: True,
    meanwhile: Callable[[], object] = lambda: None,
) -> list[StoredShard]:
    """Each store as one of its manifests listed it, even while an ingest replaces its parts."""

    def listing() -> dict[tuple[Path, str], ListedPart]:
        return {(store, entry.name): entry for store in stores for entry in read_manifest(store).parts if wanted(entry)}

    done: dict[tuple[Path, str], Shard] = {}
    listed = listing()
    while missing := [key for key in listed if key not in done]:
        pending = workers.hold("Reading stores", _from_store, [(key[0], listed[key], reading) for key in missing])
        if len(missing) > 1:
            meanwhile()
        try:
            for key, shard in zip(missing, pending, strict=True):
                done[key] = Shard._make(shard)
        except InputError:
            before, listed = listed, listing()
            if listed == before:
                raise
    return [StoredShard(key[0], entry, done[key]) for key, entry in listed.items()]


def nothing_found(roots: Sequence[Path], shards: Sequence[Shard] = ()) -> InputError:
    where = ", ".join(map(str, roots[:3])) + ", ..." * (len(roots) > 3)
    for found in (shard.outline for shard in shards):
        for cause in found.files["source"][found.files["status"] == FileStatus.UNREADABLE].tolist():
            return InputError(f"{where}: no model request was found, and a file is unreadable: {found.names[cause]}.")
    if any(shard.outline.files["unlogged_calls"].any() for shard in shards):
        return InputError(f"{where}: the run ended before it logged any usage. Give the agent's own log of it.")
    return InputError(f"{where}: no model request was found. Give a transcript with a reply in it ({known_formats()}).")


def shard_parts(trace: Trace) -> tuple[Parcel, Outline]:
    return Parcel(trace), outline(trace, recorder_of)


def _from_logs(units: Sequence[Unit], reading: Reading, work: TextWork) -> tuple[Parcel, Outline]:
    return shard_parts(read_batch(units, reading, work))


def _from_store(store: Path, entry: ListedPart, reading: Reading) -> tuple[Parcel, Outline]:
    from sqz_sim.store.parquet import read_part

    trace = read_part(store, entry, reading.show_paths)
    if reading.model:
        trace.name_unknown_model(reading.model)
    return shard_parts(trace)
