"""`squeezy-sim sweep`."""

from typing import Annotated

from typer import Option

import sqz_sim
from sqz_sim.cli import options
from sqz_sim.cli.loading import load_paths, workers_for
from sqz_sim.cli.outputs import OutputFiles

_SET = "A setting, named as in the config file, and its values. `prices` takes price tables. Repeat it for a grid."


def sweep(
    paths: options.Paths = None,
    values: Annotated[list[str] | None, Option("--set", metavar="KEY=V1,V2,...", help=_SET)] = None,
    layers: options.Layers = None,
    prices: Annotated[
        str, Option(metavar="TABLE", help="One price table for all: `recorded`, a model id or a TOML file.")
    ] = "recorded",
    config: options.Config = None,
    tools: options.Tools = None,
    model: options.Model = None,
    html: options.Html = "squeezy-sweep.html",
    no_html: options.NoHtml = False,
    json: options.Json = None,
    markdown: options.Markdown = None,
    show_paths: options.ShowPaths = False,
    session: options.Session = None,
    branch: options.Branch = None,
    since: options.Since = None,
    until: options.Until = None,
    reread: options.Reread = False,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Replay every combination of some settings' values under the configured mode, and mark the cheapest.

    A layer's settings are layers.NAME.KEY, and sweeping one turns the layer on. A sweep takes up to 200 combinations.

    \b
    Example:
      squeezy-sim sweep logs/ --set cache.keep_alive_minutes=0,30,60
    """
    from sqz_sim.analyses.sweep.grid import Grid, assignments

    outputs = OutputFiles({"html": None if no_html else html, "json": json, "markdown": markdown})
    select = sqz_sim.Selection(session, branch, since, until)
    settings = options.settings_from(config, tools, layers)
    # Mistakes are reported before the transcripts are read, which can take a while.
    grid = Grid(settings, assignments(values or ()), prices)
    named = [
        file
        for each in (grid.configured, *grid.points)
        for file in (each.prices, *options.files_named_in(each.settings))
    ]
    with workers_for(workers, scheduler) as pool:
        pool.when_idle = outputs.prepare
        transcripts = load_paths(paths, model, show_paths, reread, pool, only_for=grid.settings())
        outputs.protect([*transcripts.files, config, *set(named)])
        found = sqz_sim.sweep(
            transcripts, grid.axes, prices=prices, settings=settings, select=select, show_paths=show_paths, workers=pool
        )
    outputs.write(found)
