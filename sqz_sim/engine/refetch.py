"""Charges for what the agent needed again: a result comes back when layers have removed every copy of a need."""

from collections import defaultdict
from itertools import groupby

import numpy as np

from sqz_sim.layers.prompt import Prompt
from sqz_sim.layers.proposals import ByThread
from sqz_sim.trace import Kind, Mask, Trace

_Copies = list[tuple[int, int, int]]
"""The block, start and end of each place that holds a need's text, newest first."""


def need_checks(trace: Trace, removable: Mask) -> ByThread:
    """A check of each call's needs, for when the request that made the call is final. Some can never go unmet."""
    needs = trace.needs
    checks: ByThread = defaultdict(list)
    starts = (np.diff(needs["call"], prepend=-1) != 0) | (np.diff(needs["need"], prepend=-1) != 0)
    number = starts.cumsum()
    has_safe_copy = np.bincount(number, ~removable[needs["block"]]) > 0
    at_risk = needs[~has_safe_copy[number]]
    calls = trace.blocks.select("first", "kind")[at_risk["call"]]
    columns = (at_risk["thread"], calls["first"] + (calls["kind"] != Kind.TOOL_CALL), at_risk["call"], at_risk["need"])
    copies = zip(*(at_risk[name].tolist() for name in ("block", "start_byte", "end_byte")), strict=True)
    rows = zip(*(column.tolist() for column in columns), copies, strict=True)
    for (thread, carried_by), of_step in groupby(rows, lambda row: row[:2]):
        step = [(call, [row[4] for row in need][::-1]) for (call, _), need in groupby(of_step, lambda row: row[2:4])]
        checks[thread].append((carried_by, _meet, (step,), None))
    return checks


def _meet(prompt: Prompt, needs: list[tuple[int, _Copies]]) -> None:
    """Called as the request that carries the calls begins, so it goes back to the one whose reply made them."""
    prompt.request -= 1
    for call, copies in needs:
        for copy in copies:
            if prompt.shows(*copy):
                break
        else:
            prompt.fetch_again(newest := copies[0][0])
            prompt.refetches.append((prompt.request, newest, call))
