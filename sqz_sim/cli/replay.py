"""`squeezy-sim replay`."""

from typing import Annotated, Any

from typer import Option

import sqz_sim
from sqz_sim.cli import options
from sqz_sim.cli.loading import load_paths, workers_for
from sqz_sim.cli.outputs import OutputFiles

_BY = (
    "Group the bill by any of session, project, input, source, day, week, month, model, branch, "
    "kind, tool, server, command and file."
)


def replay(
    paths: options.Paths = None,
    cache: Annotated[
        str | None, Option(metavar="MODE,...", help="By default off, short, long, auto and as-recorded; also optimal.")
    ] = None,
    layers: options.Layers = None,
    prices: Annotated[
        str | None, Option(metavar="TABLE,...", help="Price tables: `recorded`, model ids or TOML files.")
    ] = None,
    config: options.Config = None,
    tools: options.Tools = None,
    model: options.Model = None,
    html: options.Html = "squeezy-report.html",
    no_html: options.NoHtml = False,
    json: options.Json = None,
    markdown: options.Markdown = None,
    show_paths: options.ShowPaths = False,
    session: options.Session = None,
    branch: options.Branch = None,
    since: options.Since = None,
    until: options.Until = None,
    by: Annotated[str | None, Option(metavar="KEY,...", help=_BY)] = None,
    csv: Annotated[
        str | None, Option(metavar="FILE|-", help="Write a row for each group: of --by, or sessions.")
    ] = None,
    reread: options.Reread = False,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Replay transcripts under each cache mode, with and without each layer.

    \b
    Example:
      squeezy-sim replay transcript.jsonl --cache off,auto
    """
    from sqz_sim.analyses.replay import check_request

    outputs = OutputFiles({"html": None if no_html else html, "json": json, "markdown": markdown, "csv": csv})
    settings = options.settings_from(config, tools)
    select = sqz_sim.Selection(session, branch, since, until)
    asked: dict[str, Any] = {"cache": cache, "layers": layers, "prices": prices, "by": by or (csv and "session")}
    replayed = check_request(settings, **asked)
    with workers_for(workers, scheduler) as pool:
        pool.when_idle = outputs.prepare
        transcripts = load_paths(paths, model, show_paths, reread, pool, only_for=[replayed])
        tables = map(str.strip, prices.split(",")) if prices else ()
        outputs.protect([*transcripts.files, config, *options.files_named_in(settings), *tables])
        result = sqz_sim.replay(transcripts, settings=settings, select=select, workers=pool, **asked)
    outputs.write(result)
