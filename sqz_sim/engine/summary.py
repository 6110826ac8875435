"""Turns the sum of all partitions' tallies into the result."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from sqz_sim.cache.misses import Cause
from sqz_sim.engine import unitemised
from sqz_sim.engine.attribution import Attributor, bill_fields, cache_effect, dollars, priced_bill_fields
from sqz_sim.engine.backtest import backtest
from sqz_sim.engine.causes import CAUSES
from sqz_sim.engine.census import count_unitemised_groups
from sqz_sim.engine.config import shown
from sqz_sim.engine.figures import F, Figures, cost, prompt_tokens
from sqz_sim.engine.job import RECORDED_BILL, Job, Key
from sqz_sim.engine.result import (
    Bill,
    Breakdown,
    Cost,
    Group,
    Inputs,
    PricedBill,
    Result,
    ScenarioBill,
    Share,
    SkippedFile,
    Table,
    Unitemised,
)
from sqz_sim.engine.tally import Tally, thread_rank
from sqz_sim.engine.timelines import iso_time
from sqz_sim.pricing.own_prices import own_prices
from sqz_sim.pricing.schedule import usd
from sqz_sim.pricing.tables import RECORDED, PriceTable, price_source
from sqz_sim.trace import FileStatus
from sqz_sim.trace import Table as Rows
from sqz_sim.trace.index import Index
from sqz_sim.trace.stated import COUNT_COLUMNS

MAX_FILES_SHOWN = 50

LIST_PRICES = "Dollars are API list prices, whatever plan the work ran on."


def summarise(tally: Tally, index: Index, job: Job) -> Result:
    tally.counts["billed"] = int(index.billed.sum())
    rows = _add_unitemised(tally, index, job) if len(index.unitemised) else None
    if not tally.counts["billed"]:
        job = replace(job, modes=[])
    inputs = inputs_of(tally, index)
    recorded = PricedBill(**priced_bill_fields(tally.figures[RECORDED_BILL]))
    by_source = defaultdict(list)
    for source, part in tally.backtests:
        by_source[source].append(part)
    pairs = [(table.name, mode) for table in job.tables for mode in job.modes]
    return Result(
        recorded=recorded,
        at_least=bool(
            inputs.placeholder_outputs
            or inputs.unlogged_calls
            or inputs.missing_subagents
            or inputs.unpriced_requests
            or inputs.skipped_usage
            or (rows and unitemised.lacks_a_price(rows))
        ),
        skipped_lines=index.skipped_lines(),
        unpriced_models=sorted(
            {*_counted(tally, "unpriced"), *(unitemised.unpriced_names(rows, index) if rows else ())}
        ),
        mode=job.mode,
        modes=job.modes,
        layers=list(job.chosen),
        cache_layers=[layer.name for layer in job.layers if layer.cache_effect],
        tables=[_table(table, tally, inputs.models) for table in job.tables],
        scenarios=[_scenario(tally, Key(*pair, stack)) for pair in pairs for stack in job.listed_stacks(pair[0])],
        attributions=[Attributor(tally, job, *pair).attribution() for pair in pairs if job.layers],
        backtest=backtest("all", [part for _, part in tally.backtests]) if tally.backtests else None,
        backtest_by_source=[backtest(source, by_source[source]) for source in sorted(by_source)],
        breakdowns=[_breakdown(tally, key) for key in tally.causes],
        costliest_misses=tally.costliest_misses,
        switches=sorted(tally.switches, key=lambda switch: (switch.cache, switch.thread, switch.request)),
        tokens_by_kind=_shares(tally, "kind"),
        tokens_by_tool=_shares(tally, "tool"),
        tokens_by_file=_shares(tally, "file")[:MAX_FILES_SHOWN],
        threads=sorted(tally.threads, key=thread_rank),
        timelines=[timeline for _, timeline in tally.timelines],
        grouped_by=job.by,
        groups=_groups(tally, job),
        inputs=inputs,
        assumptions=_assumptions(tally, job, inputs),
        settings=_settings(job),
        price_source=price_source(),
        price_date=own_prices().checked.isoformat(),
        unitemised=_unitemised(rows) if rows else None,
        replayable=bool(job.modes),
    )


def _figures(rows: Rows, with_cache_effect: bool) -> Figures:
    sums = {name: sum(column.tolist()) for name, column in rows.columns.items()}
    figures = np.zeros(len(F), object)
    figures[F.UNCACHED : F.OUTPUT + 1] = [sums[name] for name in COUNT_COLUMNS[:5]]
    figures[F.INPUT_COST], figures[F.OUTPUT_COST] = sums["input_cost"], sums["output_cost"] + sums["fee_cost"]
    figures[F.NO_CACHE_COST] = sums["no_cache_cost" if with_cache_effect else "input_cost"]
    figures[F.READ_DISCOUNT] = sums["read_discount"] * with_cache_effect
    return figures


def _add_unitemised(tally: Tally, index: Index, job: Job) -> Rows:
    """It becomes a third column of all figures, beside main threads and the others. No mode has an effect on it."""
    by_table = {table.name: unitemised.priced(index, table, job.tables[0]) for table in job.tables}
    amounts = {name: _figures(rows, with_cache_effect=False) for name, rows in by_table.items()}
    rows = by_table[RECORDED]
    tally.figures.setdefault(RECORDED_BILL, np.zeros((len(F), 2), object))
    for key, sides in tally.figures.items():
        amount = _figures(rows, with_cache_effect=True) if key == RECORDED_BILL else amounts[key.prices]
        tally.figures[key] = np.column_stack([sides, amount])
    for key, causes in tally.causes.items():
        amount = amounts[key.prices]
        tally.causes[key] = np.vstack(
            [causes, np.array([len(rows), prompt_tokens(amount) + amount[F.OUTPUT], cost(amount)], object)]
        )
    tally.times_ms += rows["time_ms"][rows["time_ms"] > 0].tolist()
    if job.by:
        count_unitemised_groups(tally, rows, job.by, index.names)
    return rows


def _unitemised(rows: Rows) -> Unitemised:
    fields = bill_fields(_figures(rows, with_cache_effect=False))
    return Unitemised(**fields, searches=int(rows["searches"].sum()), fees_usd=usd(sum(rows["fee_cost"].tolist())))


def _counted(tally: Tally, kind: str) -> dict[str, int]:
    found = {key[1]: count for key, count in tally.counts.items() if key[0] == kind and count}
    return dict(sorted(found.items(), key=lambda item: (-item[1], item[0])))


def _scenario(tally: Tally, key: Key) -> ScenarioBill:
    sides, recorded = tally.figures[key], tally.figures[RECORDED_BILL]
    # A table that prices requests which the recorded bill could not is not comparable with it.
    total, unpriced = recorded.sum(axis=1), recorded[F.REQUESTS].sum() - recorded[F.PRICED_REQUESTS].sum()
    change = cost(sides).sum() - cost(total) if cost(total) and (key.prices == RECORDED or not unpriced) else None
    return ScenarioBill(
        cache=key.cache,
        layers=list(key.layers),
        prices=key.prices,
        change_usd=None if change is None else dollars(change, total),
        change_share=None if change is None else change / cost(total),
        **priced_bill_fields(sides),
    )


def _table(table: PriceTable, tally: Tally, models: Iterable[str]) -> Table:
    rules = [table.rules_of(model) for model in models]
    windows = {(each.short_s, each.long_s) for each in rules}
    short_s, long_s = windows.pop() if len(windows) == 1 else (None, None)
    return Table(
        name=table.name,
        estimate=table.rules is not None,
        off_is_hypothetical=not all(each.can_turn_off for each in rules),
        short_s=short_s,
        long_s=long_s,
        oversize_requests=tally.counts["oversize", table.name] if table.rules else 0,
    )


def _breakdown(tally: Tally, key: Key) -> Breakdown:
    total = tally.figures[key].sum(axis=1)

    def ranked(names: Iterable[str], rows: Figures) -> list[Cost]:
        found = sorted(zip(names, rows, strict=False), key=lambda named: (-named[1][2], -named[1][1]))
        return [
            Cost(name=name, count=row[0], tokens=row[1], usd=dollars(row[2], total)) for name, row in found if row[0]
        ]

    causes, misses = (
        ranked((*CAUSES, "unitemised"), tally.causes[key]),
        ranked((cause.label for cause in Cause), tally.misses[key]),
    )
    return Breakdown(cache=key.cache, prices=key.prices, causes=causes, misses=misses)


def _shares(tally: Tally, column: str) -> list[Share]:
    found = [Share(name=name, blocks=row[0], tokens=row[1]) for (of, name), row in tally.shares.items() if of == column]
    return sorted((share for share in found if share.tokens), key=lambda share: (-share.tokens, share.name))


def _groups(tally: Tally, job: Job) -> list[Group]:
    groups = [
        Group(
            name=name,
            start=iso_time(tally.group_starts[name]),
            recorded=Bill(**bill_fields(row)),
            without_layers_usd=dollars(row[-2], row),
            with_layers_usd=dollars(row[-1], row),
        )
        for name, row in sorted(tally.groups.items())
    ]
    return groups if job.by == "day" else sorted(groups, key=lambda group: -(group.recorded.usd or 0))


def inputs_of(tally: Tally, index: Index) -> Inputs:
    files, names = index.files, index.names
    status, counts = files["status"], tally.counts
    troubled = np.append(files[status == FileStatus.UNREADABLE], files[files["skipped_lines"] > 0])[:MAX_FILES_SHOWN]
    return Inputs(
        files=dict(
            sorted(Counter(names[source] for source in files["source"][status == FileStatus.READ].tolist()).items())
        ),
        ignored_files=int((status == FileStatus.IGNORED).sum()),
        unreadable_files=int((status == FileStatus.UNREADABLE).sum()),
        skipped=[
            SkippedFile(
                file=names.get(path) or f"file {number}",
                unreadable=state == FileStatus.UNREADABLE,
                skipped_lines=lines,
                first_line=first,
                cause=names.get(source, "") if state == FileStatus.UNREADABLE else "",
            )
            for number, (path, state, source, lines, first) in enumerate(
                troubled[["path", "status", "source", "skipped_lines", "first_skipped_line"]].tolist(), 1
            )
        ],
        copied_requests=int((~index.original).sum()),
        unselected_requests=int((index.original & ~index.billed).sum()),
        estimated_requests=counts["estimated"],
        untimed_requests=counts["untimed"],
        placeholder_outputs=counts["placeholder"],
        unlogged_calls=counts["unlogged"],
        missing_subagents=index.missing_subagents(),
        unpriced_requests=sum(_counted(tally, "unpriced").values()),
        models=_counted(tally, "model"),
        start=iso_time(min(tally.times_ms, default=0)),
        end=iso_time(max(tally.times_ms, default=0)),
        spread_requests=counts["spread"],
        spread_output_tokens=int(index.amendments["added_output"][index.billed].sum()),
        skipped_usage=index.skipped_usage(),
        hints=unitemised.hints(index),
    )


def _assumptions(tally: Tally, job: Job, inputs: Inputs) -> list[str]:
    sentences = {
        LIST_PRICES: True,
        "The agent would have acted the same with the layers on.": job.layers,
        "Other price tables are estimates: the same work under that model's cache rules and tokenizer.": job.tables[1:],
        "Requests with no usage are sized from their bytes.": inputs.estimated_requests > inputs.spread_requests,
        "Where a log gives only totals, they are spread over its requests by size.": inputs.spread_requests,
        "Stated output is spread by size over the replies that logged a placeholder.": inputs.spread_output_tokens,
        "Requests with no time are taken to be back to back.": inputs.untimed_requests,
        "Threads that recorded no cache use get their agent's usual warm opening.": tally.counts["assumed warm"],
    }
    return [sentence for sentence, applies in sentences.items() if applies] + _other_reading(tally, job)


def _other_reading(tally: Tally, job: Job) -> list[str]:
    key = Key(RECORDED, job.mode)
    other = tally.figures.get(key._replace(variant="other reading"))
    if other is None:
        return []

    def verdicts(headline: Figures) -> tuple[str, str, bool]:
        costs = {mode: cost(tally.figures[Key(RECORDED, mode)]).sum() for mode in job.modes if mode != "optimal"}
        costs[job.mode] = cost(headline).sum()
        saves = costs[job.mode] < cost(tally.figures[RECORDED_BILL]).sum()
        return min(costs, key=costs.__getitem__), cache_effect(headline.sum(axis=1)).verdict, saves

    if verdicts(other) == verdicts(tally.figures[key]):
        return []
    reading = "extend" if job.settings.cache.short_to_long == "rewrite" else "rewrite"
    bill = dollars(cost(other).sum(), other.sum(axis=1))
    return [
        f'What going from short to long costs is unconfirmed. With `short_to_long = "{reading}"`, '
        f"{job.mode} costs ${bill:,.2f}, which changes how it compares."
    ]


def _settings(job: Job) -> dict[str, Any]:
    """The settings in force, with the layers and tables that were chosen and no local paths."""
    settings = shown(job.settings)
    settings["cache"]["mode"] = job.mode
    settings["prices"]["tables"] = [table.name for table in job.tables]
    return settings
