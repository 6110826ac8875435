"""The largest changes that one layer makes, each with what it is worth and the first call that needed its text."""

import heapq
from typing import Any

import numpy as np
import polars as pl

from sqz_sim.engine.cache_replay import CacheReplay
from sqz_sim.engine.change_costs import BlockChange, ChangeCosts
from sqz_sim.engine.planner import Planner
from sqz_sim.engine.spec import Spec
from sqz_sim.layers.context import Context
from sqz_sim.layers.prompt import OPENING
from sqz_sim.layers.transform import stages_of
from sqz_sim.pricing.schedule import PICO_PER_USD
from sqz_sim.trace import Kind, Mask, Trace
from sqz_sim.trace.needs.find import GONE

_TYPES = (
    dict.fromkeys(("layer", "kind", "tool"), pl.String())
    | dict.fromkeys(("path", "key", "call_key"), pl.UInt64())
    | dict.fromkeys(("bytes_before", "bytes_after", "tokens_before", "tokens_after"), pl.Int64())
    | dict.fromkeys(("number", "removed_at", "call_number", "needed_start", "needed_end"), pl.Int64())
    | dict.fromkeys(("gross_usd", "net_usd", "weight"), pl.Float64())
)


def largest_changes(cache: CacheReplay, spec: Spec, billed: Mask) -> pl.DataFrame:
    """A block is named by the `key` of its first request and its `number` among that request's `new_blocks`."""
    trace, contexts = cache.recording.trace, list[Context]()
    # A new one, since the usual planner passes over a thread that it has worked out before.
    cache.recording.planner = planner = Planner(trace)
    planner.under(spec.layers).on_thread = contexts.append
    plan = cache.plan(spec.layers, spec.settings.gate)
    costs = ChangeCosts(cache, plan, billed, spec.settings.extra_request.output_tokens)
    changes_in = costs.as_one if spec.layers[0].confined_to == "opening" else costs.of
    found = ((change, block, context) for context in contexts for block, change in changes_in(context).items())
    largest = heapq.nlargest(spec.largest_changes, found, lambda each: (_weight(each[0]), abs(each[0].tokens)))
    seen = trace.under(stages) if (stages := stages_of(spec.layers)) else trace
    rows = [
        _sizes(trace, change, block, context) | _need(trace, seen, block, context) | {"layer": spec.layers[0].name}
        for change, block, context in largest
    ]
    return pl.DataFrame(rows, _TYPES)


def new_blocks(trace: Trace, request: int) -> list[int]:
    rows: list[int] = np.flatnonzero((trace.blocks["first"] == request) & (trace.blocks["kind"] > Kind.SYSTEM)).tolist()
    return rows


def _weight(change: BlockChange) -> float:
    """A large cut whose text was needed again nets nothing, and is just what a reader is looking for."""
    return max(abs(change.gross), abs(change.gross - change.lost))


def _address(trace: Trace, block: int) -> tuple[int, int]:
    request = int(trace.blocks["first"][block])
    return int(trace.requests["key"][request]), new_blocks(trace, request).index(block)


def _sizes(trace: Trace, change: BlockChange, block: int, context: Context) -> dict[str, Any]:
    first = trace.requests[context.start]
    row: dict[str, Any] = {"path": int(trace.threads["path"][first["thread"]]), "weight": _weight(change)}
    if change.is_priced:
        row |= {"gross_usd": change.gross / PICO_PER_USD, "net_usd": (change.gross - change.lost) / PICO_PER_USD}
    before = int(first["opening_tokens"] if block == OPENING else trace.blocks["tokens"][block])
    row |= {"kind": "opening", "tokens_before": before, "tokens_after": before + change.tokens}
    if block == OPENING:
        return row
    own = trace.blocks[block]
    size, growth = int(own["bytes"]), context.body_bytes(block) - int(own["body_bytes"])
    row["key"], row["number"] = _address(trace, block)
    return row | {
        "kind": Kind(own["kind"]).name.lower(),
        "tool": trace.name(own["tool"]) or None,
        "bytes_before": size,
        # A layer may count in tokens alone.
        "bytes_after": size + growth if growth or not change.tokens else None if row["tokens_after"] else 0,
        "removed_at": min(context.removed(block), default=(0, 0))[0],
    }


def _need(trace: Trace, seen: Trace, block: int, context: Context) -> dict[str, Any]:
    """`seen` is the trace as text transforms left it. The bytes are those of the recorded result."""
    call = next((call for _, result, call in context.refetches if result == block), None)
    if call is None:
        return {}
    own, recorded = (
        each.needs[(each.needs["call"] == call) & (each.needs["block"] == block)] for each in (seen, trace)
    )
    is_lost = own["start_byte"] == GONE
    for start, end in context.removed(block):
        is_lost |= (own["start_byte"] < end) & (start < own["end_byte"])
    need = recorded[recorded["need"] == own["need"][is_lost.argmax()]][0]
    key, number = _address(trace, call)
    return {"call_key": key, "call_number": number, "needed_start": need["start_byte"], "needed_end": need["end_byte"]}
