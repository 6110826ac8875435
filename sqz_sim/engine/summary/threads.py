"""Threads, their misses and switches, and the timelines of the dearest, as the result shows them."""

import time
from collections import defaultdict
from typing import Any

import polars as pl

from sqz_sim.engine.amounts import usd_of
from sqz_sim.engine.causes import CAUSE_LABEL
from sqz_sim.engine.job import RECORDED_BILL, Job, Key
from sqz_sim.engine.result import Miss, Series, Switch, Thread, Timeline, structs
from sqz_sim.engine.tables import DRAWN_THREADS, Tables, dearest_first
from sqz_sim.pricing.tables import RECORDED

MAX_MISSES = 20
MAX_POINTS = 300
MAX_EVENTS = 40
"""Of each kind on one timeline: misses, switches and pauses."""


def iso_time(time_ms: int) -> str | None:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time_ms // 1000)) if time_ms else None


class Threads:
    def __init__(self, tables: Tables, numbers: dict[Key, int], job: Job) -> None:
        self._tables, self._job = tables, job
        self._modes = {numbers[key]: key.cache for key in (RECORDED_BILL, *(Key(RECORDED, mode) for mode in job.modes))}
        self._recorded = numbers[RECORDED_BILL]
        self._pairs = {mode: [numbers[Key(RECORDED, mode, stack)] for stack in ((), job.chosen)] for mode in job.modes}
        scenarios = {str(number): number for pair in self._pairs.values() for number in pair}
        facts = pl.col("thread_id", "session", "project", "thread_kind", "source", "start_ms").first()
        self.frame = dearest_first(tables.by(["thread"], facts, scenarios=scenarios).drop_nulls("thread"))

    def listed(self) -> list[Thread]:
        frame = self.frame
        pairs = [zip(*(usd_of(frame, str(number)) for number in pair), strict=True) for pair in self._pairs.values()]
        by_mode = [dict(zip(self._pairs, row, strict=True)) for row in zip(*pairs, strict=True)]
        return structs(
            Thread,
            id=frame["thread_id"],
            session=frame["session"],
            project=frame["project"],
            kind=frame["thread_kind"],
            source=frame["source"],
            start=map(iso_time, frame["start_ms"]),
            requests=frame["requests"],
            prompt_tokens=frame["prompt_tokens"],
            recorded_usd=usd_of(frame, "cost"),
            usd=[usd if priced else {} for usd, priced in zip(by_mode, frame["priced_requests"], strict=True)],
        )

    def _placed(self, by_request: pl.DataFrame, threads: int | None = None) -> pl.DataFrame:
        """The rows of the recorded price table, in so many of the dearest threads, with their mode and request."""
        own = by_request.filter(pl.col("scenario").is_in(list(self._modes))).join(self._tables.requests, "request")
        own = own.join(self.frame["thread", "thread_id"][:threads], "thread")
        return own.with_columns(cache=pl.col("scenario").replace_strict(self._modes, return_dtype=pl.String))

    def costliest_misses(self) -> list[Miss]:
        recorded = self._tables.misses.filter(scenario=self._recorded)
        return _misses(_costliest_first(self._placed(recorded)).head(MAX_MISSES))

    def switches(self) -> list[Switch]:
        found = self._placed(self._tables.switches).sort("cache", "thread_id", "number")
        windows = ["long" if long else "short" for long in found["long"]]
        columns: dict[str, Any] = {"thread": found["thread_id"], "request": found["number"], "window": windows}
        return structs(Switch, cache=found["cache"], reason=found["reason"], **columns)

    def timelines(self, switches: list[Switch]) -> list[Timeline]:
        """A long thread has several requests to a point."""
        misses = _costliest_first(self._placed(self._tables.misses, DRAWN_THREADS))
        misses = misses.group_by("thread_id", "cache", maintain_order=True).head(MAX_EVENTS)
        events: dict[tuple[str, str, type], list[Any]] = defaultdict(list)
        for miss, cache in zip(_misses(misses), misses["cache"], strict=True):
            events[miss.thread, cache, Miss].append(miss)
        for switch in switches:
            events[switch.thread, switch.cache, Switch].append(switch)

        splits = self._placed(self._tables.splits, DRAWN_THREADS).sort("request")
        series, parts = ("thread_id", "cache"), ("read", "written", "uncached")
        point = (pl.int_range(pl.len()) // ((pl.len() + MAX_POINTS - 1) // MAX_POINTS)).over(series)
        points = splits.group_by(*series, point=point, maintain_order=True).agg(
            pl.col(parts).sum() // pl.len(), pl.col("number").first()
        )
        lists = points.group_by(series).agg(*parts, "number").rows_by_key(series, named=True, unique=True)
        paused = splits.filter(pl.col("lapse_ms") > 0, cache=RECORDED).sort(
            "lapse_ms", "number", descending=[True, False]
        )
        paused = paused.group_by("thread_id").head(MAX_EVENTS).sort("number")
        pauses = paused["thread_id", "number", "gap_ms"].rows_by_key("thread_id")
        return [
            Timeline(
                thread=thread,
                requests=lists[thread, RECORDED]["number"],
                pauses=[(number, gap_ms / 1000) for number, gap_ms in pauses.get(thread, ())],
                series={
                    mode: Series(
                        **{part: lists[thread, mode][part] for part in parts},
                        misses=events[thread, mode, Miss],
                        switches=events[thread, mode, Switch][:MAX_EVENTS],
                    )
                    for mode in self._modes.values()
                },
            )
            for thread in self.frame["thread_id"][:DRAWN_THREADS]
        ]


def _costliest_first(misses: pl.DataFrame) -> pl.DataFrame:
    return misses.sort("cost", "tokens", "thread_id", "number", descending=[True, True, False, False])


def _misses(rows: pl.DataFrame) -> list[Miss]:
    return structs(
        Miss,
        thread=rows["thread_id"],
        request=rows["number"],
        time=map(iso_time, rows["time_ms"]),
        cause=rows.select(CAUSE_LABEL).to_series(),
        gap_s=[gap_ms / 1000 for gap_ms in rows["gap_ms"]],
        tokens=rows["tokens"],
        usd=usd_of(rows, "cost"),
    )
