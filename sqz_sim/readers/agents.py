"""What is known about each agent, from the TOML file beside its reader: `NAME.toml`, or `agent.toml` in its folder.

The files are data, so that a log which carries another agent's tools is understood without importing that reader.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from msgspec import Struct

from sqz_sim.core.datafiles import read_toml
from sqz_sim.readers.registry import MODULES
from sqz_sim.trace import Action, Array, Trace


class UsualCache(Struct, frozen=True, forbid_unknown_fields=True):
    """What real logs read on average where the provider's rules do not say. `tests/measure/usual_cache.py` fits it."""

    front_share: float = 0.0
    """Of an opening, the tools and system text before its breakpoint. The rest is the session's own."""
    own_tokens: int = 0
    """That rest, where the log lists the tools, so that a large opening is put down to them."""
    warm_tokens: int = 0
    """What a main thread always finds warm, because all users of the agent send it."""
    at_start_share: float = 0.0
    """Of its opening, what a main thread finds warm, for all that its own log shows."""
    after_expiry_share: float = 0.0
    subagent_share: float = 0.0
    sibling_share: float = 0.0
    """Of the smaller opening, what a subagent reads while a sibling keeps it warm. A main thread reads its front."""
    twin_share: float = 0.0
    """What either reads where the two openings are of one size and project."""
    step_miss_share: float = 0.0
    """Of what a request should read, what it misses with no visible cause."""
    turn_miss_share: float = 0.0
    """The same at a user's turn, in versions without `steady_turns`."""
    load_miss_share: float = 0.0
    """The same after a load of tools, in the versions that `Deferral` names."""
    late_share: float = 0.0
    """What it reads although its window ended a few seconds ago."""
    dropped_thinking_share: float = 0.0
    """Of all that is not new, what is read although dropped thinking should have left only the opening."""


class Releases(Struct, frozen=True, forbid_unknown_fields=True):
    """The first version with each behaviour, or "" if there is none."""

    steady_turns: str = ""
    """The opening stays the same from one user's turn to the next."""
    steady_resumes: str = ""


class Capture(Struct, forbid_unknown_fields=True):
    """One version's built-in tools, for logs that do not hold their definitions."""

    version: str
    tools: dict[str, tuple[int, int]]
    """The bytes of each whole definition, and of its menu line."""


class Deferral(Struct, frozen=True, forbid_unknown_fields=True):
    """What the agent's real logs show when it defers tools itself."""

    keeps: dict[str, str] = {}
    """Tools outside the core that stay loaded, each with the version from which it does."""
    names_only: bool = False
    """Its menu is a message that says nothing of what a tool does."""
    more_loader_bytes: int = 0
    """How much longer its loader and its menu's heading are than the layer's own."""
    loader: str = ""
    misses_from: str = ""
    misses_to: str = ""
    miss_share: float = 0.0
    """Of the inline loads in those versions, how many lose the cached history."""

    def kept_in(self, version: str) -> tuple[str, ...]:
        return tuple(tool for tool, since in self.keeps.items() if version_numbers(since) <= version_numbers(version))

    def miss_share_in(self, version: str) -> float:
        low, own, high = map(version_numbers, (self.misses_from, version, self.misses_to))
        return self.miss_share if low <= own <= high else 0.0


class Agent(Struct, forbid_unknown_fields=True):
    name: str = ""
    actions: dict[str, list[str]] = {}
    """The tools that do each `Action`, both in lower case."""
    core_tools: list[str] = []
    """Tools that the agent cannot work without, although their name says nothing of what they do."""
    usual_cache: UsualCache = UsualCache()
    releases: Releases = Releases()
    mcp_tool: str = r"(?:mcp__)?(.+?)__|mcp_([^_]+)_|mcp$"
    """How the name of an MCP server's tool starts. The server is in a group, unless the name hides it."""
    promotions: dict[str, list[str]] = {}
    """The tools that are attached without a load once a trigger is seen: a tool's name, or `background`."""
    deferral: Deferral = Deferral()
    renamed_tools: dict[str, str] = {}
    """A tool's present name, by an older one."""
    other_opening_bytes: int | None = None
    """What the unseen part of an opening usually holds besides the captured tools."""
    captures: list[Capture] = []
    """Oldest first."""

    def captured_tools(self, version: str) -> dict[str, tuple[int, int]]:
        """From the latest capture that is no newer than this version, or else the oldest."""
        known = [each for each in self.captures if version_numbers(each.version) <= version_numbers(version)]
        return next((each.tools for each in known[-1:] or self.captures), {})


@cache
def agents() -> tuple[Agent, ...]:
    modules = (Path(spec.origin) for module in MODULES if (spec := find_spec(module)) and spec.origin)
    paths = (path.with_name("agent.toml") if path.stem == "__init__" else path.with_suffix(".toml") for path in modules)
    return tuple(read_toml(path, Agent) for path in paths if path.exists())


def agent_named(name: str) -> Agent:
    return next((agent for agent in agents() if agent.name == name), Agent())


def by_release(trace: Trace, value: Callable[[Agent, str], float]) -> Array:
    """For each request, a value for its agent and version."""
    releases = trace.threads[["agent", "version"]].tolist()
    values = {each: value(agent_named(trace.name(each[0])), trace.name(each[1])) for each in set(releases)}
    found: Array = np.array([values[each] for each in releases], float)[trace.requests["thread"]]
    return found


@lru_cache(maxsize=4096)
def action_of(tool: str) -> Action:
    """Any agent's name for a tool counts in any log, since many formats carry whichever agent ran."""
    name = tool.lower()
    actions = (action for agent in agents() for action, tools in agent.actions.items() if name in tools)
    return Action[next(actions, "other").upper()]


def server_of(agent: str, tool: str) -> str | None:
    """None unless it is an MCP tool."""
    found = action_of(tool) is Action.OTHER and re.match(agent_named(agent).mcp_tool, tool)
    return next(filter(None, found.groups()), "unknown") if found else None


def is_from(version: str, first: str) -> bool:
    return bool(first) and version_numbers(version) >= version_numbers(first)


def version_numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", version)[:3]))
