"""Counts over a partition that no scenario changes: what the logs lack, where the tokens went, and groups."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np

from sqz_sim.cache.recorded import recorded_prompt, recorded_split
from sqz_sim.engine.job import GroupBy
from sqz_sim.engine.provider import Provider
from sqz_sim.engine.tally import Tally
from sqz_sim.pricing.rates import input_cost
from sqz_sim.pricing.tables import unpriced_name
from sqz_sim.trace import Action, Array, Ints, Kind, Mask, Table, Trace
from sqz_sim.trace.stated import COUNT_COLUMNS

_QUARTER_HOUR_MS = 15 * 60 * 1000


def private_name(trace: Trace, label: int) -> str:
    """A path, project or branch by its name if the trace was allowed to keep it, else by a short digest."""
    return trace.name(label) or (f"{label:016x}"[:8] if label else "unknown")


def count_requests(tally: Tally, provider: Provider, billed: Mask) -> None:
    recording = provider.recording
    requests, counts = recording.trace.requests, tally.counts
    counts["estimated"] += int((requests["estimated"] & billed).sum())
    counts["spread"] += int((requests["spread"] & billed).sum())
    counts["untimed"] += int(((requests["time_ms"] == 0) & billed).sum())
    counts["placeholder"] += int((requests["output_is_floor"] & billed).sum())
    counts["unlogged"] += int(requests["unlogged_calls"][billed].sum())
    counts["assumed warm"] += int((~recording.windows.cached & (recording.blind.warm > 0) & billed).sum())
    served, numbers = recording.trace.served
    for number, (model, variant) in enumerate(served):
        of_model = billed & (numbers == number)
        counts["model", model] += int(of_model.sum())
        if unpriced := int((of_model & ~provider.rates.priced).sum()):
            counts["unpriced", unpriced_name(model, variant)] += unpriced
    if len(times := requests["time_ms"][billed & (requests["time_ms"] > 0)]):
        tally.times_ms += [int(times.min()), int(times.max())]


def count_tokens(tally: Tally, trace: Trace, billed: Mask) -> None:
    blocks = trace.blocks
    billed_before = np.append(0, billed.cumsum())
    sends = billed_before.take(blocks["end"]) - billed_before.take(blocks["first"])
    values = np.stack([np.ones_like(sends), sends * blocks["tokens"]], axis=1)
    is_tool = (blocks["kind"] == Kind.TOOL_CALL) | (blocks["kind"] == Kind.TOOL_RESULT)
    has_file = (blocks["file"] != 0) & (blocks["action"] != Action.SKILL)
    breakdowns: list[tuple[str, Mask | bool, Callable[[int], str]]] = [
        ("kind", True, lambda kind: Kind(kind).name.lower().replace("_", " ")),
        ("tool", is_tool, lambda tool: trace.name(tool) or "unknown"),
        ("file", has_file, trace.name),
    ]
    for column, wanted, name_of in breakdowns:
        rows = np.flatnonzero((sends > 0) & wanted)
        for label, totals in zip(*_sums(blocks[column].take(rows), values.take(rows, axis=0)), strict=True):
            if name := name_of(label):
                tally.shares[column, name] = tally.shares.get((column, name), 0) + totals


def _sums(labels: Array, values: Ints) -> tuple[list[int], Ints]:
    order = np.argsort(labels, kind="stable")
    labels = labels[order]
    starts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1])[: len(labels)])
    return labels[starts].tolist(), np.add.reduceat(values.take(order, axis=0), starts) if len(starts) else values


def count_groups(tally: Tally, provider: Provider, billed: Mask, by: GroupBy, replayed: list[Ints]) -> None:
    """`replayed` has each request's cost in the headline mode, without layers and with them."""
    trace, output = provider.recording.trace, provider.output
    split, rates = recorded_split(trace), provider.rates.at(recorded_prompt(trace))
    recorded = (*split, output, input_cost(split, rates), output * rates.output, provider.rates.priced)
    values = np.stack([np.ones_like(output), *recorded, *replayed], axis=1)
    requests = trace.requests[billed]
    name_of: Callable[[int], str]
    if by == "day":
        # Every time zone is a whole number of quarter hours from UTC.
        labels, name_of = requests["time_ms"] // _QUARTER_HOUR_MS, _local_day
    else:
        labels = requests["model"] if by == "model" else trace.threads[by][requests["thread"]]
        name_of = partial(private_name, trace)
    distinct, group = np.unique(labels, return_inverse=True)
    starts = np.full(len(distinct), np.iinfo(np.int64).max)
    np.minimum.at(starts, group, requests["time_ms"])
    for label, totals, start in zip(*_sums(labels, values[billed]), starts.tolist(), strict=True):
        name = name_of(label)
        tally.groups[name] = tally.groups.get(name, 0) + totals
        tally.group_starts[name] = min(start, tally.group_starts.get(name, start))


def count_unitemised_groups(tally: Tally, rows: Table, by: GroupBy, names: dict[int, str]) -> None:
    cost = rows["input_cost"] + rows["output_cost"] + rows["fee_cost"]
    recorded = (*(rows[name] for name in COUNT_COLUMNS[:5]), rows["input_cost"], cost - rows["input_cost"])
    values = np.stack([np.zeros_like(cost), *recorded, rows["priced"], cost, cost], axis=1).astype(object)
    trace = replace(Trace.empty(), names=names)
    for row, totals in zip(rows, values, strict=True):
        start = int(row["time_ms"])
        name = _local_day(start // _QUARTER_HOUR_MS) if by == "day" else private_name(trace, int(row[by]))
        tally.groups[name] = tally.groups.get(name, 0) + totals
        tally.group_starts[name] = min(start, tally.group_starts.get(name, start))


def _local_day(quarter_hour: int) -> str:
    return (
        datetime.fromtimestamp(quarter_hour * _QUARTER_HOUR_MS / 1000).date().isoformat() if quarter_hour else "unknown"
    )
