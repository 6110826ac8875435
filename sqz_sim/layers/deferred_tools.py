"""Tools outside the core cost one menu line until they are used or promoted, and then stay. Skills likewise."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from sqz_sim.core.settings import Count, Share
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.blocks import lots
from sqz_sim.layers.context import Context
from sqz_sim.layers.plausible import Plausible
from sqz_sim.layers.tool_catalogue import Offered, read_tools_file
from sqz_sim.layers.tool_menus import SKILL, Menus, ToolOpening, is_core, tool_key
from sqz_sim.readers.agents import agent_named, by_release
from sqz_sim.trace import Action, Array, Kind, Mask, ThreadKind, Trace, digest

_Calls = dict[tuple[int, int, int], int]
"""The first block of each tool, action and skill."""
_Times = Annotated[float, Meta(ge=0, le=100)]


class _Load(NamedTuple):
    request: int
    block: int
    """The call that needed it."""
    asked: bool


@dataclass(eq=False)
class DeferredTools(Layer):
    name = "deferred-tools"
    summary = "Load tool definitions only when they are needed"
    confined_to = "opening"
    in_all = lossless = True

    load: Literal["inline", "tool-list"] = "inline"
    core: tuple[str, ...] = ()
    """Tools that stay loaded, besides the agent's own choice and those that read, search, edit, write or run."""
    loader_bytes: Count = 474
    """The definition of the tool that loads the others, and the menu's heading."""
    tools_file: str | None = None
    skills: bool = True
    """The skills of that file are deferred too."""
    loads_a_first_use: _Times = 1.0
    """Extra requests for each step that first uses a deferred tool. Real logs have 48 for 54."""
    tools_a_load: _Times = 1.67
    """The definitions that a load brings, needed or not."""
    load_tokens: Count = 100
    """What a load's own call leaves in the history."""
    miss_share: Share = 0.0
    """Inline loads that lose the cached history all the same. Versions known to lose more have their own share."""
    usual_opening_times: _Times = 1.0
    """Scales the agent's usual opening, beyond which an opening is taken to hold unknown definitions."""

    def __post_init__(self) -> None:
        given = read_tools_file(Path(self.tools_file)) if self.tools_file else ()
        self._has_skills = self.skills and any(entry.is_skill for entry in given)
        # A skill that stays whole still takes its room in the opening.
        given = tuple(
            each._replace(menu_size=each.size) if each.is_skill and not self.skills else each for each in given
        )
        self._menus = Menus(self.core, self.loader_bytes, given, self.usual_opening_times)

    def without_parts(self) -> dict[str, Layer]:
        return {"skills": replace(self, skills=False)} if self._has_skills else {}

    def plausible(self) -> dict[str, Plausible]:
        return {
            "loads_a_first_use": Plausible(0.5, 1.5, "the extra requests for each first use of a deferred tool"),
            "tools_a_load": Plausible(1.0, 2.3, "the definitions that each load of a tool brings"),
            "miss_share": Plausible(0.0, 0.21, "the share of tool loads that lose the cached history"),
            "usual_opening_times": Plausible(0.45, 2.2, "the opening without unknown tools, in times the usual one"),
        }

    def assumptions(self, trace: Trace) -> list[str]:
        openings = [each for some in self._openings(trace).values() for each in some]
        source = "the tools file" if self._menus.given else "captures of the same agent, and from the opening's size"
        sentences = {
            f"Logs without tool definitions use sizes from {source}.": any(each.assumed for each in openings),
            f"A tool's first use takes {self.loads_a_first_use:g} extra request, which loads {self.tools_a_load:g} "
            "tools on average.": openings,
            "Skills are left as they are, and get a figure only where the tools file lists them.": (
                openings and self.skills and not self._has_skills
            ),
        }
        return [sentence for sentence, applies in sentences.items() if applies]

    def lacks(self, trace: Trace) -> dict[str, Mask]:
        threads = trace.threads
        known = threads["defers_tools"].copy()
        known[list(self._openings(trace))] = True
        # A side call has no tools, which is known wherever those of its log are.
        known |= (threads["kind"] == ThreadKind.SIDE_CALL) & np.isin(threads["path"], threads["path"][known])
        return {"no tool definitions are known (give them with --tools)": ~known}

    def unavailable(self, models: Models) -> Mask:
        return ~(models.may_rewrite | self._inline(models))

    def _inline(self, models: Models) -> Mask:
        return models.inline_tools & (self.load == "inline")

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        inline = self._inline(models) & (lots(trace) >= np.maximum(self.miss_share, trace.derived(_known_miss_shares)))
        ruled_out = set(trace.requests["thread"][self.unavailable(models)].tolist())
        for thread, openings in self._openings(trace).items():
            if thread not in ruled_out:
                yield from self._of_thread(trace, thread, openings, inline)

    def _openings(self, trace: Trace) -> dict[int, list[ToolOpening]]:
        return trace.derived(_openings, self._menus)

    def _of_thread(self, trace: Trace, thread: int, openings: list[ToolOpening], inline: Mask) -> Iterator[Proposal]:
        loads, start = trace.derived(_loads, thread, self._menus.given), int(trace.thread_starts[thread])
        in_history: set[str] = set()
        first_uses = 0
        for first, end, menu, tokens_a_byte, _ in (opening for opening in openings if opening.menu.deferred):
            span = (0, max(1, round(menu.whole_bytes * tokens_a_byte)))
            saved, message = (round(size * tokens_a_byte) for size in (menu.saved_bytes, menu.message_bytes))
            yield Proposal(first, Context.resize_opening, (-saved - message, span, end))
            if message:
                whole = int(trace.requests["opening_tokens"][first])
                yield Proposal(first, Context.resize_opening, (message, (max(0, whole - message), whole), end))
            if not loads:
                continue
            due = {name: load for name, load in loads.items() if name in menu.deferred and load.request < end}
            asked: dict[int, list[_Load]] = defaultdict(list)
            for name, load in due.items():
                if name in in_history:
                    continue
                request, tokens = max(load.request, first), round(menu.deferred[name] * tokens_a_byte)
                if inline[request] or name.startswith(SKILL):
                    in_history.add(name)
                    yield Proposal(request, _append, (load.block, tokens))
                else:
                    rewrites = load.request >= first and request > start
                    yield Proposal(request, Context.resize_opening, (tokens, span, end, rewrites))
                if load.asked and load.request >= first:
                    asked[request].append(load)
            for request, together in sorted(asked.items()):
                first_uses += 1
                requests = self._requests_for(first_uses) - self._requests_for(first_uses - 1)
                spare_bytes = max(0.0, self.tools_a_load - len(together)) * menu.usual_bytes
                tokens = requests * self.load_tokens + round(spare_bytes * tokens_a_byte)
                yield Proposal(request, _append, (together[0].block, tokens))
                yield from [Proposal(request, Context.extra_request)] * requests

    def _requests_for(self, first_uses: int) -> int:
        return math.ceil(first_uses * self.loads_a_first_use)


