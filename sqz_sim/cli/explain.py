"""`squeezy-sim explain`."""

from typing import Annotated

from typer import Option

import sqz_sim
from sqz_sim.cli import options
from sqz_sim.cli.loading import load_paths, workers_for

_LAYER = "The layer to explain. By default, each that the settings enable. They are listed below."


def explain(
    paths: options.Paths = None,
    layer: Annotated[str | None, Option("--layer", "--layers", metavar="NAME", help=_LAYER)] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many changes to list.")] = 10,
    config: options.Config = None,
    tools: options.Tools = None,
    model: options.Model = None,
    session: options.Session = None,
    branch: options.Branch = None,
    since: options.Since = None,
    until: options.Until = None,
    reread: options.Reread = False,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
) -> None:
    """List a layer's largest changes: where, what it removed, the dollars, and any later call that needed the text.

    It prints paths and text from the logs, and writes no report.

    \b
    Example:
      squeezy-sim explain logs/ --layer trim --top 5
    """
    from sqz_sim.analyses.explain import each_alone
    from sqz_sim.engine.config import as_settings
    from sqz_sim.report.explanation import explanation

    settings = as_settings(options.settings_from(config, tools), layer)
    select = sqz_sim.Selection(session, branch, since, until)
    with workers_for(workers, scheduler) as pool:
        transcripts = load_paths(paths, model, False, reread, pool, only_for=each_alone(settings))
        changes = sqz_sim.explain(transcripts, top=top, settings=settings, select=select, workers=pool)
    print(explanation(changes), end="")
