"""The data from which `assets/sessions.js` draws projects, sessions, threads and their misses."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from sqz_sim.engine.result import Detail, PriceTableInfo, Result, ThreadContext, ThreadMisses
from sqz_sim.report.elements import Data, Drawn, Element, Section
from sqz_sim.report.numbers import count, dollars, local_time
from sqz_sim.report.plots import timeline_layout
from sqz_sim.report.replay.causes import MEANINGS, MISS
from sqz_sim.report.text import label

# Dollars are sent as whole numbers of these, which are shorter to write and finer than any figure shown.
_UNITS_A_DOLLAR = 100_000
_INTRO = (
    "A session is one run of the agent. A thread is one conversation in it: the main one, or that of a subagent, which "
    "is a helper that the agent started. Choose a name to open it below. Projects go by a digest, unless the report "
    "was made with `--show-paths`."
)


def session_elements(result: Result, detail: Detail, tables: Sequence[PriceTableInfo]) -> list[Element]:
    section = Section("Projects and sessions", [_INTRO, Drawn("sessions")], link="Sessions")
    return [Data(partial(_data_within, result, detail, tables)), section]


def _data_within(result: Result, detail: Detail, tables: Sequence[PriceTableInfo], room: int) -> bytes:
    """With as many of the dearest sessions as fit in that many bytes."""
    costs: dict[str, float] = defaultdict(float)
    for thread in result.threads:
        costs[thread.session] += thread.recorded_usd or 0
    ranked, kept = sorted(costs, key=lambda session: -costs[session]), len(costs)
    while True:
        document = _Columns(result, detail, set(ranked[:kept])).document(tables)
        data = msgspec.json.encode(document | {"left_out": _left_out([costs[each] for each in ranked[kept:]])})
        if len(data) <= room or not kept:
            return data
        kept = max(0, int(0.9 * kept * room / len(data)))


def _left_out(costs: list[float]) -> str:
    if not costs:
        return ""
    return (
        f"To keep this file small, these tables leave out the cheapest {count(len(costs), 'session')}: each cost "
        f"{dollars(costs[0])} or less in the logs or has no price, and together they cost {dollars(sum(costs))}. "
        "The JSON has them, and --session gives any its own page."
    )


class _Columns:
    """Of the threads in some sessions. A word is sent as its place in `names`, and what rises as its growth."""

    def __init__(self, result: Result, detail: Detail, sessions: set[str]) -> None:
        self._result, self._detail = result, detail
        self._is_kept = np.array([thread.session in sessions for thread in result.threads], bool)
        self._threads = [thread for thread in result.threads if thread.session in sessions]
        self._names: dict[str, int] = defaultdict(lambda: len(self._names))

    def document(self, tables: Sequence[PriceTableInfo]) -> dict[str, Any]:
        result, detail, threads, shown = self._result, self._detail, self._threads, cache(partial(label, longest=120))
        misses = {(each.prices, each.cache): each for each in detail.misses}
        numbers = {thread.id: number for number, thread in enumerate(threads)}
        of_kept = np.repeat(self._is_kept, [thread.requests for thread in result.threads])
        requests = np.array(detail.requests, np.int64)[of_kept]
        jumps = np.flatnonzero(np.diff(requests, prepend=-1) != 1)
        return {
            "threads": {
                **{key: [shown(getattr(thread, key)) for thread in threads] for key in ("session", "project")},
                **{key: [getattr(thread, key) for thread in threads] for key in ("id", "kind", "requests")},
                "start": [local_time(thread.start) for thread in threads],
                "tokens": [thread.prompt_tokens for thread in threads],
                "usd": _whole(_units([thread.recorded_usd for thread in result.threads])[self._is_kept]),
            },
            # A request's number is one more than the last, except at these places.
            "request_numbers": dict(zip(jumps.tolist(), requests[jumps].tolist(), strict=True)),
            "prompt_growth": _growth(np.array(detail.prompt_tokens, np.int64)[of_kept]),
            "context": self._rows(detail.context),
            "replayed": [[self._bills(mode, table.name) for mode in result.modes] for table in tables],
            "logged_misses": self._rows(misses["recorded", "recorded"]),
            "misses": [
                [self._rows(misses[table.name, mode]) for mode in result.modes]
                for table in tables
                if (table.name, result.mode) in misses
            ],
            "switches": [
                [result.modes.index(each.cache), numbers[each.thread], each.request, each.window, shown(each.reason)]
                for each in result.switches
                if each.thread in numbers and each.cache in result.modes
            ],
            "names": list(map(label, self._names)),
            "meanings": [MEANINGS.get(name, "") for name in self._names],
            "modes": list(map(label, result.modes)),
            "tables": [label(table.name) for table in tables],
            "units_a_dollar": _UNITS_A_DOLLAR,
            "layout": timeline_layout(),
            "miss": MISS,
        }

    def _bills(self, mode: str, prices: str) -> list[Any]:
        """Without layers, and what the layers add to that."""
        bare, layered = (_units(self._detail.usd(mode, stack, prices)) for stack in ([], self._result.layers))
        return [_whole(usd[self._is_kept]) for usd in (bare, layered - bare)][: 2 if self._result.layers else 1]

    def _rows(self, rows: ThreadContext | ThreadMisses) -> dict[str, Any]:
        wanted, places = self._is_kept[rows.thread], self._is_kept.cumsum() - 1
        columns: dict[str, ArrayLike] = {"tokens": rows.tokens, "usd": _units(rows.usd)}
        if isinstance(rows, ThreadMisses):
            columns |= {"request": rows.request, "gap_s": rows.gap_s}
        columns["name"] = [self._names[word] for word in (rows.cause if isinstance(rows, ThreadMisses) else rows.kind)]
        found = {key: _whole(np.array(values, float)[wanted]) for key, values in columns.items()}
        return found | {"thread": _growth(places[rows.thread][wanted])}


def _units(usd: Sequence[float | None]) -> NDArray[np.float64]:
    units: NDArray[np.float64] = np.array(usd, float) * _UNITS_A_DOLLAR
    return units.round()


def _growth(values: NDArray[np.int64]) -> Any:
    return np.diff(values, prepend=0).tolist()


def _whole(values: NDArray[np.float64]) -> Any:
    """What is not a number becomes None."""
    is_unknown = np.isnan(values)
    whole = np.where(is_unknown, 0, values).round().astype(np.int64)
    return (np.where(is_unknown, np.array(None), whole) if is_unknown.any() else whole).tolist()
