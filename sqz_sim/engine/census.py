"""What a partition's logs hold, whatever the scenario: its slices and requests."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import partial

import numpy as np
import polars as pl

from sqz_sim.cache.recorded import recorded_prompt, recorded_split
from sqz_sim.engine.billing import billed_runs
from sqz_sim.engine.provider import Provider, Recording
from sqz_sim.pricing.rates import input_cost
from sqz_sim.pricing.tables import unpriced_name
from sqz_sim.trace import Array, Ints, Mask, ThreadKind, Trace

_QUARTER_HOUR_S = 15 * 60


def private_name(names: Mapping[int, str], label: int) -> str:
    """A path, project or branch by its name if the trace was allowed to keep it, else by a short digest."""
    return names.get(label) or (f"{label:016x}"[:8] if label else "unknown")


def thread_id(key: int) -> str:
    """From the key of the thread's first billed request."""
    return f"{key:016x}"[:10]


def named(labels: Array | pl.Series, name_of: Callable[[int], str | None]) -> pl.Series:
    distinct, places = np.unique(labels, return_inverse=True)
    return pl.Series(list(map(name_of, distinct.tolist())), dtype=pl.String).gather(places)


def unpriced_models(trace: Trace, priced: Mask) -> pl.Series:
    """For each request that has no price, what it is that has none."""
    served, numbers = trace.served
    return named(np.where(priced, -1, numbers), lambda number: unpriced_name(*served[number]) if number >= 0 else None)


def local_days(time_ms: Ints) -> Array:
    """Every time zone is a whole number of quarter hours from UTC."""
    quarters, places = np.unique(time_ms // (1000 * _QUARTER_HOUR_S), return_inverse=True)
    days = [
        date.fromtimestamp(quarter * _QUARTER_HOUR_S).isoformat() if quarter else "NaT" for quarter in quarters.tolist()
    ]
    return np.array(days, "datetime64[D]")[places]


def slice_of_requests(trace: Trace, billed: Mask, days: Array) -> Ints:
    """Each request's slice, which goes by its first request, or -1 if it is not billed."""
    requests = trace.requests
    return billed_runs(billed, requests["thread"], trace.served[1], requests["branch"], days.view(np.int64))


def first_alike(trace: Trace, slice_of: Ints, days: Array | None) -> Ints:
    """For each billed request, its thread's first slice; given `days`, the first with its model, branch and day."""
    requests = trace.requests.select("thread", "model", "branch", slice=slice_of).frame()
    keys = ["thread"] if days is None else ["thread", "model", "branch", pl.lit(pl.Series(days))]
    first = requests.select(pl.col("slice").filter(pl.col("slice") >= 0).min().over(keys).fill_null(-1))
    return np.where(slice_of >= 0, first.to_series().to_numpy(), -1)


def slices(provider: Provider, slice_of: Ints, days: Array) -> pl.DataFrame:
    """Each slice, its thread, and how many of its requests lack something. `provider` is the recorded one."""
    recording, trace = provider.recording, provider.recording.trace
    requests, cached, events = trace.requests, recording.windows.cached, recording.events
    rates = provider.rates.at(recording.prompts.tokens)
    counts = {
        "estimated_requests": requests["estimated"],
        "bill_only_requests": recording.bill_only,
        "spread_requests": requests["spread"],
        "untimed_requests": requests["time_ms"] == 0,
        "placeholder_outputs": requests["output_is_floor"],
        "unlogged_calls": requests["unlogged_calls"],
        "assumed_warm_requests": ~cached & recording.warm,
        "complete_requests": ~requests["estimated"]
        & (requests["time_ms"] > 0)
        & provider.rates.priced
        & ~recording.bill_only,
        "event_requests": events,
        "event_cost": input_cost(recorded_split(trace), rates) * events,
    }
    time_ms = pl.col("time_ms")
    counted = (
        pl.DataFrame(counts | {"slice": slice_of, "time_ms": requests["time_ms"]})
        .filter(pl.col("slice") >= 0)
        .group_by("slice", maintain_order=True)
        .agg(pl.col(*counts).cast(pl.Int64).sum(), start_ms=time_ms.min(), end_ms=time_ms.max())
    )
    first = counted["slice"].to_numpy()
    thread, name = requests["thread"][first], partial(private_name, trace.private_names)
    threads, opens = trace.threads[thread], trace.thread_starts[thread]
    measured = (recording.prompts.tokens == recorded_prompt(trace)) & ~trace.requests["spread"]
    as_sent = np.logical_and.reduceat(measured, trace.thread_starts[:-1])
    return counted.with_columns(
        thread=opens,
        thread_id=named(requests["key"][first], thread_id),
        thread_kind=named(threads["kind"], lambda kind: words(ThreadKind(kind).name)),
        subagent=threads["kind"] != ThreadKind.MAIN,
        **{column: named(threads[column], trace.name) for column in ("session", "source", "agent")},
        path=threads["path"],
        project=named(threads["project"], name),
        model=named(requests["model"][first], trace.name),
        unpriced_model=unpriced_models(trace, provider.rates.priced).gather(first),
        branch=named(requests["branch"][first], name),
        day=pl.Series(days[first]),
        session_key=np.where(threads["session"] != 0, threads["session"], requests["key"][opens]),
        cached=cached[first],
        # False where the recording agent's own savings were undone.
        as_sent=as_sent[thread],
    ).with_columns(pl.col("thread_id").first().over("thread"))


def requests(recording: Recording, slice_of: Ints) -> pl.DataFrame:
    """Each billed request's `number` in its thread, from 1, its size, and the pause before it."""
    trace, chain = recording.trace, recording.chain
    request, time_ms = np.arange(len(slice_of)), trace.requests["time_ms"]
    thread = trace.thread_starts[chain.prompts.thread]
    columns = {
        "request": request,
        "slice": slice_of,
        "thread": thread,
        "number": request - thread + 1,
        "time_ms": time_ms,
        "prompt_tokens": recorded_prompt(trace),
        "gap_ms": np.maximum(np.diff(time_ms, prepend=0), 0) * (request > thread),
        # The time since its model was last used, if that outlasted the short window.
        "lapse_ms": chain.gap_ms * ((chain.lapsed > 0) & (chain.prompts.previous >= 0)),
    }
    return pl.DataFrame(columns).filter(pl.col("slice") >= 0)


def words(name: str) -> str:
    return name.lower().replace("_", " ")
