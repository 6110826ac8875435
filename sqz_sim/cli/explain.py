"""`squeezy-sim explain`."""

from typing import Annotated

from typer import Option

import sqz_sim
from sqz_sim.cli.loading import Logs

_LAYER = "The layer to explain. By default, each that the settings enable. They are listed below."


def explain(
    *,
    layer: Annotated[str | None, Option("--layer", "--layers", metavar="NAME", help=_LAYER)] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many changes to list.")] = 10,
    logs: Logs,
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

    settings = as_settings(logs.settings(), layer)
    with logs.loaded(each_alone(settings)) as given:
        changes = sqz_sim.explain(top=top, settings=settings, **given)
    print(explanation(changes), end="")