def _openings(trace: Trace, menus: Menus) -> dict[int, list[ToolOpening]]:
    called = {thread: [trace.name(tool) for tool, _, _ in some] for thread, some in trace.derived(_first_calls).items()}
    return menus.openings(
        trace, {thread: [name for name in names if not is_core(name)] for thread, names in called.items()}
    )


def _known_miss_shares(trace: Trace) -> Array:
    return by_release(trace, lambda agent, version: agent.deferral.miss_share_in(version))


def _loads(trace: Trace, thread: int, given: tuple[Offered, ...]) -> dict[str, _Load]:
    triggers = agent_named(trace.name(trace.threads["agent"][thread])).promotions
    skills = {digest(entry.name): SKILL + entry.name for entry in given if entry.is_skill}
    start = int(trace.thread_starts[thread])
    loads: dict[str, _Load] = {}
    for (tool, action, skill), block in trace.derived(_first_calls).get(thread, {}).items():
        name, carried_by = trace.name(tool), int(trace.blocks["first"][block])
        # The reply that made the call came one request before the first that carries it.
        needed = [(tool_key(name), _Load(max(start, carried_by - 1), block, carried_by > start))]
        attached = [*triggers.get("background" if action == Action.BACKGROUND else name, ())]
        attached += [skills[skill]] if action == Action.SKILL and skill in skills else []
        needed += [(other, _Load(carried_by, block, False)) for other in attached]
        for other, load in needed:
            if other not in loads or load.request < loads[other].request:
                loads[other] = load
    return loads


def _first_calls(trace: Trace) -> dict[int, _Calls]:
    """By thread, the calls of tools outside the core, and those that start a background job."""
    blocks = trace.blocks
    rows = np.flatnonzero(blocks["kind"] == Kind.TOOL_CALL)
    tools, tool_of = np.unique(blocks["tool"][rows], return_inverse=True)
    core = np.array([is_core(trace.name(tool)) for tool in tools.tolist()], bool)
    rows = rows[~core[tool_of] | (blocks["action"][rows] == Action.BACKGROUND)]
    calls: dict[int, _Calls] = defaultdict(dict)
    for block, row in zip(rows.tolist(), blocks[["thread", "tool", "action", "file"]][rows].tolist(), strict=True):
        calls[row[0]].setdefault(row[1:], block)
    return calls


def _append(context: Context, call: int, tokens: int) -> None:
    block = call
    while block > 0 and context.blocks.first[block] > context.request:
        block -= 1
    context.insert_after(block, tokens)
