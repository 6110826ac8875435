"""Which tool definitions each opening holds, and what a menu in their place would save.

A log may show the definitions, only the tools' names, or nothing but the calls. Sizes that it does not show come from
the user's file or from captures of the agent, and the rest from how far the opening exceeds the agent's usual one.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from sqz_sim.layers.text_sizes import ratios_at
from sqz_sim.layers.tool_catalogue import Offered, captured, ever_captured
from sqz_sim.readers.agents import action_of, agent_named, agents
from sqz_sim.trace import Action, Kind, ThreadKind, Trace

SKILL = "skill: "
_CORE = (Action.READ, Action.SEARCH, Action.RETRIEVE, Action.EDIT, Action.WRITE, Action.SHELL)
# Assumed definitions take at most this share of a usual opening, which holds the system prompt too.
MAX_SHARE_OF_OPENING = 0.8
# The 10th, 50th and 90th percentiles of the captured definitions, and the median menu line.
_SMALL_BYTES, _USUAL_BYTES, _LARGE_BYTES, _MENU_BYTES = 620, 1610, 5120, 135


class Menu(NamedTuple):
    whole_bytes: int
    saved_bytes: int
    deferred: dict[str, int]
    usual_bytes: float
    """The mean deferred tool's."""
    message_bytes: int
    """What of the menu is sent as a message, behind the part of the opening that sessions share."""


class ToolOpening(NamedTuple):
    first: int
    end: int
    menu: Menu
    tokens_a_byte: float
    assumed: bool


class _Style(NamedTuple):
    core: tuple[str, ...]
    loader_bytes: int
    names_only: bool = False


@dataclass(frozen=True)
class Menus:
    core: tuple[str, ...]
    loader_bytes: int
    given: tuple[Offered, ...]
    usual_opening_times: float

    def openings(self, trace: Trace, called: Mapping[int, Iterable[str]]) -> dict[int, list[ToolOpening]]:
        """By thread, for those that do not defer already. `called` has the tools that each used."""
        shown: dict[int, list[Offered]] = defaultdict(list)
        named: dict[int, list[str]] = defaultdict(list)
        for thread, block, tool, size, menu_size in trace.tools.tolist():
            if size:
                shown[block].append(Offered(trace.name(tool), size, menu_size))
            else:
                named[thread].append(trace.name(tool))
        shows_some = set(trace.tools["thread"][trace.tools["bytes"] > 0].tolist())
        threads, blocks = trace.threads[["agent", "version", "kind"]].tolist(), trace.blocks
        rows = np.flatnonzero((blocks["kind"] <= Kind.UNSEEN_OPENING) & (blocks["first"] < blocks["end"]))
        rows = rows[~trace.threads["defers_tools"][blocks["thread"][rows]]]
        openings: dict[int, list[ToolOpening]] = defaultdict(list)
        fields = blocks[["thread", "first", "end", "bytes", "tokens"]][rows].tolist()
        for block, (thread, first, end, size, tokens) in zip(rows.tolist(), fields, strict=True):
            agent, version, kind = threads[thread]
            name, version = trace.name(agent), trace.name(version)
            style = _Style(self.core, self.loader_bytes)
            style = style if self.given else _agents_own(style, name, version)
            if block in shown:
                menu = _menu(tuple(shown[block]), style)
                openings[thread].append(ToolOpening(first, end, menu, tokens / size, assumed=False))
            elif thread not in shows_some and kind != ThreadKind.SIDE_CALL:
                ratio = ratios_at(trace, first).definition
                known = _known(name, version, tuple(named[thread]), kind, self.given)
                found = self._assumed(name, style, known, named[thread], called.get(thread, ()), tokens * ratio)
                if found:
                    openings[thread].append(ToolOpening(first, end, found[0], found[1] / ratio, assumed=True))
        return openings

    def _assumed(
        self,
        agent: str,
        style: _Style,
        known: tuple[Offered, ...],
        named: list[str],
        called: Iterable[str],
        opening_bytes: float,
    ) -> tuple[Menu, float] | None:
        """The menu, and the share of its sizes that the opening has room for."""
        others = dict.fromkeys([*(() if self.given else named), *called])
        keys = {tool_key(entry.name) for entry in known}
        missing = [name for name in others if tool_key(name) not in keys]
        if not (known or named or any(map(_is_mcp, missing))):
            return None
        captures = ever_captured(agent, "")
        entries = [*known, *(captures[name] for name in missing if name in captures)]
        unknown = [name for name in missing if name not in captures]
        usual = agent_named(agent).other_opening_bytes
        room = 0.0 if usual is None or self.given else opening_bytes - usual * self.usual_opening_times
        if unknown:
            entries += _sized(unknown, room - sum(entry.size for entry in entries), all_named=bool(named))
        menu = _menu(tuple(entries), style)
        return menu, min(1.0, max(room, opening_bytes * MAX_SHARE_OF_OPENING) / menu.whole_bytes)


@cache
def is_core(tool: str) -> bool:
    return action_of(tool) in _CORE or any(tool in agent.core_tools for agent in agents())


@cache
def tool_key(tool: str) -> str:
    """An agent may list a tool under an older name than it calls."""
    return next((agent.renamed_tools[tool] for agent in agents() if tool in agent.renamed_tools), tool)


@lru_cache(maxsize=1024)
def _agents_own(style: _Style, agent: str, version: str) -> _Style:
    own = agent_named(agent).deferral
    return _Style(style.core + own.kept_in(version), style.loader_bytes + own.more_loader_bytes, own.names_only)


def _is_mcp(tool: str) -> bool:
    return "mcp" in tool.lower() or "__" in tool


def _sized(unknown: list[str], excess_bytes: float, all_named: bool) -> list[Offered]:
    """With a tool list, the excess is shared among it. With none, a server that was called has other tools too."""
    if all_named:
        size = int(np.clip(excess_bytes / len(unknown), _SMALL_BYTES, _LARGE_BYTES))
        return [Offered(name, size, _MENU_BYTES) for name in unknown]
    unused = (f"unused {number}" for number in range(len(unknown), int(excess_bytes / _USUAL_BYTES)))
    return [Offered(name, _USUAL_BYTES, _MENU_BYTES) for name in (*unknown, *unused)]


@lru_cache(maxsize=1024)
def _known(
    agent: str, version: str, named: tuple[str, ...], kind: int, given: tuple[Offered, ...]
) -> tuple[Offered, ...]:
    if named and not given:
        captures = ever_captured(agent, version)
        return tuple(captures[name] for name in dict.fromkeys(named) if name in captures)
    entries = given or captured(agent, version)
    return tuple(each for each in entries if kind != ThreadKind.SUBAGENT or action_of(each.name) is not Action.DELEGATE)


@lru_cache(maxsize=256)
def _menu(entries: tuple[Offered, ...], style: _Style) -> Menu:
    kept = set(map(tool_key, style.core))
    if style.names_only:
        entries = tuple(entry._replace(menu_size=len(entry.name) + 1) for entry in entries)
    deferred = [
        entry
        for entry in entries
        if entry.size > entry.menu_size
        and (entry.is_skill or not (is_core(entry.name) or tool_key(entry.name) in kept))
    ]
    saved = sum(entry.size - entry.menu_size for entry in deferred) - style.loader_bytes
    sizes = {SKILL + entry.name if entry.is_skill else tool_key(entry.name): entry.size for entry in deferred}
    tools = [entry.size for entry in deferred if not entry.is_skill]
    message = sum(entry.menu_size for entry in deferred) * style.names_only
    return Menu(sum(entry.size for entry in entries), saved, sizes, sum(tools) / max(1, len(tools)), message)
