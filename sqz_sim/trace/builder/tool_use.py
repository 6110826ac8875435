"""What a tool call does, whichever agent made it."""

from typing import Any

from msgspec import Raw, Struct, json

from sqz_sim.trace import Action
from sqz_sim.trace.builder.patches import Edit


class ToolUse(Struct, gc=False):
    tool: str
    action: Action
    path: str = ""
    """The one file read, searched or changed, or the name of the skill used."""
    first_line: int = 0
    """Where a read starts, if the call says so."""
    edits: tuple[Edit, ...] = ()
    command: str = ""
    """For a shell, the well-known name of what it ran."""
    arguments: Raw = Raw(b"null")
    """As JSON, which can take a twentieth of the memory. `call_item` notes them, so that the result has them too."""
    patch: str = ""
    """The text of its edits, if they came as one."""


UNKNOWN_USE = ToolUse("", Action.OTHER)


def decoded(arguments: Raw) -> Any:
    try:
        return json.decode(arguments)
    except RecursionError:
        # They only just fitted as their log was read.
        return None
