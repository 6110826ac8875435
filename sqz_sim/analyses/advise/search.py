"""Climbs each agent's ladder, and puts the advice together."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import Any

from sqz_sim.analyses.advise.choice import Choice
from sqz_sim.analyses.advise.controls import controls_of
from sqz_sim.analyses.advise.ladder import Ladder
from sqz_sim.analyses.advise.options import DottedKeys, today_keys
from sqz_sim.analyses.advise.overheads import overheads
from sqz_sim.analyses.advise.plan import for_builders, planned, rungs_of, snippets_of, step_of
from sqz_sim.analyses.advise.result import Advice
from sqz_sim.analyses.advise.work import Workload, judged_slices, spec_of
from sqz_sim.analyses.replay import job_of
from sqz_sim.core.settings import Settings
from sqz_sim.engine.config import Document, as_document, with_values
from sqz_sim.engine.driver import Driver
from sqz_sim.engine.ranges import Ranges
from sqz_sim.engine.result.trust import provenance_of
from sqz_sim.engine.summary import result_of

_SAME_ACTS = "The agent would have acted the same after each change, but for fetching again what it later quoted."


def search(driver: Driver, settings: Settings, target: float | None) -> Advice:
    keys = today_keys(settings)
    today = spec_of(driver, with_values(settings, keys))
    # For all that is said of the input.
    bill_only = replace(job_of(today.settings, None, by=None, detail=False), modes=[], tables=[driver.recorded])
    tables = (ranges := Ranges(driver)).run([today, *bill_only.specs.values()])
    logs = result_of(bill_only, ranges, tables, first=1)
    bill, judged = tables.totals()[0], judged_slices(driver, tables.beside({"today": 0}))
    works = sorted(
        (Workload(driver, own) for own in judged.partition_by("agent")),
        key=lambda work: (-work.today.sum(), work.agent),
    )
    ladders = [Ladder(work, today.settings) for work in works]

    wanted = None if target is None else ceil(target * bill.cost)
    plan = planned(ladders, wanted)
    written = [choice for choice in plan if target or choice.knob.risk == "none"]
    saved = sum(choice.saved for choice in plan)
    is_mixed = bool(works) and tables.slices["agent"].drop_nulls().n_unique() > 1
    return Advice(
        verdict="too little data" if not works else "change" if plan else "keep",
        target=target,
        reached=None if wanted is None else saved >= wanted and bool(plan),
        plan=[step_of(choice, bill.cost, choice in written) for choice in plan],
        rungs=rungs_of(plan, ladders, bill.cost),
        snippets=snippets_of([choice for choice in plan if target or choice.knob.risk != "other-model"]),
        agents=[work.described(has_settings=bool(controls_of(work.agent).settings)) for work in works],
        sessions=judged["session_key"].n_unique(),
        after_upgrade=[step_of(choice, bill.cost) for ladder in ladders for choice in ladder.after_upgrade],
        overheads=overheads(driver, today, bill.cost) if works else [],
        for_builders=[step_of(choice, bill.cost) for choice in for_builders(ladders, bill.cost)],
        passed_over=[each for ladder in ladders for each in ladder.passed_over],
        settings=keys | _written_keys(written, today.settings, is_mixed),
        today_usd=bill.dollars(bill.cost),
        advised_usd=bill.dollars(bill.cost - sum(choice.saved for choice in written)),
        planned_usd=bill.dollars(bill.cost - saved),
        unjudged_threads=tables.slices["thread"].drop_nulls().n_unique() - judged["thread"].n_unique(),
        **provenance_of(logs, [*logs.assumptions, _SAME_ACTS]),
    )


def _written_keys(written: Sequence[Choice], today: Settings, is_mixed: bool) -> DottedKeys:
    """Where the logs mix agents, each one's steps go in a section of its own."""
    if not is_mixed:
        return {key: value for choice in written for key, value in choice.option.keys.items()}
    last = {choice.work.agent: choice.after.spec.settings for choice in written}
    return {"agents": {agent: _changed(as_document(today), as_document(own)) for agent, own in last.items()}}


def _changed(old: Document, new: Document) -> Document:
    def inner(key: str, value: Any) -> Any:
        return _changed(old[key], value) if isinstance(value, dict) else value

    return {key: inner(key, value) for key, value in new.items() if value != old.get(key)}
