"""The settings that an agent really has, from the `settings.toml` beside its reader, and the text that sets them."""

import json
from collections.abc import Iterable
from datetime import date
from functools import cache, reduce
from pathlib import Path
from typing import Any

from msgspec import Struct

from sqz_sim import readers
from sqz_sim.core.datafiles import read_toml
from sqz_sim.core.model_ids import matches
from sqz_sim.engine.config import Document, merged
from sqz_sim.readers.agents import version_numbers

Value = bool | int | str


class Control(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    name: str
    """What it changes. Entries of one name are alternatives."""
    since: str = ""
    """The first version known to have it."""
    until: str = ""
    """The first that has a better one."""
    line: str
    """A line of the agent's file, with VALUE for the value."""
    in_environment: bool = False
    keys: list[str]
    values: list[Value]
    """Our settings that it stands for, and the values to try for them, the mildest first."""
    also: dict[str, Any] = {}
    """Our settings that make the replay act as the agent does."""
    spelled: dict[str, str] = {}
    plus: int = 0
    per: int = 1
    below_window: bool = False
    """The agent's value is its spelling of ours, or (ours + plus) / per, or the context window less ours."""
    windows: dict[str, int] = {}
    """By a pattern for models, the context window that the agent goes by, where it is not the maker's."""
    models: str = ""
    """A pattern for the models on which it works."""
    note: str = ""
    source: str

    def is_in(self, version: str) -> bool:
        """A log that names no version is taken to be of the newest."""
        return not (self.is_newer_than(version) or (self.until and not _is_before(version, self.until)))

    def is_newer_than(self, version: str) -> bool:
        return _is_before(version, self.since)

    def window_of(self, model: str, makers_tokens: int) -> int:
        own = (tokens for pattern, tokens in self.windows.items() if matches(pattern, model))
        return min([makers_tokens, *own])

    def line_for(self, value: Value, window_tokens: int) -> str:
        if isinstance(value, str):
            return self.line.replace("VALUE", self.spelled.get(value, value))
        return self.line.replace(
            "VALUE", str(window_tokens - value if self.below_window else (value + self.plus) // self.per)
        )


class Controls(Struct, frozen=True, forbid_unknown_fields=True):
    agent: str = ""
    file: str = ""
    checked: date | None = None
    settings: list[Control] = []

    def pasted(self, lines: Iterable[str]) -> str:
        """These lines as one piece of the agent's file."""
        if self.file.endswith(".toml"):
            return "\n".join(lines)
        members: Document = reduce(merged, (json.loads(f"{{{line}}}") for line in lines), {})
        return json.dumps(members, indent=2) if members else ""


@cache
def every_agents_controls() -> dict[str, Controls]:
    found = (read_toml(path, Controls) for path in sorted(Path(readers.__file__).parent.glob("*/settings.toml")))
    return {each.agent: each for each in found}


def controls_of(agent: str) -> Controls:
    return every_agents_controls().get(agent, Controls())


def _is_before(version: str, other: str) -> bool:
    return () < version_numbers(version) < version_numbers(other)
