"""`squeezy-sim advise`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import sqz_sim
from sqz_sim.cli import options
from sqz_sim.cli.loading import load_paths, workers_for
from sqz_sim.cli.outputs import STANDARD_OUTPUT, Outputs


def advise(
    paths: options.Paths = None,
    write_config: Annotated[
        str, Option(metavar="FILE|-", help="Where to write the advised settings.")
    ] = "squeezy-advice.toml",
    no_config: Annotated[bool, Option("--no-write-config", help="Write no file of settings.")] = False,
    config: options.Config = None,
    tools: options.Tools = None,
    model: options.Model = None,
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
    """Say which few changes would save most on work like this. No agent's settings are touched.

    Changes are chosen on the earlier sessions and measured on the later ones. --config gives only the assumptions.

    \b
    Example:
      squeezy-sim advise logs/ --since 30d
    """
    from sqz_sim.analyses.advise.config_file import config_text, refuse_unless_ours
    from sqz_sim.engine.config import every_choice

    outputs = Outputs({"config": None if no_config else write_config, "json": json, "markdown": markdown})
    if not no_config and write_config != STANDARD_OUTPUT:
        refuse_unless_ours(Path(write_config))
    settings = options.settings_from(config, tools)
    select = sqz_sim.Selection(session, branch, since, until)
    with workers_for(workers, scheduler) as pool:
        pool.when_idle = outputs.prepare
        transcripts = load_paths(paths, model, False, reread, pool, only_for=every_choice(settings))
        outputs.protect([*transcripts.files, config, *options.files_named_in(settings)])
        advice = sqz_sim.advise(transcripts, settings=settings, select=select, workers=pool)
    outputs.write(advice, config="" if no_config else config_text(advice, settings))
