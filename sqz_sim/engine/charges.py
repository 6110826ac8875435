"""Charges each request's prompt to the blocks that it carried, at the price that each paid.

A prompt is read as far as the cache holds it. Then come long writes, short writes and uncached tokens, in that order.
"""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from sqz_sim.cache.reads import Split
from sqz_sim.core.rates import Rates
from sqz_sim.engine.census import named, private_name, words
from sqz_sim.engine.overlap import weight_in_front
from sqz_sim.engine.pieces import pieces
from sqz_sim.engine.plan import Plan
from sqz_sim.engine.provider import Provider
from sqz_sim.readers.agents import action_of, server_of
from sqz_sim.trace import Action, Ints, Kind, Mask, Table, Trace

_PARTS = ("cache_read_tokens", "cache_write_long_tokens", "cache_write_short_tokens", "input_tokens")

Sending = tuple[Split, Ints]
"""A split of every prompt, and how many times each was sent so."""


def charges(provider: Provider, slices: Ints, sendings: Sequence[Sending], plan: Plan | None) -> pl.DataFrame:
    """Amounts by slice, `kind`, `tool`, `server`, `command` and `file`. A key that does not apply is null.

    `slices` has the slice that each request counts towards, or -1. `blocks` counts those carried, and `sent_tokens` is
    their size with every re-send, with any saving of the recording agent undone. What the plan adds is left out.
    """
    trace = provider.recording.trace
    blocks, tails = pieces(trace, plan), plan.tail_tokens() if plan else 0
    # A round takes one slice from each thread, so that a block's charge is all that slice's.
    rank = pl.col("slice").rank("dense").over("thread")
    rounds = trace.requests.select("thread", slice=slices).frame().select(rank).to_series().to_numpy() * (slices >= 0)
    found = pl.concat(
        _round(provider, blocks, np.where(rounds == number, slices, -1), sendings, tails)
        for number in np.unique(rounds[rounds > 0])
    )
    return _with_names(trace, found).cast({pl.String: pl.Categorical})


def _round(
    provider: Provider, blocks: Table, slices: Ints, sendings: Sequence[Sending], tails: Ints | int
) -> pl.DataFrame:
    trace, billed = provider.recording.trace, slices >= 0
    sends, priced = (_over_lives(blocks, flags) for flags in (billed, billed & provider.rates.priced))
    blocks = blocks.select(*blocks.columns, sends=sends, priced_requests=priced)[sends > 0]
    cuts = [_cuts(split, provider.rates.at(split.prompt), times * billed, tails) for split, times in sendings]
    requests, offsets, weights = (np.hstack(column) for column in zip(*cuts, strict=True))
    sums = np.zeros((len(weights), len(blocks)), np.int64)
    if len(requests):
        sums = weight_in_front(blocks, trace.requests["thread"][requests], requests, offsets, weights)
    amounts = dict(zip((*_PARTS, "input_cost", "weighted_millitokens"), sums, strict=True))
    is_tool = pl.col("kind").is_in([Kind.TOOL_CALL.value, Kind.TOOL_RESULT.value])
    return (
        blocks.select(
            *blocks.columns, slice=np.maximum.reduceat(slices, trace.thread_starts[:-1])[blocks["thread"]], **amounts
        )
        .frame()
        .filter(~pl.col("added"))
        .group_by(
            "slice",
            "kind",
            pl.when(is_tool).then("tool").alias("tool"),
            "command",
            pl.col("file") * (pl.col("action") != Action.SKILL),
        )
        .agg(
            pl.col(*amounts, "priced_requests").sum(),
            blocks=pl.len().cast(pl.Int64),
            sent_tokens=(pl.col("sends") * pl.col("tokens")).sum(),
        )
        .with_columns(pl.col("weighted_millitokens") // 1000, prompt_tokens=pl.sum_horizontal(_PARTS))
    )


def _over_lives(blocks: Table, by_request: Mask) -> Ints:
    """For each block, the sum over the requests that carried it."""
    before = np.append(0, by_request.cumsum())
    sums: Ints = before.take(blocks["end"]) - before.take(blocks["first"])
    return sums


def _cuts(split: Split, rates: Rates[Ints], times: Ints, tails: Ints | int) -> tuple[Ints, Ints, Ints]:
    """Where each part of each prompt ends, and by how much each amount is greater for a token before that point."""
    sizes = np.stack([split.read, split.write_long, split.write_short, split.uncached - tails], axis=1)
    at, part = np.nonzero((sizes > 0) & (times > 0)[:, None])
    rate = np.stack([rates.read, rates.write_long, rates.write_short, rates.uncached], axis=1)[at, part]
    usual = rates.uncached[at]
    micro_weight = np.where(usual > 0, rate * 1_000_000 // np.maximum(usual, 1), 1_000_000)
    values = np.stack([*(part == number for number in range(len(_PARTS))), rate, micro_weight]) * times[at]
    values[:, :-1] -= values[:, 1:] * (at[1:] == at[:-1])
    return at, sizes.cumsum(axis=1)[at, part], values


def _servers(trace: Trace, found: pl.DataFrame) -> pl.Series:
    agents = trace.threads["agent"][trace.requests["thread"][found["slice"].to_numpy()]]
    calls = found.select(agent=agents, tool=pl.col("tool").fill_null(0))
    distinct = calls.unique()
    servers = pl.Series([server_of(*map(trace.name, call)) for call in distinct.rows()], dtype=pl.String)
    return calls.join(distinct.with_columns(server=servers), calls.columns, maintain_order="left")["server"]


def _with_names(trace: Trace, found: pl.DataFrame) -> pl.DataFrame:
    def of_tool(name_of: Callable[[str], str | None]) -> pl.Expr:
        return pl.when(pl.col("tool").is_not_null()).then(
            named(found["tool"].fill_null(0), lambda tool: name_of(trace.name(tool)))
        )

    # A store of format 1 does not say what its shells ran.
    unknown = of_tool(lambda tool: "unknown" if action_of(tool) is Action.SHELL else None)
    return found.with_columns(
        kind=named(found["kind"], lambda kind: words(Kind(kind).name)),
        tool=of_tool(lambda tool: tool or "unknown"),
        server=_servers(trace, found),
        command=pl.coalesce(named(found["command"], lambda command: trace.name(command) or None), unknown),
        file=named(found["file"], lambda file: private_name(trace.private_names, file) if file else None),
        file_name=named(found["file"], trace.private_names.get),
    )
