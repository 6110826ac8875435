"""What is paid for on every request and seldom used: MCP servers' definitions, and instruction files."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from sqz_sim.analyses.advise.choice import MIN_SHARE
from sqz_sim.analyses.advise.result import Overhead
from sqz_sim.engine.driver import Driver
from sqz_sim.engine.spec import Spec
from sqz_sim.layers.tool_menus import Menus
from sqz_sim.pricing.schedule import PICO_PER_USD
from sqz_sim.readers.agents import server_of
from sqz_sim.trace import Kind, Trace

MAX_SHOWN = 5
SELDOM = 0.25
"""A server that more of its threads call is in use."""
_OPENING = ("tool definitions", "unseen opening", "system")


class _Carried(NamedTuple):
    thread: int
    """Its first request."""
    server: str
    """Empty for instructions."""
    first: int
    end: int
    tokens: float
    used: bool = False
    assumed: bool = False


def overheads(driver: Driver, today: Spec, bill: int) -> list[Overhead]:
    """Each token is charged what its thread paid for the mean token of the opening."""
    rows = [
        row._replace(thread=row.thread + start, first=row.first + start, end=row.end + start)
        for start, found in driver.of_shards(_carried)
        for row in found
    ]
    if not rows:
        return []
    tables = driver.run([replace(today.plain(), charged="thread")])
    charges = tables.charges.filter(pl.col("kind").is_in(_OPENING)).join(
        tables.slices["slice", "thread", "agent"], "slice"
    )
    prices = charges.group_by("thread", "agent").agg(price=pl.col("input_cost").sum() / pl.col("sent_tokens").sum())
    billed_before = pl.lit(pl.Series(np.append(0, driver.index.billed.cumsum())))
    sends, used = billed_before.gather(pl.col("end")) - billed_before.gather(pl.col("first")), pl.col("used")
    found = (
        pl.DataFrame(rows, orient="row")
        .join(prices.drop_nans(), "thread", maintain_order="left")
        .with_columns(cost=pl.col("tokens") * sends * pl.col("price"))
        .group_by("agent", name="server")
        .agg(
            pl.col("assumed").any(),
            tokens=pl.col("tokens").mean().round().cast(pl.Int64),
            threads=pl.col("thread").n_unique(),
            using_threads=pl.col("thread").filter(used).n_unique(),
            usd=pl.col("cost").filter(~used).sum() / PICO_PER_USD,
        )
        .filter(pl.col("using_threads") <= SELDOM * pl.col("threads"), pl.col("usd") >= MIN_SHARE * bill / PICO_PER_USD)
        .sort("usd", "agent", "name", descending=[True, False, False])
    )
    is_server = pl.col("name") != ""
    kind = pl.when(is_server).then(pl.lit("mcp-server")).otherwise(pl.lit("instructions"))
    shown = found.head(MAX_SHOWN).with_columns(pl.when(is_server).then("using_threads"), kind=kind)
    return [Overhead(**row) for row in shown.iter_rows(named=True)]


def _carried(trace: Trace) -> list[_Carried]:
    starts = trace.thread_starts.tolist()
    instructions = trace.blocks.select("thread", "first", "end", "tokens")[trace.blocks["instructions"]]
    found = [
        _Carried(starts[thread], "", first, end, float(tokens)) for thread, first, end, tokens in instructions.tolist()
    ]
    return found + list(_servers(trace)) if len(trace.tools) else found


def _servers(trace: Trace) -> Iterator[_Carried]:
    """Only in threads whose log lists their tools, and whose agent does not defer them."""
    calls = trace.blocks.select("thread", "tool")[trace.blocks["kind"] == Kind.TOOL_CALL]
    called, listing = defaultdict(set), set(trace.tools["thread"].tolist())
    for thread, tool in set(calls.tolist()):
        called[thread].add(trace.name(tool))
    for thread, openings in Menus((), 0, (), 1.0).openings(trace, {}).items():
        agent, start = trace.name(trace.threads["agent"][thread]), int(trace.thread_starts[thread])
        used = {server_of(agent, tool) for tool in called[thread]}
        for opening in openings if thread in listing else ():
            sizes: Counter[str] = Counter()
            for tool, size in opening.menu.deferred.items():
                sizes[server_of(agent, tool) or ""] += size
            for server in filter(None, sizes):
                tokens = sizes[server] * opening.tokens_a_byte
                yield _Carried(
                    start, server, opening.first, opening.end, tokens, used=server in used, assumed=opening.assumed
                )
