"""Why the work cost what it did, and where its tokens went."""

from collections.abc import Sequence

from sqz_sim.engine.result import Breakdown, Cost, Miss, Result, Share
from sqz_sim.report.blocks import Cell, Table
from sqz_sim.report.numbers import NOT_KNOWN, count, dollars, duration, local_time, share, tokens
from sqz_sim.report.text import name

MAX_SHARES = 10

_MEANINGS = {
    "context re-sent": "every request carries the conversation so far",
    "new content": "prompts, results and replies, the first time they are sent",
    "cold starts": "a new thread fills the cache",
    "expiries": "a pause outlasted the cache, so the context was paid for again",
    "cache breaks": "compaction, changed model or tools, or no visible cause",
    "output": "what the model wrote, thinking included",
    "subagents": "all that subagents and side calls cost",
    "unseen opening": "system prompt and tools, which the log leaves out",
    "unseen": "later text that the log leaves out",
}


def breakdown(result: Result, cache: str = "recorded", prices: str = "recorded") -> Breakdown | None:
    return next((row for row in result.breakdowns if (row.cache, row.prices) == (cache, prices)), None)


def costs_table(heading: str, recorded: Sequence[Cost], replayed: tuple[str, Sequence[Cost]] | None = None) -> Table:
    """The recorded bill's costs, dearest first, beside those of a replay, which is given with its title."""
    priced = any(cost.usd is not None for cost in recorded)
    sizes = {cost.name: cost.usd or 0 if priced else cost.tokens for cost in recorded}
    others = {cost.name: _amount(cost) for cost in replayed[1]} if replayed else {}
    amounts = {cost.name: _amount(cost) for cost in recorded}
    largest, whole = max(sizes.values(), default=0) or 1, sum(sizes.values()) or 1
    rows = []
    for cause in sizes | others:
        bar = Cell(amounts[cause], bar=sizes[cause] / largest) if cause in sizes else Cell("none", "muted")
        row = [Cell(cause.capitalize(), detail=_MEANINGS.get(cause, "")), bar]
        row.append(Cell(share(sizes[cause] / whole) if priced and cause in sizes else NOT_KNOWN, "muted"))
        rows.append([*row, others.get(cause) or Cell("none", "muted")] if replayed else row)
    return Table([heading, "Recorded", "Share", *([replayed[0]] if replayed else [])], rows)


def _amount(cost: Cost) -> str:
    return f"{tokens(cost.tokens)} tokens" if cost.usd is None else dollars(cost.usd)


def shares_table(heading: str, shares: Sequence[Share], whole: int, *, from_log: bool) -> Table:
    """`whole` is the count of prompt tokens that each is a share of."""
    shown = [(name(row.name) if from_log else row.name.capitalize(), row.tokens) for row in shares[:MAX_SHARES]]
    if rest := shares[MAX_SHARES:]:
        shown.append((count(len(rest), "other"), sum(row.tokens for row in rest)))
    largest = max((size for _, size in shown), default=1)
    rows: list[list[str | Cell]] = [
        [
            Cell(title, detail=_MEANINGS.get(title.lower(), "")),
            Cell(tokens(size), bar=size / largest),
            share(size / whole if whole else None),
        ]
        for title, size in shown
    ]
    return Table([heading, "Tokens", "Share"], rows)


def misses_table(misses: Sequence[Miss]) -> Table:
    rows = [
        [
            miss.cause.capitalize(),
            name(miss.thread),
            f"{miss.request:,}",
            local_time(miss.time),
            duration(miss.gap_s) if miss.gap_s else NOT_KNOWN,
            tokens(miss.tokens),
            dollars(miss.usd),
        ]
        for miss in misses
    ]
    return Table(["Cause", "Thread", "Request", "Time", "Gap before", "Tokens missed", "Extra cost"], rows, 2)
