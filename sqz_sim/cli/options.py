"""Options that several commands share, alone or as a group."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

_LAYERS = "The savings to apply, in place of those that the settings enable. By default, `all`. They are listed below."

Paths = Annotated[
    list[Path] | None,
    Argument(metavar="PATH", help="Transcripts, folders or stores. By default, the agents' usual folders."),
]
Layers = Annotated[str | None, Option(metavar="all|none|NAME,...", help=_LAYERS)]
Model = Annotated[str | None, Option(metavar="ID", help="The model that answered, for logs that do not name it.")]
Html = Annotated[str | None, Option(metavar="FILE", help="Where to write the HTML report.")]
ShowPaths = Annotated[bool, Option("--show-paths", help="Show file and project names.")]
WorkerCount = Annotated[
    int | None, Option("--workers", metavar="N", min=1, max=1024, help="Processes. By default, one a core.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster instead of this machine.")]


def ungrouped(command: Callable[..., None]) -> Callable[..., None]:
    """A command may take a dataclass of options. typer sees its fields, and the command is given an instance."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in own if is_dataclass(each.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{key: given.pop(key) for key in members[name]})
        command(**given)

    flat = (inner for each in own for inner in members.get(each.name, {each.name: each}).values())
    vars(run)["__signature__"] = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])
    return run
