"""Prices what the logs state and no request explains, and per-use fees. No mode or layer changes this amount."""

from dataclasses import replace

import numpy as np

from sqz_sim.core.rules import ratios_for, rules_for
from sqz_sim.pricing.rates import RateTable, input_cost
from sqz_sim.pricing.tables import PriceTable, unpriced_name
from sqz_sim.readers.registry import readers
from sqz_sim.trace import Table, Trace
from sqz_sim.trace.index import Index
from sqz_sim.trace.stated import COUNT_COLUMNS

_SEARCH = "web_search"


def priced(index: Index, table: PriceTable, recorded: PriceTable) -> Table:
    """`index.unitemised`, which must have a row, in this table's tokens and with costs in picodollars."""
    rows = index.unitemised
    # Rates depend only on the model, variant and time, which these rows have as requests do.
    trace = replace(Trace.empty(), requests=rows, names=index.names)
    prices = RateTable(trace, table)
    # A sum of many calls says nothing of the size of any one, so it is in no size tier.
    rates = prices.of(prices.smallest_cards)
    counts = {name: np.rint(rows[name] * _scale(trace, table)).astype(np.int64) for name in COUNT_COLUMNS[:5]}
    uncached, read, write_short, write_long, output = counts.values()
    fee = prices.fee(_SEARCH)
    fee = np.where(fee > 0, fee, RateTable(trace, recorded).fee(_SEARCH))
    return Table(
        **rows.columns | counts,
        priced=prices.priced,
        input_cost=input_cost((uncached, read, write_short, write_long), rates),
        output_cost=output * rates.output,
        fee_cost=rows["searches"] * fee,
        no_cache_cost=(uncached + read + write_short + write_long) * rates.uncached,
        read_discount=read * (rates.uncached - rates.read),
    )


def unpriced_names(rows: Table, index: Index) -> set[str]:
    served = set(rows.select("model", "variant")[~rows["priced"]].tolist())
    return {unpriced_name(index.names[model], index.names.get(variant, "")) for model, variant in served}


def lacks_a_price(rows: Table) -> bool:
    return not rows["priced"].all() or bool(rows["searches"][rows["fee_cost"] == 0].any())


def hints(index: Index) -> list[str]:
    """Which file to give for a replay, for each format in which some session has only totals."""
    rows = index.unitemised
    alone = ~np.isin(rows["session"], index.threads["session"]) & ~np.isin(rows["path"], index.threads["path"])
    sources = {index.names[source] for source in rows["source"][alone].tolist()}
    return [reader.hint for reader in readers() if reader.hint and reader.name in sources] if sources else []


def _scale(trace: Trace, table: PriceTable) -> list[float] | float:
    if table.rules is None or not table.rescales:
        return 1.0
    served, numbers = trace.served
    own = [ratios_for(rules_for(*pair).tokenizer).overall for pair in served]
    return [own[number] / ratios_for(table.rules.tokenizer).overall for number in numbers]
