"""A job's result, from the driver's tables."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import polars as pl

from sqz_sim.core.collector import collector_paused
from sqz_sim.engine.amounts import Amounts
from sqz_sim.engine.billing import LineKind
from sqz_sim.engine.config_files import shown
from sqz_sim.engine.job import BLIND, OBSERVED, RECORDED_BILL, Job, Key
from sqz_sim.engine.other_models import model_change, named_models
from sqz_sim.engine.ranges import Ranges
from sqz_sim.engine.result import LIST_PRICES, Inputs, PricedBill, PriceTableInfo, Result, ScenarioBill, Unitemised
from sqz_sim.engine.sensitivity import Difference
from sqz_sim.engine.spec import Spec
from sqz_sim.engine.summary.attribution import Attributor, bill_fields, cache_effect, priced_bill_fields
from sqz_sim.engine.summary.backtest import backtests
from sqz_sim.engine.summary.breakdowns import breakdowns
from sqz_sim.engine.summary.detail import detail
from sqz_sim.engine.summary.groups import MAX_FILES, Spending
from sqz_sim.engine.summary.inputs import inputs_of, unpriced_models
from sqz_sim.engine.summary.threads import Threads
from sqz_sim.engine.tables import Tables
from sqz_sim.pricing.own_prices import own_prices
from sqz_sim.pricing.price_list import price_source
from sqz_sim.pricing.schedule import usd
from sqz_sim.pricing.tables import RECORDED, PriceTable


def results_of(jobs: Sequence[Job], ranges: Ranges, also: Iterable[Spec] = ()) -> list[Result]:
    """All in one pass, with `also`, and one more if a break-even is to be found."""
    if not ranges.driver.index.replayable():
        jobs, also = [replace(job, modes=[], detail=False) for job in jobs], ()
    headlines = [_headline(job, ranges) for job in jobs]
    tables = ranges.run(
        [spec for job in jobs for spec in job.specs.values()],
        ranged=[spec for job in jobs for key, spec in job.specs.items() if key.is_plain],
        also=[*also, *(probe for headline in headlines if headline for probe in headline.probes())],
    )
    firsts = accumulate((len(job.specs) for job in jobs), initial=0)
    results = [result_of(job, ranges, tables, first) for job, first in zip(jobs, firsts, strict=False)]
    for result, headline in zip(results, headlines, strict=True):
        if headline and (attribution := result.attribution(result.mode)):
            attribution.main_assumption = headline.main_assumption()
    return results


def _headline(job: Job, ranges: Ranges) -> Difference | None:
    if not (job.detail and job.names_assumption):
        return None
    return Difference(ranges, job.specs[Key(RECORDED, job.mode)], job.specs[Key(RECORDED, job.mode, job.saving)])


@collector_paused()
def result_of(job: Job, ranges: Ranges, tables: Tables, first: int) -> Result:
    """The job's specs are the tables' scenarios from `first` on."""
    numbers, index = {key: number for number, key in enumerate(job.specs, first)}, ranges.driver.index
    by_number = tables.totals()
    totals = {key: by_number[number] for key, number in numbers.items()}
    inputs, unpriced = inputs_of(tables.slices, index), unpriced_models(tables.slices)
    lacking = inputs.placeholder_outputs, inputs.unlogged_calls, inputs.missing_subagents, inputs.skipped_usage
    pairs = [Key(table.name, mode) for table in job.tables for mode in job.modes]
    listed = [key._replace(layers=stack) for key in pairs for stack in job.stacks(key, job.chosen)]
    spending = Spending(tables, numbers, job)
    result = Result(
        recorded=PricedBill(**priced_bill_fields(totals[RECORDED_BILL])),
        at_least=bool(unpriced or any(lacking)),
        skipped_lines=index.skipped_lines(),
        unpriced_models=unpriced,
        mode=job.mode,
        modes=job.modes,
        layers=list(job.chosen),
        cache_layers=[layer.name for layer in job.layers if layer.cache_effect],
        tables=[_table(table, totals.get(Key(table.name, job.mode)), inputs) for table in job.tables],
        scenarios=[],
        replayable=bool(job.modes),
        grouped_by=",".join(job.by) or None,
        groups=spending.asked() if job.by else [],
        inputs=inputs,
        assumptions=_assumptions(job, tables, inputs) + _other_reading(job, totals),
        settings=_settings(job),
        price_source=price_source(),
        price_date=own_prices().checked.isoformat(),
    )
    if len(index.unitemised):
        stated = tables.totals(pl.col("item") == LineKind.UNITEMISED)[numbers[RECORDED_BILL]]
        searches, fees = tables.slices["searches", "fee_cost"].sum().row(0)
        result.unitemised = Unitemised(**bill_fields(stated), searches=searches, fees_usd=usd(fees))
        result.at_least |= tables.slices.select(((pl.col("searches") > 0) & (pl.col("fee_cost") == 0)).any()).item()
    if job.modes:
        threads, attributor = Threads(tables, numbers, job), Attributor(job, tables, numbers, totals, ranges, inputs)
        result.scenarios = [
            _scenario(key, totals, ranges.range_of(job.specs[key]), attributor.refetches(key)) for key in listed
        ]
        result.attributions = [attributor.attribution(key) for key in pairs if job.layers]
        result.switches, result.threads = threads.switches(), threads.listed()
    if own := totals.get(Key(RECORDED, job.mode, job.chosen, "own models")):
        moved = totals[Key(RECORDED, job.mode, job.chosen)]
        result.model_change = model_change(named_models(job.settings).items(), own, moved)
    if job.detail:
        result.backtest, result.backtest_by_source = backtests(tables, numbers[BLIND], numbers[OBSERVED])
        result.breakdowns = breakdowns(tables, {key: numbers[key] for key in (RECORDED_BILL, *pairs)}, totals)
        result.costliest_misses, result.timelines = threads.costliest_misses(), threads.timelines(result.switches)
        result.detail = detail(tables, threads.frame, numbers, list(filter(job.is_billed_by_thread, listed)))
        result.tokens_by_kind, result.tokens_by_tool = spending.shares("kind"), spending.shares("tool")
        result.tokens_by_file = spending.shares("file_name")[:MAX_FILES]
        result.spending = spending.usual()
    return result


def _scenario(key: Key, totals: dict[Key, Amounts], ends: tuple[int, int], refetches: int | None) -> ScenarioBill:
    bill, recorded = totals[key], totals[RECORDED_BILL]
    # A table that prices requests which the recorded bill could not is not comparable with it.
    comparable = recorded.cost and (key.prices == RECORDED or recorded.priced_requests == recorded.requests)
    change = bill.cost - recorded.cost
    return ScenarioBill(
        cache=key.cache,
        layers=list(key.layers),
        prices=key.prices,
        change_usd=recorded.dollars(change) if comparable else None,
        change_share=change / recorded.cost if comparable else None,
        usd_range=bill.dollar_range(*ends),
        refetches=refetches,
        **priced_bill_fields(bill),
    )


def _table(table: PriceTable, bill: Amounts | None, inputs: Inputs) -> PriceTableInfo:
    rules = [table.rules_of(model) for model in inputs.models]
    windows = {(each.short_s, each.long_s) for each in rules}
    short_s, long_s = windows.pop() if len(windows) == 1 else (None, None)
    return PriceTableInfo(
        name=table.name,
        estimate=table.rules is not None,
        off_is_hypothetical=not all(each.can_turn_off for each in rules),
        short_s=short_s,
        long_s=long_s,
        oversize_requests=bill.oversize_requests if bill and table.rules else 0,
    )


def _assumptions(job: Job, tables: Tables, inputs: Inputs) -> list[str]:
    assumed_warm = job.modes and tables.slices["assumed_warm_requests"].sum()
    present = set(tables.slices.get_column("agent", default=()))
    absent = [f"`{agent}`" for agent in job.settings.agents if agent not in present]
    sentences = {
        LIST_PRICES: True,
        "The agent would have acted the same with the layers on.": job.layers,
        "Other price tables are estimates: the same work under that model's cache rules and tokenizer.": job.tables[1:],
        "Requests with no usage are sized from their bytes.": inputs.estimated_requests > inputs.spread_requests,
        "Where a log gives only totals, they are spread over its requests by size.": inputs.spread_requests,
        "Stated output is spread by size over the replies that logged a placeholder.": inputs.spread_output_tokens,
        "Requests with no time are taken to be back to back.": inputs.untimed_requests,
        "With no cache use in a log, it gets its agent's usual cached opening text and rate of misses.": assumed_warm,
        "Work on another model takes the same steps, at today's standard rates. Quality was not measured.": (
            named_models(job.settings)
        ),
        f"No thread is by {', '.join(absent)}, so `[agents]` changes nothing for that name.": absent,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _other_reading(job: Job, totals: dict[Key, Amounts]) -> list[str]:
    """Says so if the other reading of the unconfirmed rule for going from short to long changes a verdict."""
    key = Key(RECORDED, job.mode)

    def verdicts(headline: Amounts) -> tuple[str, str, bool]:
        costs = {mode: totals[Key(RECORDED, mode)].cost for mode in job.modes if mode != "optimal"}
        costs[job.mode] = headline.cost
        saves = headline.cost < totals[RECORDED_BILL].cost
        return min(costs, key=costs.__getitem__), cache_effect(headline).verdict, saves

    other = totals.get(key._replace(variant="other reading"))
    if other is None or verdicts(other) == verdicts(totals[key]):
        return []
    return [
        f'What going from short to long costs is unconfirmed. With `short_to_long = "{job.other_reading}"`, '
        f"{job.mode} costs ${other.dollars(other.cost):,.2f}, which changes how it compares."
    ]


def _settings(job: Job) -> dict[str, Any]:
    """The settings in force, with the layers and tables that were chosen and no local paths."""
    settings = shown(job.settings)
    settings["cache"]["mode"] = job.mode
    settings["prices"]["tables"] = [table.name for table in job.tables]
    return settings
