"""`ingest`: brings a store up to date with logs and other stores."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from sqz_sim.analyses.ingest.update import Update
from sqz_sim.analyses.load.shards import find_for, nothing_found
from sqz_sim.analyses.load.transcripts import Paths, roots_of
from sqz_sim.core.datafiles import PathLike, as_path
from sqz_sim.core.errors import InputError
from sqz_sim.core.workers import Workers, using
from sqz_sim.readers.files import Reading
from sqz_sim.store.layout import Manifest, checked_files, part_files
from sqz_sim.store.writing import opened
from sqz_sim.trace import FileStatus, Table, Trace
from sqz_sim.trace.schema import FORMAT_VERSION


@dataclass(frozen=True)
class Ingested:
    read_files: int
    """Transcripts that were new or changed."""
    unchanged_files: int
    ignored_files: int
    """New or changed files that are not transcripts."""
    unreadable_files: int
    skipped_lines: int
    """In the files that were read."""
    stored_requests: int
    """In the whole store, with every copy of a shared request."""
    stored_bytes: int


def ingest(
    paths: Paths = None,
    *,
    store: PathLike,
    model: str | None = None,
    show_paths: bool = False,
    workers: Workers | int | None = None,
    on_wait: Callable[[], object] = lambda: None,
) -> Ingested:
    """Add new and changed logs, or other stores, to a store. Nothing that it already holds is lost.

    `model` is kept as the model of the requests whose log names none.
    With `show_paths` the store also keeps the names of files, projects and branches.
    `on_wait` is called if another ingest has to finish first.
    """
    roots = roots_of(paths)
    with using(workers) as pool:
        folder = as_path(store).absolute() if pool.remote else as_path(store)
        found = find_for(pool, roots, leave_out=folder)
        with opened(folder, on_wait) as writer:
            if writer.manifest.show_paths and not show_paths:
                raise InputError(
                    f"{store}: this store holds paths. Add --show-paths, or ingest it into a new store to drop them."
                )
            for entry in writer.manifest.parts:
                checked_files(folder, entry)
            update = Update(folder, writer, Reading(show_paths, model), pool)
            new = update.read(found)
            entries = update.write(new)
            found_usage = any(len(shard.outline.requests) or len(shard.outline.totals) for shard in new)
            if not (found_usage or writer.manifest.parts):
                raise nothing_found(roots)
            writer.commit(Manifest(FORMAT_VERSION, show_paths, entries))
            size = sum(path.stat().st_size for entry in entries for path in part_files(folder, entry.name).values())
    files = Table.concat([Trace.empty().files, *(shard.outline.files for shard in new)])
    statuses = Counter(files["status"].tolist())
    return Ingested(
        read_files=statuses[FileStatus.READ],
        unchanged_files=update.unchanged,
        ignored_files=statuses[FileStatus.IGNORED],
        unreadable_files=statuses[FileStatus.UNREADABLE],
        skipped_lines=int(files["skipped_lines"].sum()),
        stored_requests=sum(entry.requests for entry in entries),
        stored_bytes=size,
    )
