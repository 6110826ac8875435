"""`squeezy-sim ingest`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import sqz_sim
from sqz_sim.cli import options
from sqz_sim.cli.loading import announce_usual_folders, workers_for


def ingest(
    store: Annotated[Path, Option(metavar="DIR", help="A store, or a new or empty folder to make one in.")],
    paths: options.Paths = None,
    model: options.Model = None,
    show_paths: Annotated[
        bool, Option("--show-paths", help="Also keep the names of files, projects and branches.")
    ] = False,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Keep transcripts as text-free Parquet, which every command takes as a PATH.

    Run it again to add what is new.

    \b
    Example:
      squeezy-sim ingest --store ~/squeezy-store
    """

    def on_wait() -> None:
        print("Waiting for another ingest into this store to finish.", file=sys.stderr)

    announce_usual_folders(paths, show_paths)
    with workers_for(workers, scheduler) as pool:
        done = sqz_sim.ingest(
            paths or None, store=store, model=model, show_paths=show_paths, workers=pool, on_wait=on_wait
        )
    troubles = {"not transcripts": done.ignored_files, "unreadable": done.unreadable_files}
    others = "".join(f", {count:,} {what}" for what, count in troubles.items() if count)
    print(f"Files: {done.read_files:,} read, {done.unchanged_files:,} unchanged{others}")
    if done.skipped_lines:
        print(f"Skipped lines: {done.skipped_lines:,}")
    where = os.fsencode(store).decode(errors="replace")
    print(f"Store: {done.stored_requests:,} requests, {done.stored_bytes / 1e6:,.2f} MB in {where}")
