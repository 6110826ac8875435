"""Tools outside the core cost one menu line until they are used or promoted, and then stay. Skills likewise."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from sqz_sim.core.settings import Count
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.context import Context
from sqz_sim.layers.text_sizes import ratios_at
from sqz_sim.layers.tool_catalogue import Entry, captured, read_tools_file
from sqz_sim.readers.agents import action_of, agent_named, agents
from sqz_sim.trace import Action, Kind, Mask, ThreadKind, Trace, digest

_CORE = (Action.READ, Action.SEARCH, Action.RETRIEVE, Action.EDIT, Action.WRITE, Action.SHELL)
# Assumed definitions take at most this share of an unseen opening, which holds the system prompt too.
MAX_SHARE_OF_OPENING = 0.8
_SKILL = "skill: "


class _Menu(NamedTuple):
    whole_bytes: int
    saved_bytes: int
    deferred: dict[str, int]


class _Opening(NamedTuple):
    first: int
    end: int
    menu: _Menu
    tokens_a_byte: float


class _Load(NamedTuple):
    request: int
    block: int
    """The call that needed it."""
    asked: bool


@dataclass(eq=False)
class DeferredTools(Layer):
    name = "deferred-tools"
    summary = "Load tool definitions only when they are needed"
    in_all = lossless = True

    load: Literal["inline", "tool-list"] = "inline"
    core: tuple[str, ...] = ()
    """Tools that stay loaded, besides those that read, search, edit, write or run a shell."""
    loader_bytes: Count = 474
    """The definition of the tool that loads the others, and the menu's heading."""
    tools_file: str | None = None

    def __post_init__(self) -> None:
        self._given = read_tools_file(Path(self.tools_file)) if self.tools_file else ()

    def assumptions(self, trace: Trace) -> list[str]:
        if not any(self._assumed(trace)):
            return []
        source = "the tools file" if self._given else "captures of the same agent"
        return [f"Logs without tool definitions use sizes from {source}."]

    def unavailable(self, models: Models) -> Mask:
        return ~(models.may_rewrite | self._inline(models))

    def _inline(self, models: Models) -> Mask:
        return models.inline_tools & (self.load == "inline")

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        inline, unavailable = self._inline(models), self.unavailable(models)
        calls = self._first_calls(trace)
        for thread, openings in self._openings(trace).items():
            start, end = trace.thread_starts[thread : thread + 2].tolist()
            if unavailable[start:end].any():
                continue
            loads = self._loads(trace, thread, calls[thread])
            in_history: set[str] = set()
            for opening in openings:
                menu = opening.menu
                if not menu.deferred:
                    continue
                span = (0, max(1, round(menu.whole_bytes * opening.tokens_a_byte)))
                saved = round(menu.saved_bytes * opening.tokens_a_byte)
                yield Proposal(opening.first, Context.resize_opening, (-saved, span, opening.end))
                for name, load in loads.items():
                    if name not in menu.deferred or name in in_history or load.request >= opening.end:
                        continue
                    request = max(load.request, opening.first)
                    tokens = round(menu.deferred[name] * opening.tokens_a_byte)
                    if inline[request] or name.startswith(_SKILL):
                        in_history.add(name)
                        yield Proposal(request, _append_definition, (load.block, tokens))
                    else:
                        rewrites = load.request >= opening.first and request > start
                        yield Proposal(request, Context.resize_opening, (tokens, span, opening.end, rewrites))
                    if load.asked and load.request >= opening.first:
                        yield Proposal(request, _ask_once)

    def _assumed(self, trace: Trace) -> list[_Menu | None]:
        """For each thread whose log shows no definitions, and which does not defer them already."""

        @cache
        def menu(agent: int, version: int, kind: int, defers_tools: bool) -> _Menu | None:
            if defers_tools or kind == ThreadKind.SIDE_CALL:
                return None
            entries = self._given or captured(trace.name(agent), trace.name(version))
            if kind == ThreadKind.SUBAGENT:
                entries = tuple(entry for entry in entries if action_of(entry.name) is not Action.DELEGATE)
            return _menu(entries, self.core, self.loader_bytes) if entries else None

        has_own = set(trace.tools["thread"][trace.tools["bytes"] > 0].tolist())
        rows = trace.threads[["agent", "version", "kind", "defers_tools"]].tolist()
        return [None if thread in has_own else menu(*row) for thread, row in enumerate(rows)]

    def _openings(self, trace: Trace) -> dict[int, list[_Opening]]:
        listed: dict[int, list[Entry]] = defaultdict(list)
        for _, block, tool, size, menu_size in trace.tools[trace.tools["bytes"] > 0].tolist():
            listed[block].append(Entry(trace.name(tool), size, menu_size))
        assumed, blocks = self._assumed(trace), trace.blocks
        rows = np.flatnonzero(blocks["kind"] <= Kind.UNSEEN_OPENING)
        rows = rows[~trace.threads["defers_tools"][blocks["thread"][rows]]]
        openings: dict[int, list[_Opening]] = defaultdict(list)
        fields = blocks[["thread", "first", "end", "bytes", "tokens"]][rows].tolist()
        for block, (thread, first, end, size, tokens) in zip(rows.tolist(), fields, strict=True):
            if first == end:
                continue
            if block in listed:
                openings[thread].append(
                    _Opening(first, end, _menu(tuple(listed[block]), self.core, self.loader_bytes), tokens / size)
                )
            elif menu := assumed[thread]:
                most = tokens * MAX_SHARE_OF_OPENING / menu.whole_bytes
                openings[thread].append(_Opening(first, end, menu, min(most, 1 / ratios_at(trace, first).definition)))
        return openings

    def _first_calls(self, trace: Trace) -> dict[int, dict[tuple[int, int, int], int]]:
        """By thread, the first block that calls each tool outside the core, keyed by tool, action and skill."""
        blocks = trace.blocks
        rows = np.flatnonzero(blocks["kind"] == Kind.TOOL_CALL)
        tools, tool_of = np.unique(blocks["tool"][rows], return_inverse=True)
        is_core = np.array([_is_core(trace.name(tool)) for tool in tools.tolist()], bool)
        rows = rows[~is_core[tool_of] | (blocks["action"][rows] == Action.BACKGROUND)]
        calls: dict[int, dict[tuple[int, int, int], int]] = defaultdict(dict)
        for block, row in zip(rows.tolist(), blocks[["thread", "tool", "action", "file"]][rows].tolist(), strict=True):
            calls[row[0]].setdefault(row[1:], block)
        return calls

    def _loads(self, trace: Trace, thread: int, calls: dict[tuple[int, int, int], int]) -> dict[str, _Load]:
        triggers = agent_named(trace.name(trace.threads["agent"][thread])).promotions
        skills = {digest(entry.name): _SKILL + entry.name for entry in self._given if entry.is_skill}
        start = int(trace.thread_starts[thread])
        loads: dict[str, _Load] = {}
        for (tool, action, skill), block in calls.items():
            name, carried_by = trace.name(tool), int(trace.blocks["first"][block])
            # The reply that made the call came one request before the first that carries it.
            needed = [(name, _Load(max(start, carried_by - 1), block, carried_by > start))]
            attached = [*triggers.get("background" if action == Action.BACKGROUND else name, ())]
            attached += [skills[skill]] if action == Action.SKILL and skill in skills else []
            needed += [(other, _Load(carried_by, block, False)) for other in attached]
            for other, load in needed:
                if other not in loads or load.request < loads[other].request:
                    loads[other] = load
        return loads


def _is_core(tool: str) -> bool:
    return action_of(tool) in _CORE or any(tool in agent.core_tools for agent in agents())


@lru_cache(maxsize=256)
def _menu(entries: tuple[Entry, ...], core: tuple[str, ...], loader_bytes: int) -> _Menu:
    deferred = [
        entry
        for entry in entries
        if entry.size > entry.menu_size and (entry.is_skill or (not _is_core(entry.name) and entry.name not in core))
    ]
    saved = sum(entry.size - entry.menu_size for entry in deferred) - loader_bytes
    sizes = {_SKILL * entry.is_skill + entry.name: entry.size for entry in deferred}
    return _Menu(sum(entry.size for entry in entries), saved, sizes)


def _append_definition(context: Context, call: int, tokens: int) -> None:
    block = call
    while block > 0 and context.blocks.first[block] > context.request:
        block -= 1
    context.insert_after(block, tokens)


def _ask_once(context: Context) -> None:
    """One request can load several tools."""
    if context.notes.get(DeferredTools.name) != context.request:
        context.notes[DeferredTools.name] = context.request
        context.extra_request()
