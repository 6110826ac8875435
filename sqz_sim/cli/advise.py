"""`squeezy-sim advise`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import sqz_sim
from sqz_sim.cli import options
from sqz_sim.cli.loading import Logs
from sqz_sim.cli.outputs import STANDARD_OUTPUT, Forms, OutputFiles


def advise(
    *,
    target: Annotated[
        str | None, Option(metavar="N%", help="Give the least risky plan that saves this share of the bill.")
    ] = None,
    write_config: Annotated[
        str, Option(metavar="FILE|-", help="Where to write the advised settings.")
    ] = "squeezy-advice.toml",
    no_config: Annotated[bool, Option("--no-write-config", help="Write no file of settings.")] = False,
    layers: Annotated[
        str | None, Option(metavar="FILE.py:NAME,...", help="Layers of your own to try beside the agent's settings.")
    ] = None,
    html: options.Html = "squeezy-advice.html",
    forms: Forms,
    logs: Logs,
) -> None:
    """Say which of your agent's settings would cut the bill, in order of risk. No agent's files are touched.

    Without --target, the written config holds only changes that risk nothing. --config gives the assumptions.

    \b
    Example:
      squeezy-sim advise logs/ --since 30d --target 20%
    """
    from sqz_sim.analyses.advise import target_share
    from sqz_sim.analyses.advise.config_file import config_text, refuse_unless_ours
    from sqz_sim.engine.config import every_choice, with_layers

    target_share(target)
    outputs = OutputFiles({"config": None if no_config else write_config} | forms.targets(html))
    if not no_config and write_config != STANDARD_OUTPUT:
        refuse_unless_ours(Path(write_config))
    settings = with_layers(logs.settings(), layers)
    with logs.loaded(every_choice(settings), outputs) as given:
        advice = sqz_sim.advise(target=target, settings=settings, **given)
    outputs.write(advice, config="" if no_config else config_text(advice, settings))
