"""`squeezy-sim advise`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import sqz_sim
from sqz_sim.cli import options
from sqz_sim.cli.loading import load_paths, workers_for
from sqz_sim.cli.outputs import STANDARD_OUTPUT, OutputFiles


def advise(
    paths: options.Paths = None,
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
    config: options.Config = None,
    tools: options.Tools = None,
    model: options.Model = None,
    html: options.Html = "squeezy-advice.html",
    no_html: options.NoHtml = False,
    json: options.Json = None,
    markdown: options.Markdown = None,
    session: options.Session = None,
    branch: options.Branch = None,
    since: options.Since = None,
    until: options.Until = None,
    reread: options.Reread = False,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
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
    files = {"config": None if no_config else write_config, "html": None if no_html else html}
    outputs = OutputFiles(files | {"json": json, "markdown": markdown})
    if not no_config and write_config != STANDARD_OUTPUT:
        refuse_unless_ours(Path(write_config))
    settings = with_layers(options.settings_from(config, tools), layers)
    select = sqz_sim.Selection(session, branch, since, until)
    with workers_for(workers, scheduler) as pool:
        pool.when_idle = outputs.prepare
        transcripts = load_paths(paths, model, False, reread, pool, only_for=every_choice(settings))
        outputs.protect([*transcripts.files, config, *options.files_named_in(settings)])
        advice = sqz_sim.advise(transcripts, target=target, settings=settings, select=select, workers=pool)
    outputs.write(advice, config="" if no_config else config_text(advice, settings))
