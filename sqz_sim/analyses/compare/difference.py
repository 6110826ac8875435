"""Replays both sides of a comparison, and finds how far their difference rests on assumptions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqz_sim.analyses.replay import job_of, price_tables
from sqz_sim.core.datafiles import PathLike
from sqz_sim.core.settings import Settings
from sqz_sim.engine.config import with_values
from sqz_sim.engine.driver import Driver
from sqz_sim.engine.job import Key
from sqz_sim.engine.other_models import named_models, on_own_models
from sqz_sim.engine.ranges import Ranges
from sqz_sim.engine.result import MainAssumption, Range, Result
from sqz_sim.engine.sensitivity import Difference
from sqz_sim.engine.summary import results_of
from sqz_sim.pricing.schedule import usd


class Replayed(NamedTuple):
    base: Result
    head: Result
    on_base_models: Result
    """The head, without its change of models."""
    change_range: Range
    main_assumption: MainAssumption | None


def replay_sides(driver: Driver, sides: Sequence[Settings], prices: PathLike) -> Replayed:
    tables, ranges = price_tables(driver, [prices]), Ranges(driver)
    base_models, head_models = map(named_models, sides)
    between = [with_values(on_own_models(sides[1]), base_models)] if base_models != head_models else []
    jobs = [job_of(side, [side.cache.mode], by=None, detail=True) for side in (*sides, *between)]
    jobs = [replace(job, tables=tables, names_assumption=False) for job in jobs]
    difference = Difference(ranges, *(job.specs[Key(tables[-1].name, job.mode, job.chosen)] for job in jobs[:2]))
    results = results_of(jobs, ranges, also=difference.probes())
    low, high = difference.range()
    return Replayed(results[0], results[1], results[-1], (usd(low), usd(high)), difference.main_assumption())
