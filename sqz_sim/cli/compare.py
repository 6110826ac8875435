"""`squeezy-sim compare`."""

from typing import Annotated

from typer import Option

import sqz_sim
from sqz_sim.cli import options
from sqz_sim.cli.limit import FailOver, enforce
from sqz_sim.cli.loading import load_paths, workers_for
from sqz_sim.cli.outputs import OutputFiles


def compare(
    paths: options.Paths = None,
    base: Annotated[
        str, Option(metavar="MODE|FILE", help="The side to measure against: a cache mode, or a TOML file of settings.")
    ] = "off",
    head: Annotated[str, Option(metavar="MODE|FILE", help="The side to judge.")] = "auto",
    fail_over: FailOver = None,
    layers: options.Layers = None,
    prices: Annotated[
        str, Option(metavar="TABLE", help="One price table for both: `recorded`, a model id or a TOML file.")
    ] = "recorded",
    config: options.Config = None,
    tools: options.Tools = None,
    model: options.Model = None,
    html: options.Html = "squeezy-compare.html",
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
    """Judge one cache mode or config file against another, on the same transcripts.

    Both sides share --layers, --config and --tools. A mode changes only the mode, and a file only the keys it holds.

    \b
    Example:
      squeezy-sim compare logs/ --base old.toml --head new.toml --fail-over 5%
    """
    from sqz_sim.analyses.compare.sides import both_sides
    from sqz_sim.analyses.threshold import Threshold

    outputs = OutputFiles({"html": None if no_html else html, "json": json, "markdown": markdown})
    select = sqz_sim.Selection(session, branch, since, until)
    # Mistakes in these are reported before the transcripts are read, which can take a while.
    if fail_over is not None:
        Threshold.parse(fail_over)
    shared = options.settings_from(config, tools)
    sides = [shared, *both_sides(base, head, shared, layers)]
    named = [file for side in sides for file in options.files_named_in(side)]
    with workers_for(workers, scheduler) as pool:
        pool.when_idle = outputs.prepare
        transcripts = load_paths(paths, model, show_paths, reread, pool, only_for=sides[1:])
        outputs.protect([*transcripts.files, config, base, head, prices, *named])
        comparison = sqz_sim.compare(
            transcripts,
            base,
            head,
            layers=layers,
            prices=prices,
            settings=shared,
            select=select,
            fail_over=fail_over,
            show_paths=show_paths,
            workers=pool,
        )
    outputs.write(comparison)
    enforce(comparison.fail_over)
