"""The blocks as a plan leaves them, cut into pieces that each keep one size from `first` until `end`."""

import numpy as np
import polars as pl

from sqz_sim.engine.plan import Plan
from sqz_sim.trace import Kind, Table, Trace
from sqz_sim.trace.places import HISTORY

_FACTS = ("thread", "kind", "tool", "command", "action", "file")
_SPAN = ("block", "first", "end", "tokens")


def pieces(trace: Trace, plan: Plan | None) -> Table:
    """In the prompts' order. What is `added` lies beyond its block's own size. A `resized` piece may come late."""
    blocks, untouched = trace.blocks, np.zeros(len(trace.blocks), bool)
    whole = blocks.select(*_FACTS, *_SPAN[1:], block=np.arange(len(blocks)), added=untouched, resized=untouched)
    if plan is None or not len(plan.edits):
        return whole
    own = whole.frame().with_columns(pl.col(_SPAN).cast(pl.Int64))
    edits = pl.concat([_history_edits(plan), _opening_edits(own, plan)])
    is_edited = pl.col("block").is_in(edits["block"].implode())
    cut = _cut(own.filter(is_edited).select(_SPAN), edits).join(own.select("block", *_FACTS), "block")
    found = pl.concat([own.filter(~is_edited), cut], how="diagonal").sort("block", "added", "first")
    return Table(**{column.name: column.to_numpy() for column in found})


def _history_edits(plan: Plan) -> pl.DataFrame:
    first, end, tokens, place, _ = plan.edits[plan.edits_history].T
    return pl.DataFrame({"block": place - HISTORY, "first": first, "end": end, "tokens": tokens}).cast(pl.Int64)


def _opening_edits(blocks: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """A plan knows the opening by offsets, so each of its blocks is measured again at every request."""
    opening = blocks.filter(pl.col("kind") <= Kind.SYSTEM.value)
    sent = opening.select("block", "tokens", first=pl.int_ranges("first", "end")).explode("first").drop_nulls()
    sent = sent.sort("first", "block").with_columns(until=pl.col("tokens").cum_sum().over("first"))
    requests, tokens, until = (sent[column].to_numpy() for column in ("first", "tokens", "until"))
    growth = plan.in_opening(requests, until) - plan.in_opening(requests, until - tokens) - tokens
    return sent.select("block", "first", end=pl.col("first") + 1, tokens=growth).filter(pl.col("tokens") != 0)


def _cut(blocks: pl.DataFrame, edits: pl.DataFrame) -> pl.DataFrame:
    spans = pl.concat([blocks.with_columns(own="tokens"), edits.with_columns(own=pl.lit(0, pl.Int64))])
    sizes, tokens, own = pl.col("tokens", "own"), pl.col("tokens"), pl.col("own")
    steps = pl.concat([spans.select("block", sizes, "first"), spans.select("block", -sizes, first="end")])
    steps = steps.group_by("block", "first").sum().filter(pl.any_horizontal(sizes != 0)).sort("block", "first")
    # Each block's steps add up to nothing, so its last row is empty, and one running sum serves for all.
    spans = steps.with_columns(sizes.cum_sum(), end=pl.col("first").shift(-1), resized=True)
    kept = spans.with_columns(tokens=pl.min_horizontal(tokens, own), added=False)
    added = spans.with_columns(tokens=tokens - own, added=True)
    return pl.concat([kept, added]).filter(tokens > 0).drop("own")
