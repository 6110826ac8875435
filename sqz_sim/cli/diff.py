"""`squeezy-sim diff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import sqz_sim
from sqz_sim.cli import options
from sqz_sim.cli.limit import FailOver, enforce
from sqz_sim.cli.outputs import Forms, OutputFiles


def diff(
    *,
    base: Annotated[Path, Argument(metavar="BASE.json", help="A result saved by `replay --json`.")],
    head: Annotated[Path, Argument(metavar="HEAD.json", help="The result to measure against it.")],
    fail_over: FailOver = None,
    html: options.Html = "squeezy-diff.html",
    forms: Forms,
) -> None:
    """Split the change between two saved results into more work and dearer work.

    \b
    Example:
      squeezy-sim diff base.json head.json --fail-over 5%
    """
    outputs = OutputFiles(forms.targets(html))
    outputs.protect([base, head])
    found = sqz_sim.diff(base, head, fail_over=fail_over)
    outputs.write(found)
    enforce(found.fail_over)
