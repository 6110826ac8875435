"""Loaded transcripts: the text-free tables of any number of files and stores."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqz_sim.analyses.load.files import Unit, usual_folders
from sqz_sim.analyses.load.inputs import input_names
from sqz_sim.analyses.load.remembered import recall_for
from sqz_sim.analyses.load.shards import Shard, find_for, nothing_found, read_logs, read_stores
from sqz_sim.analyses.load.text_work import TextWork
from sqz_sim.core.datafiles import PathLike, as_path
from sqz_sim.core.errors import InputError
from sqz_sim.core.workers import Workers, using
from sqz_sim.pricing.price_list import load_price_list
from sqz_sim.readers.files import Reading
from sqz_sim.readers.hints import hints
from sqz_sim.store.layout import MANIFEST, part_files
from sqz_sim.store.memory import Remembered
from sqz_sim.trace import FileStatus, Trace
from sqz_sim.trace.index import Index
from sqz_sim.trace.ipc import joined
from sqz_sim.trace.selection import Selection

if TYPE_CHECKING:
    import polars as pl

    from sqz_sim.engine.config import SettingsLike

Paths = PathLike | Iterable[PathLike] | None
"""Files, folders and stores. None means the agents' usual folders."""

HUGE_FILE_BYTES = 256 * 2**20
"""Reading one leaves most of its size in scattered memory, on top of which a replay would take its own."""


@dataclass(frozen=True, eq=False, repr=False)
class Transcripts:
    """A snapshot, which can be replayed any number of times whatever happens to the files."""

    shards: Sequence[Shard]
    paths: Sequence[Path]
    """What was asked for."""
    files: Sequence[str] = ()
    """Every file that holds, or may hold, a transcript or a part of a store."""
    inputs: Sequence[Mapping[int, str]] = ()
    """See `input_names`."""
    reading: Reading = field(default_factory=Reading)
    work: TextWork = field(default_factory=TextWork)
    """How they were read."""
    remembered: Remembered | None = None

    def trace(self) -> Trace:
        """All the tables in this process's memory, at about 25 MB for a gigabyte of logs."""
        return joined(shard.handle.result() for shard in self.shards)

    def index(self, select: Selection | None = None, *, needs_requests: bool = False) -> Index:
        index = Index([shard.outline for shard in self.shards], select or Selection())
        if not (index.billed.any() or len(index.unitemised)):
            raise InputError("No request matches the session, branch or dates asked for. Widen or drop the filter.")
        if needs_requests and not index.replayable():
            raise InputError(f"The logs give only a bill, so there is nothing to replay. {' '.join(hints(index))}")
        return index

    def frame(self, table: str, select: Selection | None = None) -> "pl.DataFrame":
        """`files`, `threads`, `requests`, `blocks`, `tools`, `links`, `needs` or `totals`. `select` sets the bill."""
        from sqz_sim.analyses.load.frames import billed_table

        return billed_table(self.trace(), table, self.index(select))

    @property
    def threads(self) -> "pl.DataFrame":
        """`thread_id` names a thread as the report does."""
        return self.frame("threads")

    @property
    def requests(self) -> "pl.DataFrame":
        """A resumed session repeats earlier requests. Keep those that are `billed`, and sums match the report."""
        return self.frame("requests")

    @property
    def blocks(self) -> "pl.DataFrame":
        """The pieces of the prompts. `sent_tokens` counts a block once for each billed request that carried it."""
        return self.frame("blocks")

    def __repr__(self) -> str:
        index = self.index()
        requests, copies = int(index.billed.sum()), int((~index.original).sum())
        return f"<Transcripts: threads {index.thread_starts[-1]:,}, requests {requests:,}, copies {copies:,}>"


def load(
    paths: Paths = None,
    *,
    model: str | None = None,
    show_paths: bool = False,
    only_for: "Iterable[SettingsLike] | None" = None,
    remember: bool = False,
    workers: Workers | int | None = None,
) -> Transcripts:
    """Read files, folders and stores, or with none the agents' usual folders.

    `model` is the id of the model that answered wherever a log does not name one.
    Paths, projects and branches are kept only as digests unless `show_paths` is set.
    `only_for` reads faster by looking for needs only where the layers of those settings can cut. It also runs
    their text transforms, for which the logs would otherwise be read again.
    With `remember`, large logs' tables and results are kept in the user's cache folder, as the commands do.
    """
    roots, reading = roots_of(paths), Reading(show_paths, model)
    work = TextWork.of(only_for)
    with using(workers) as pool:
        units, stores = find_for(pool, roots)
        work.refuse_stores(stores)
        ahead = partial(_import_ahead, pool)
        stored = read_stores(stores, reading, pool, meanwhile=(lambda: None) if units else ahead)
        with pool.disposable() if any(unit.size > HUGE_FILE_BYTES for unit in units) else nullcontext():
            if recall := recall_for(units, reading, work) if remember and not pool.remote else None:
                logged = recall.read_logs(units, pool, meanwhile=partial(ahead, prices=recall.is_first))
            else:
                logged = read_logs(units, reading, pool, work, meanwhile=ahead)
    shards = [each.shard for each in stored] + logged
    if not any(len(shard.outline.requests) or len(shard.outline.totals) for shard in shards):
        raise nothing_found(roots, logged)
    files = _not_ignored(units, logged) + [store / MANIFEST for store in stores]
    files += [path for store, entry, _ in stored for path in part_files(store, entry.name).values()]
    inputs = input_names(roots, units, stored, logged, show_paths)
    remembered = recall.remembered(roots, stored) if recall else None
    return Transcripts(shards, roots, list(map(str, files)), inputs, reading, work, remembered)


def loaded(transcripts: Transcripts | Paths, model: str | None, **options: Any) -> Transcripts:
    """`options` are the others of `load`. Loaded logs keep no text, so new work on it reads them again."""
    if not isinstance(transcripts, Transcripts):
        return load(transcripts, model=model, **options)
    if model:
        raise InputError("These transcripts are already loaded, and sized for their models. Give `model` to `load`.")
    if transcripts.work.covers(TextWork.of(options.get("only_for"))):
        return transcripts
    again = load(transcripts.paths, **options | transcripts.reading._asdict())
    if _requests(again) != _requests(transcripts):
        raise InputError("These layers have to read the logs again, and they have changed. Load them anew.")
    return again


def _requests(transcripts: Transcripts) -> list[bytes]:
    return [shard.outline.requests["key"].tobytes() for shard in transcripts.shards]


def roots_of(paths: Paths) -> list[Path]:
    """An empty list, such as a glob that matched nothing, must not be taken for the usual folders."""
    if paths is not None:
        if roots := [as_path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]:
            return roots
        raise InputError("The list of paths is empty. Give a transcript or a folder, or None for the usual folders.")
    if roots := list(usual_folders()):
        return roots
    raise InputError("No agent's log folder was found. Give the path of a transcript or a folder.")


def _import_ahead(workers: Workers, prices: bool = True) -> None:
    """The price list and polars are slow to import, and this process would only be waiting."""
    workers.warm_up("polars")
    import_module("polars")
    if prices:
        load_price_list()


def _not_ignored(units: Sequence[Unit], shards: Sequence[Shard]) -> list[Path]:
    statuses = (status for shard in shards for status in shard.outline.files["status"].tolist())
    paths = (path for unit in units for path in unit.paths)
    return [path for path, status in zip(paths, statuses, strict=True) if status != FileStatus.IGNORED]
