"""`squeezy-sim replay`."""

from typing import Annotated, Any

from typer import Option

import sqz_sim
from sqz_sim.cli import options
from sqz_sim.cli.loading import Logs
from sqz_sim.cli.outputs import Forms, OutputFiles

_BY = (
    "Group the bill by any of session, project, input, source, day, week, month, model, branch, "
    "kind, tool, server, command and file."
)


def replay(
    *,
    cache: Annotated[
        str | None, Option(metavar="MODE,...", help="By default off, short, long, auto and as-recorded; also optimal.")
    ] = None,
    layers: options.Layers = None,
    prices: Annotated[
        str | None, Option(metavar="TABLE,...", help="Price tables: `recorded`, model ids or TOML files.")
    ] = None,
    html: options.Html = "squeezy-report.html",
    forms: Forms,
    show_paths: options.ShowPaths = False,
    by: Annotated[str | None, Option(metavar="KEY,...", help=_BY)] = None,
    csv: Annotated[
        str | None, Option(metavar="FILE|-", help="Write a row for each group: of --by, or sessions.")
    ] = None,
    logs: Logs,
) -> None:
    """Replay transcripts under each cache mode, with and without each layer.

    \b
    Example:
      squeezy-sim replay transcript.jsonl --cache off,auto
    """
    from sqz_sim.analyses.replay import check_request

    outputs = OutputFiles(forms.targets(html) | {"csv": csv})
    settings = logs.settings()
    asked: dict[str, Any] = {"cache": cache, "layers": layers, "prices": prices, "by": by or (csv and "session")}
    replayed = check_request(settings, **asked)
    tables = map(str.strip, prices.split(",")) if prices else ()
    with logs.loaded([replayed], outputs, show_paths, tables) as given:
        result = sqz_sim.replay(settings=settings, **given, **asked)
    outputs.write(result)
