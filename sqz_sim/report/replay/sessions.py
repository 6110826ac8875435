"""The data from which `assets/sessions.js` draws projects, sessions, threads and their misses."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from sqz_sim.engine.result import Detail, Result, Table, ThreadMisses
from sqz_sim.report.blocks import Block, Data, Drawn, Note, Section
from sqz_sim.report.figures import timeline_layout
from sqz_sim.report.numbers import count, dollars, local_time
from sqz_sim.report.replay.causes import MEANINGS
from sqz_sim.report.text import label

MAX_BYTES = 2_300_000
"""What is left of 8 MB beside plotly and the page's text."""
# Dollars are sent as whole numbers of these, which are shorter to write and finer than any figure shown.
_UNITS_A_DOLLAR = 100_000
_INTRO = (
    "A session is one run of the agent. A thread is one conversation in it: the main one, or that of a subagent, which "
    "is a helper that the agent started. Choose a row to open it below."
)


def session_blocks(result: Result, detail: Detail, tables: Sequence[Table]) -> list[Block]:
    """With as many of the dearest sessions as fit."""
    costs: dict[str, float] = defaultdict(float)
    for thread in result.threads:
        costs[thread.session] += thread.recorded_usd or 0
    ranked = sorted(costs, key=lambda session: -costs[session])
    kept = len(ranked)
    while len(data := _data(result, detail, tables, set(ranked[:kept]))) > MAX_BYTES and kept:
        kept = int(0.95 * kept * MAX_BYTES / len(data))
    blocks: list[Block] = [_INTRO, *[Drawn("sessions")] * bool(kept)]
    if rest := [costs[session] for session in ranked[kept:]]:
        which = f"the {count(len(rest), 'cheapest session')}: each cost {dollars(rest[0])} or less in the logs"
        how = "The JSON has them, and `--session ID` gives any its own page."
        blocks.insert(
            1, Note(f"To keep this file small, this part leaves out {which}, {dollars(sum(rest))} in all. {how}")
        )
    return [*[Data(data)] * bool(kept), Section("Projects and sessions", blocks, link="Sessions")]


def _data(result: Result, detail: Detail, tables: Sequence[Table], sessions: set[str]) -> bytes:
    is_kept = np.array([thread.session in sessions for thread in result.threads])
    threads, places = [thread for thread in result.threads if thread.session in sessions], is_kept.cumsum() - 1
    numbers = {thread.id: number for number, thread in enumerate(threads)}
    names: dict[str, int] = {}

    def rows(columns: Any) -> dict[str, list[Any]]:
        """Those of the kept threads, with each word as its place in `names`."""
        wanted, found = is_kept[columns.thread], {}
        for key, values in msgspec.structs.asdict(columns).items():
            if isinstance(values, list):
                if values and isinstance(values[0], str):
                    values = [names.setdefault(value, len(names)) for value in values]
                found[key] = _whole(places[values] if key == "thread" else values, wanted, is_usd=key == "usd")
        return found

    def growth(values: list[int]) -> list[int]:
        """Each value less the one before."""
        of_kept = np.repeat(is_kept, [thread.requests for thread in result.threads])
        return list(np.diff(np.array(values, np.int64)[of_kept], prepend=0).tolist())

    def replayed(mode: str, table: Table) -> list[list[Any]]:
        stacks = [[], result.layers][: 2 if result.layers else 1]
        return [_whole(detail.usd(mode, stack, table.name), is_kept, is_usd=True) for stack in stacks]

    misses: dict[tuple[str, str], ThreadMisses] = {(each.prices, each.cache): each for each in detail.misses}
    document = {
        "threads": {
            **{key: [label(getattr(thread, key), 120) for thread in threads] for key in ("session", "project")},
            **{key: [getattr(thread, key) for thread in threads] for key in ("id", "kind", "requests")},
            "start": [local_time(thread.start) for thread in threads],
            "tokens": [thread.prompt_tokens for thread in threads],
            "usd": _whole([thread.recorded_usd for thread in result.threads], is_kept, is_usd=True),
        },
        "request_growth": growth(detail.requests),
        "prompt_growth": growth(detail.prompt_tokens),
        "context": rows(detail.context),
        "replayed": [[replayed(mode, table) for mode in result.modes] for table in tables],
        "logged_misses": rows(misses["recorded", "recorded"]),
        "misses": [
            [rows(misses[table.name, mode]) for mode in result.modes]
            for table in tables
            if (table.name, result.mode) in misses
        ],
        "switches": [
            [result.modes.index(each.cache), numbers[each.thread], each.request, each.window, label(each.reason, 200)]
            for each in result.switches
            if each.thread in numbers and each.cache in result.modes
        ],
        "names": list(map(label, names)),
        "meanings": [MEANINGS.get(name, "") for name in names],
        "modes": list(map(label, result.modes)),
        "tables": [label(table.name) for table in tables],
        "units_a_dollar": _UNITS_A_DOLLAR,
        "layout": timeline_layout(),
    }
    return msgspec.json.encode(document)


def _whole(values: Any, wanted: NDArray[np.bool_], *, is_usd: bool) -> list[Any]:
    """The wanted values as whole numbers. None stays None."""
    exact = np.array(values, float)[wanted] * (_UNITS_A_DOLLAR if is_usd else 1)
    whole = np.nan_to_num(exact).round().astype(np.int64)
    return list((np.where(np.isnan(exact), np.array(None), whole) if np.isnan(exact).any() else whole).tolist())
