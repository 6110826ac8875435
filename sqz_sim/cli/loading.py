"""Loading transcripts for a command: its options, its workers, its progress line, and saying what was found."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import sqz_sim
from sqz_sim.cli import options
from sqz_sim.cli.outputs import OutputFiles
from sqz_sim.core.errors import InputError

if TYPE_CHECKING:
    from sqz_sim.core.settings import Settings
    from sqz_sim.core.workers import Workers

_QUIET_S = 1.0
_SESSION = "Bill only this session. The start of its id is enough."
_SINCE = "From this day or time, or `today`, `yesterday`, `7d`."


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


@dataclass
class Logs:
    """The options of every command that replays transcripts."""

    paths: options.Paths = None
    config: Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")] = None
    tools: Annotated[Path | None, Option(metavar="FILE", help="Tool definitions (JSON) for logs that hold none.")] = (
        None
    )
    model: options.Model = None
    session: Annotated[str | None, Option(metavar="ID", help=_SESSION)] = None
    branch: Annotated[str | None, Option(metavar="NAME", help="Bill only requests made on this git branch.")] = None
    since: Annotated[str | None, Option(metavar="DATE", help=_SINCE)] = None
    until: Annotated[str | None, Option(metavar="DATE", help="Up to this time, or to the end of this day.")] = None
    reread: Annotated[bool, Option("--reread", help="Read every log again, and keep nothing for the next run.")] = False
    workers: options.WorkerCount = None
    scheduler: options.Scheduler = None

    def settings(self, layers: str | None = None) -> "Settings":
        from sqz_sim.engine.config import as_settings, with_tools_file

        settings = as_settings(self.config, layers)
        return with_tools_file(settings, self.tools) if self.tools else settings

    @contextmanager
    def loaded(
        self,
        only_for: "list[Settings]",
        outputs: OutputFiles | None = None,
        show_paths: bool = False,
        inputs: Iterable[str] = (),
    ) -> Iterator[dict[str, Any]]:
        """As keywords for an analysis. No output may be a log, a file that settings name or one of the `inputs`."""
        from sqz_sim.engine.config_files import files_named_in

        select = sqz_sim.Selection(self.session, self.branch, self.since, self.until)
        with workers_for(self.workers, self.scheduler) as pool:
            if outputs:
                pool.when_idle = outputs.prepare
            announce_usual_folders(self.paths, show_paths)
            reading: dict[str, Any] = {"model": self.model, "show_paths": show_paths, "remember": not self.reread}
            transcripts = sqz_sim.load(self.paths or None, only_for=only_for, workers=pool, **reading)
            if outputs:
                every = [self.settings(), *only_for] if self.config else only_for
                named = {file for settings in every for file in files_named_in(settings)}
                outputs.protect([*transcripts.files, self.config, *named, *inputs])
            yield {"transcripts": transcripts, "select": select, "workers": pool}
