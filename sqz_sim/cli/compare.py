"""`squeezy-sim compare`."""

from typing import Annotated, Any

from typer import Option

import sqz_sim
from sqz_sim.cli import options
from sqz_sim.cli.limit import FailOver, enforce
from sqz_sim.cli.loading import Logs
from sqz_sim.cli.outputs import Forms, OutputFiles


def compare(
    *,
    base: Annotated[
        str, Option(metavar="MODE|FILE", help="The side to measure against: a cache mode, or a TOML file of settings.")
    ] = "off",
    head: Annotated[str, Option(metavar="MODE|FILE", help="The side to judge.")] = "auto",
    fail_over: FailOver = None,
    layers: options.Layers = None,
    prices: Annotated[
        str, Option(metavar="TABLE", help="One price table for both: `recorded`, a model id or a TOML file.")
    ] = "recorded",
    html: options.Html = "squeezy-compare.html",
    forms: Forms,
    show_paths: options.ShowPaths = False,
    logs: Logs,
) -> None:
    """Judge one cache mode or config file against another, on the same transcripts.

    Both sides share --layers, --config and --tools. A mode changes only the mode, and a file only the keys it holds.

    \b
    Example:
      squeezy-sim compare logs/ --base old.toml --head new.toml --fail-over 5%
    """
    from sqz_sim.analyses.compare.sides import both_sides
    from sqz_sim.analyses.threshold import Threshold

    outputs = OutputFiles(forms.targets(html))
    # Mistakes in these are reported before the transcripts are read, which can take a while.
    if fail_over is not None:
        Threshold.parse(fail_over)
    shared = logs.settings()
    sides = both_sides(base, head, shared, layers)
    with logs.loaded([*sides], outputs, show_paths, [base, head, prices]) as given:
        asked: dict[str, Any] = {"layers": layers, "prices": prices, "fail_over": fail_over, "show_paths": show_paths}
        comparison = sqz_sim.compare(base=base, head=head, settings=shared, **given, **asked)
    outputs.write(comparison)
    enforce(comparison.fail_over)
