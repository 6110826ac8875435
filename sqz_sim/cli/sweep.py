"""`squeezy-sim sweep`."""

from typing import Annotated

from typer import Option

import sqz_sim
from sqz_sim.cli import options
from sqz_sim.cli.loading import Logs
from sqz_sim.cli.outputs import Forms, OutputFiles

_SET = "A setting, named as in the config file, and its values. `prices` takes price tables. Repeat it for a grid."


def sweep(
    *,
    values: Annotated[list[str] | None, Option("--set", metavar="KEY=V1,V2,...", help=_SET)] = None,
    layers: options.Layers = None,
    prices: Annotated[
        str, Option(metavar="TABLE", help="One price table for all: `recorded`, a model id or a TOML file.")
    ] = "recorded",
    html: options.Html = "squeezy-sweep.html",
    forms: Forms,
    show_paths: options.ShowPaths = False,
    logs: Logs,
) -> None:
    """Replay every combination of some settings' values under the configured mode, and mark the cheapest.

    A layer's settings are layers.NAME.KEY, and sweeping one turns the layer on. A sweep takes up to 200 combinations.

    \b
    Example:
      squeezy-sim sweep logs/ --set cache.keep_alive_minutes=0,30,60
    """
    from sqz_sim.analyses.sweep.grid import Grid, assignments

    outputs = OutputFiles(forms.targets(html))
    settings = logs.settings(layers)
    # Mistakes are reported before the transcripts are read, which can take a while.
    grid = Grid(settings, assignments(values or ()), prices)
    tables = {each.prices for each in (grid.configured, *grid.points)}
    with logs.loaded(grid.settings(), outputs, show_paths, tables) as given:
        found = sqz_sim.sweep(values=grid.axes, prices=prices, settings=settings, show_paths=show_paths, **given)
    outputs.write(found)
