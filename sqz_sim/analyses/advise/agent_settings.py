"""The setting that makes a change in the user's own agent, from `data/agent_settings.toml`."""

from collections.abc import Sequence
from datetime import date
from functools import cache

from msgspec import Struct

from sqz_sim.analyses.advise.options import Keys
from sqz_sim.analyses.advise.result import AgentSetting
from sqz_sim.core.datafiles import DATA, read_toml


class _Entry(Struct, forbid_unknown_fields=True, kw_only=True):
    agent: str
    key: str
    equals: str | bool | None = None
    plus: int = 0
    setting: str
    where: str
    note: str = ""
    source: str
    checked: date


@cache
def _entries() -> list[_Entry]:
    return read_toml(DATA / "agent_settings.toml", dict[str, list[_Entry]])["settings"]


def agent_settings(keys: Keys, agents: Sequence[str]) -> list[AgentSetting]:
    """An agent gets none unless it can make the whole change. A layer's threshold stands for the layer."""
    needed = {key: value for key, value in keys.items() if not key.endswith(".enabled")} or keys
    found = []
    for agent in agents:
        own = [entry for entry in _entries() if entry.agent == agent and entry.key in needed]
        matching = [entry for entry in own if entry.equals in (None, needed[entry.key])]
        if len(matching) == len(needed):
            found += [_filled_in(entry, needed[entry.key]) for entry in matching]
    return found


def _filled_in(entry: _Entry, value: int) -> AgentSetting:
    return AgentSetting(
        agent=entry.agent,
        setting=entry.setting if entry.equals else entry.setting.replace("VALUE", str(value + entry.plus)),
        where=entry.where,
        note=entry.note,
        source=entry.source,
        checked=entry.checked.isoformat(),
    )
