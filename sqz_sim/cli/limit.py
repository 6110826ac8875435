"""`--fail-over`, and the exit code that it leads to once the outputs are written."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from sqz_sim.core.errors import InputError

if TYPE_CHECKING:
    from sqz_sim.analyses.threshold import Check

FailOver = Annotated[str | None, Option(metavar="5%|$2", help="Exit with 1 if the cost rises by over this much.")]

_FIXES = {
    "unpriced": "Leave out the transcripts of the models that the report names, or upgrade for newer prices.",
    "incomparable": "Log both sides in the same way, with whole files, and replay them again.",
}


def enforce(check: "Check | None") -> None:
    if check and check.reason:
        raise InputError(f"--fail-over {check.limit} cannot be checked ({check.reason}). {_FIXES[check.outcome]}")
    if check and check.outcome == "over":
        print(f"squeezy-sim: the cost rose by over {check.limit}.", file=sys.stderr)
        raise Exit(1)
