"""What is known about each agent and its tools, from `data/agents.toml`."""

import re
from functools import cache, lru_cache

from msgspec import Struct

from sqz_sim.core.datafiles import DATA, read_toml
from sqz_sim.trace import Action


class WarmOpening(Struct, frozen=True, forbid_unknown_fields=True):
    """Tokens that other work keeps in the cache, on average, when a thread's own entries cannot help."""

    at_start_tokens: int = 0
    after_expiry_tokens: int = 0
    subagent_share: float = 1.0
    """Of those, for a subagent, whose opening is its own."""


class _Agents(Struct, forbid_unknown_fields=True):
    actions: dict[str, list[str]]
    warm_openings: dict[str, WarmOpening]


@cache
def _agents() -> _Agents:
    return read_toml(DATA / "agents.toml", _Agents)


@lru_cache(maxsize=4096)
def action_of(tool: str) -> Action:
    name = tool.lower()
    return next((Action[action.upper()] for action, tools in _agents().actions.items() if name in tools), Action.OTHER)


def warm_opening_of(agent: str) -> WarmOpening:
    return _agents().warm_openings.get(agent, WarmOpening())


def version_numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", version)[:3]))
