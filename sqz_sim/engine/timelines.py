"""Threads, their misses and switches, and the timelines of the dearest, as the result shows them."""

from datetime import UTC, datetime
from functools import cache
from typing import Final, Literal

import numpy as np

from sqz_sim.cache.chain import Windows
from sqz_sim.cache.misses import Cause
from sqz_sim.engine.causes import Explained
from sqz_sim.engine.figures import F, prompt_tokens
from sqz_sim.engine.job import RECORDED_BILL, Job, Key
from sqz_sim.engine.provider import Provider
from sqz_sim.engine.result import Miss, Series, Switch, Thread, Timeline
from sqz_sim.pricing.schedule import usd
from sqz_sim.pricing.tables import RECORDED
from sqz_sim.trace import Ints, Mask

MAX_POINTS = 300
MAX_MARKS = 40
_KINDS: Final = ("main", "subagent", "side call")


def iso_time(time_ms: int) -> str | None:
    return datetime.fromtimestamp(time_ms // 1000, UTC).isoformat().replace("+00:00", "Z") if time_ms else None


def thread_id(key: int) -> str:
    """From the key of the thread's first billed request."""
    return f"{key:016x}"[:10]


class Describer:
    def __init__(self, provider: Provider, billed: Mask) -> None:
        self._provider, self._billed = provider, billed
        trace = provider.recording.trace
        self._starts, self._thread = trace.thread_starts, provider.chain.lanes.thread
        self._time_ms = trace.requests["time_ms"]
        numbers = np.arange(len(billed))
        self._first_billed = np.minimum.reduceat(np.where(billed, numbers, len(billed)), self._starts[:-1])
        self._ids = [thread_id(key) for key in trace.requests["key"][self._first_billed].tolist()]

    def _place(self, request: int) -> tuple[str, int]:
        thread = self._thread[request]
        return self._ids[thread], int(request - self._starts[thread]) + 1

    def _gap_s(self, request: int) -> float:
        first = request == self._starts[self._thread[request]]
        return 0.0 if first else max(0, int(self._time_ms[request] - self._time_ms[request - 1])) / 1000

    def threads(self, job: Job, recorded: Ints, costs: dict[Key, Ints]) -> list[Thread]:
        """`recorded` has the figures of the recorded bill, and `costs` each thread's bill by scenario."""
        trace = self._provider.recording.trace
        by_mode = {
            mode: np.stack([costs[Key(RECORDED, mode, stack)] for stack in ((), job.chosen)], axis=1).tolist()
            for mode in job.modes
        }
        # Modes often cost a thread the same, and a large result is mostly these pairs.
        dollars = cache(lambda without, with_layers: (usd(without), usd(with_layers)))
        columns = (
            trace.threads[["session", "kind", "source"]],
            self._time_ms[self._first_billed],
            recorded[F.REQUESTS],
            prompt_tokens(recorded),
            costs[RECORDED_BILL],
            recorded[F.PRICED_REQUESTS],
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [
            Thread(
                id=self._ids[number],
                session=trace.name(session),
                kind=_KINDS[kind],
                source=trace.name(source),
                start=iso_time(start),
                requests=requests,
                prompt_tokens=prompt,
                recorded_usd=usd(cost) if priced else None,
                usd={mode: dollars(*of[number]) for mode, of in by_mode.items()} if priced else {},
            )
            for number, ((session, kind, source), start, requests, prompt, cost, priced) in enumerate(rows)
        ]

    def misses(self, explained: Explained, most: int, start: int = 0, end: int | None = None) -> list[Miss]:
        at, causes, tokens = explained.misses
        low, high = at.searchsorted([start, len(self._billed) if end is None else end])
        chosen = low + np.lexsort((-tokens[low:high], -explained.miss_costs[low:high]))[:most]
        found = []
        for request, cause, missed, cost in zip(
            *(column[chosen].tolist() for column in (at, causes, tokens, explained.miss_costs)), strict=True
        ):
            thread, number = self._place(request)
            found.append(
                Miss(
                    thread=thread,
                    request=number,
                    time=iso_time(int(self._time_ms[request])),
                    cause=Cause(cause).label,
                    gap_s=self._gap_s(request),
                    tokens=missed,
                    usd=usd(cost) if self._provider.rates.priced[request] else None,
                )
            )
        return found

    def switches(self, mode: str, windows: Windows) -> list[Switch]:
        found = []
        for request, reason in sorted(windows.reasons.items()):
            if self._billed[request]:
                thread, number = self._place(request)
                window: Literal["short", "long"] = "long" if windows.long[request] else "short"
                found.append(Switch(cache=mode, thread=thread, request=number, window=window, reason=reason))
        return found

    def timeline(self, thread: int, explained: dict[str, Explained], switches: list[Switch]) -> Timeline:
        start, end = self._starts[thread : thread + 2].tolist()
        requests = start + np.flatnonzero(self._billed[start:end])
        edges = np.arange(0, len(requests), -(-len(requests) // MAX_POINTS))
        widths = np.diff(edges, append=len(requests))

        def means(tokens: Ints) -> list[int]:
            points: list[int] = (np.add.reduceat(tokens[requests], edges) // widths).tolist()
            return points

        chain, name = self._provider.chain, self._ids[thread]
        paused = requests[(chain.lapsed[requests] > 0) & (chain.lanes.previous[requests] >= 0)]
        longest = np.sort(paused[np.argsort(-chain.gap_ms[paused], kind="stable")[:MAX_MARKS]]).tolist()
        own = [switch for switch in switches if switch.thread == name]
        series = {
            mode: Series(
                read=means(found.split.read),
                written=means(found.split.write_short + found.split.write_long),
                uncached=means(found.split.uncached),
                misses=self.misses(found, MAX_MARKS, start, end),
                switches=[switch for switch in own if switch.cache == mode][:MAX_MARKS],
            )
            for mode, found in explained.items()
        }
        pauses = [(request - start + 1, self._gap_s(request)) for request in longest]
        return Timeline(thread=name, requests=(requests[edges] - start + 1).tolist(), pauses=pauses, series=series)
