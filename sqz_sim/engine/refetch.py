"""Charges for what the agent needed again: a result comes back when layers have removed every copy of a need."""

import heapq
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

import numpy as np

from sqz_sim.layers.prompt import Prompt
from sqz_sim.trace import Kind, Mask, Trace


class _Need(NamedTuple):
    carried_by: int
    """The request after the one whose reply made the call."""
    call: int
    number: int
    copies: list[tuple[int, int, int]]
    """The block, start and end of each place that holds its text, newest first."""


Needs = dict[int, list[_Need]]
"""By the block of their newest copy, since none can go unmet before that has lost something."""


def needs_at_risk(trace: Trace, removable: Mask) -> Needs:
    """Those whose every copy is in one of these blocks."""
    needs = trace.needs
    found: Needs = defaultdict(list)
    starts = (np.diff(needs["call"], prepend=-1) != 0) | (np.diff(needs["need"], prepend=-1) != 0)
    number = starts.cumsum()
    has_safe_copy = np.bincount(number, ~removable[needs["block"]]) > 0
    at_risk = needs[~has_safe_copy[number]]
    calls = trace.blocks.select("first", "kind")[at_risk["call"]]
    carried_by = calls["first"] + (calls["kind"] != Kind.TOOL_CALL)
    rows = at_risk.select("call", "need", "block", "start_byte", "end_byte", carried_by=carried_by).tolist()
    for (call, need, request), of_need in groupby(rows, lambda row: (row[0], row[1], row[5])):
        copies = [row[2:5] for row in of_need][::-1]
        found[copies[0][0]].append(_Need(request, call, need, copies))
    return found


class Refetcher:
    def __init__(self, prompt: Prompt, needs: Needs) -> None:
        self._prompt, self._needs = prompt, needs
        self._watched: set[int] = set()
        self._due: list[_Need] = []

    def meet(self, request: int) -> int:
        """Meets the needs of the calls that this request carries. Returns the next request that may have any."""
        prompt, due = self._prompt, self._due
        for block in prompt.losses:
            if block in self._needs and block not in self._watched:
                self._watched.add(block)
                for need in self._needs[block]:
                    if need.carried_by > prompt.request:
                        heapq.heappush(due, need)
        prompt.losses.clear()
        while due and due[0].carried_by <= request:
            carried_by, call, _, copies = heapq.heappop(due)
            prompt.request = carried_by - 1
            if not any(prompt.shows(*copy) for copy in copies):
                prompt.fetch_again(newest := copies[0][0])
                prompt.refetches.append((prompt.request, newest, call))
        return due[0].carried_by if due else prompt.end
