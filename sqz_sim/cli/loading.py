"""Loading transcripts for a command: its workers, its progress line, and saying what was found."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import sqz_sim
from sqz_sim.core.errors import InputError

if TYPE_CHECKING:
    from sqz_sim.analyses.load.transcripts import Transcripts
    from sqz_sim.core.settings import Settings
    from sqz_sim.core.workers import Workers

_QUIET_S = 1.0


class _ProgressLine:
    """Shown only once a run has proved long, and wiped when its stage ends."""

    def __init__(self) -> None:
        self._started = time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() - self._started > _QUIET_S:
            sys.stderr.write("\r\x1b[K" + (f"{stage}: {done / total:.0%}" if done < total else ""))
            sys.stderr.flush()


@contextmanager
def workers_for(count: int | None, scheduler: str | None = None) -> Iterator["Workers"]:
    """Whatever a user's layer prints meanwhile stays out of the report on standard output."""
    with _workers(count, scheduler) as workers, redirect_stdout(sys.stderr):
        yield workers


def _workers(count: int | None, scheduler: str | None) -> "Workers":
    from sqz_sim.core.workers import Workers

    progress = _ProgressLine() if sys.stderr.isatty() else None
    if scheduler is None:
        return Workers(count, progress)
    if count:
        raise InputError("--workers and --scheduler cannot be used together. The cluster has its own workers.")
    from sqz_sim.core.cluster import Cluster

    return Cluster(scheduler, progress)


def announce_usual_folders(paths: list[Path] | None, show_paths: bool) -> None:
    from sqz_sim.analyses.load.files import usual_folders

    if not paths and (found := usual_folders()):
        names = [f"{name} ({folder})" if show_paths else name for folder, name in found.items()]
        print(f"Found the usual log folders of: {', '.join(dict.fromkeys(names))}", file=sys.stderr)


def load_paths(
    paths: list[Path] | None,
    model: str | None,
    show_paths: bool,
    reread: bool,
    workers: "Workers",
    only_for: "list[Settings] | None" = None,
) -> "Transcripts":
    announce_usual_folders(paths, show_paths)
    return sqz_sim.load(
        paths or None, model=model, show_paths=show_paths, only_for=only_for, remember=not reread, workers=workers
    )
