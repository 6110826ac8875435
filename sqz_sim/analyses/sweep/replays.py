"""Replays a sweep's points in one pass, and judges the best against its neighbours and the settings as they were."""

from dataclasses import replace

import polars as pl

from sqz_sim.analyses.intervals import interval_over_work
from sqz_sim.analyses.measures import change
from sqz_sim.analyses.replay import job_of, price_tables
from sqz_sim.analyses.sweep.grid import Combination, Grid
from sqz_sim.analyses.sweep.result import Point, Sweep, edges, neighbours
from sqz_sim.core.parameters import is_plain
from sqz_sim.engine.amounts import Amounts
from sqz_sim.engine.billing import LineKind
from sqz_sim.engine.config_files import without_folders
from sqz_sim.engine.driver import Driver
from sqz_sim.engine.job import Job, Key
from sqz_sim.engine.other_models import named_models
from sqz_sim.engine.ranges import Ranges
from sqz_sim.engine.result import ModelChange
from sqz_sim.engine.result.trust import provenance_of
from sqz_sim.engine.sensitivity import Difference
from sqz_sim.engine.spec import Spec
from sqz_sim.engine.summary import result_of, results_of
from sqz_sim.engine.summary.attribution import priced_bill_fields
from sqz_sim.engine.tables import LayerFacts, Tables
from sqz_sim.layers.base import NEEDS_UNKNOWN
from sqz_sim.pricing.schedule import usd
from sqz_sim.pricing.tables import RECORDED

_ESTIMATES = "Another model's bill is an estimate for the same steps. Its quality was not measured."


def replay_grid(driver: Driver, grid: Grid, show_paths: bool) -> Sweep:
    """Scenarios are numbered as the points, and then comes the one as configured."""
    every = [*grid.points, grid.configured]
    jobs, ranges = _jobs(driver, every), Ranges(driver, fixed=grid.names.values())
    specs = [replace(_spec(job).plain(), by_slice=True, noted=True) for job in jobs]
    # For the recorded bill, and all that is said of the input.
    bill_only = replace(jobs[-1], modes=[], tables=[driver.recorded])
    tables = ranges.run([*specs, *bill_only.specs.values()], ranged=specs)
    logs = result_of(bill_only, ranges, tables, first=len(specs))
    totals, facts = tables.totals(), tables.layer_facts()
    logged = tables.totals(pl.col("item") == LineKind.REQUEST)
    priced = [logged[number].priced_requests for number in range(len(specs))]
    # A table that leaves requests unpriced is not the cheaper for it.
    ranks = [(-count, _size(totals[number])) for number, count in enumerate(priced)]
    as_configured = totals[len(grid.points)]

    def point(number: int, values: dict[str, object]) -> Point:
        bill, notes = totals[number], [facts[number, layer.name] for layer in specs[number].layers]
        moved = change(as_configured.dollars(as_configured.cost), bill.dollars(bill.cost))
        is_comparable = priced[number] == priced[-1]
        return Point(
            values={key: _shown(value, show_paths) for key, value in values.items()},
            usd_range=bill.dollar_range(*ranges.range_of(specs[number])),
            refetches=None if any(NEEDS_UNKNOWN in each.assumptions for each in notes) else bill.refetches,
            change_usd=moved.usd if is_comparable else None,
            change_share=moved.share if is_comparable else None,
            **priced_bill_fields(bill),
        )

    *points, configured = (point(number, each.values) for number, each in enumerate(every))
    best = min(range(len(points)), key=ranks.__getitem__)
    rivals = [number for number in neighbours(points, best) if priced[number] == priced[best]]
    has_change = points[best].change_usd is not None and every[best][1:] != grid.configured[1:]
    gain = Difference(ranges, specs[-1], specs[best])
    low, high = gain.range() if has_change else (0, 0)
    estimates = [_ESTIMATES] * any(spec.prices.rules or named_models(spec.settings) for spec in specs)
    notes = _notes({layer.name: facts[best, layer.name] for layer in specs[best].layers})
    return Sweep(
        points=points,
        best=best,
        at_edge=edges(points, best),
        indistinct=[
            rival
            for rival in rivals
            if ranks[rival] == ranks[best]
            or (totals[best].has_price and not _beats(ranges, tables, specs, best, rival))
        ],
        configured=configured,
        change_range=None if points[best].change_usd is None else (usd(low), usd(high)),
        main_assumption=gain.main_assumption() if has_change else None,
        model_change=_model_change(jobs[best], ranges),
        cache=jobs[-1].mode,
        layers=list(jobs[-1].chosen),
        prices=specs[-1].prices.name,
        turned_on=grid.turned_on,
        recorded=logs.recorded,
        **provenance_of(logs, logs.assumptions + estimates + notes),
    )


def _jobs(driver: Driver, combinations: list[Combination]) -> list[Job]:
    names = list(dict.fromkeys([RECORDED, *(each.prices for each in combinations)]))
    tables = dict(zip(names, price_tables(driver, names), strict=True))
    jobs = [job_of(each.settings, [each.settings.cache.mode], by=None, detail=False) for each in combinations]
    return [
        replace(job, tables=[driver.recorded, tables[each.prices]])
        for job, each in zip(jobs, combinations, strict=True)
    ]


def _spec(job: Job) -> Spec:
    return job.specs[Key(job.tables[-1].name, job.mode, job.chosen)]


def _model_change(job: Job, ranges: Ranges) -> ModelChange | None:
    if not named_models(job.settings):
        return None
    return results_of([replace(job, tables=job.tables[:1])], ranges)[0].model_change


def _shown(value: object, show_paths: bool) -> object:
    """Code from a script goes by its name."""
    plain = value if is_plain(value) else getattr(value, "name", None) or getattr(value, "__name__", str(value))
    return plain if show_paths else without_folders(plain)


def _size(bill: Amounts) -> int:
    return bill.cost if bill.has_price else bill.prompt_tokens


def _beats(ranges: Ranges, tables: Tables, specs: list[Spec], best: int, rival: int) -> bool:
    if max(Difference(ranges, specs[rival], specs[best]).at_corners()) >= 0:
        return False
    threads = tables.by(["session", "thread"], scenarios={"rival": rival, "best": best})
    rows = threads.select("session", "rival", "best").rows()
    interval = interval_over_work([(session, usd(before), usd(after)) for session, before, after in rows])
    return interval.method is None or interval.verdict == "saves"


def _notes(layers: dict[str, LayerFacts]) -> list[str]:
    notes = [f"`{name}`: {text}" for name, facts in layers.items() for text in facts.assumptions]
    return notes + [
        f"`{name}` is unavailable where {' or '.join(facts.unavailable_reasons)}."
        for name, facts in layers.items()
        if facts.unavailable_requests
    ]
