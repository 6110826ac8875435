"""Options that several commands share, and what they parse to."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from sqz_sim.core.settings import Settings

_LAYERS = "The savings to apply, in place of those that the settings enable. By default, `all`. They are listed below."

Paths = Annotated[
    list[Path] | None,
    Argument(metavar="PATH", help="Transcripts, folders or stores. By default, the agents' usual folders."),
]
Layers = Annotated[str | None, Option(metavar="all|none|NAME,...", help=_LAYERS)]
Config = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")]
Tools = Annotated[Path | None, Option(metavar="FILE", help="Tool definitions (JSON) for logs that hold none.")]
Model = Annotated[str | None, Option(metavar="ID", help="The model that answered, for logs that do not name it.")]
Html = Annotated[str | None, Option(metavar="FILE", help="Where to write the HTML report.")]
NoHtml = Annotated[bool, Option("--no-html", help="Write no HTML report.")]
Json = Annotated[str | None, Option("--json", metavar="FILE|-", help="Write the result as JSON.")]
Markdown = Annotated[str | None, Option(metavar="FILE|-", help="Write a summary for a pull-request comment.")]
ShowPaths = Annotated[bool, Option("--show-paths", help="Show file and project names.")]
Session = Annotated[str | None, Option(metavar="ID", help="Bill only this session. The start of its id is enough.")]
Branch = Annotated[str | None, Option(metavar="NAME", help="Bill only requests made on this git branch.")]
Since = Annotated[str | None, Option(metavar="DATE", help="From this day or time, or `today`, `yesterday`, `7d`.")]
Until = Annotated[str | None, Option(metavar="DATE", help="Up to this time, or to the end of this day.")]
Reread = Annotated[bool, Option("--reread", help="Read every log again, and keep nothing for the next run.")]
WorkerCount = Annotated[
    int | None, Option("--workers", metavar="N", min=1, max=1024, help="Processes. By default, one a core.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster instead of this machine.")]


def settings_from(config: Path | None, tools: Path | None = None, layers: str | None = None) -> "Settings":
    from sqz_sim.engine.config import as_settings, with_tools_file

    settings = as_settings(config, layers)
    return with_tools_file(settings, tools) if tools else settings


def files_named_in(settings: "Settings") -> list[str]:
    from sqz_sim.engine import config

    return config.files_named_in(settings)
