"""`compare`: the same transcripts under two modes or config files."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from sqz_sim.analyses.compare.sides import Side, both_sides
from sqz_sim.analyses.intervals import Interval, Verdict, interval_over_work
from sqz_sim.analyses.load.transcripts import Paths, Transcripts, load
from sqz_sim.analyses.measures import Change, SettingChange, change, changed_settings
from sqz_sim.analyses.replay import replay
from sqz_sim.analyses.threshold import Check, Threshold
from sqz_sim.core.settings import Settings
from sqz_sim.core.workers import Workers, using
from sqz_sim.engine.config import SettingsLike, shown
from sqz_sim.engine.result import SCHEMA_VERSION, Bill, Inputs, Result, brief
from sqz_sim.pricing.tables import RECORDED
from sqz_sim.trace.selection import Selection


class SideBill(Bill, kw_only=True):
    cache: str
    layers: list[str]
    config: str | None
    """The side's own file, only with `--show-paths`."""


class ThreadChange(Struct, kw_only=True):
    id: str
    session: str
    kind: str
    start: str | None
    requests: int
    change: Change


class Comparison(Struct, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    kind: Literal["compare"] = "compare"
    verdict: Verdict
    change: Change
    interval: Interval
    fail_over: Check | None
    base: SideBill
    head: SideBill
    recorded: Bill
    changed_settings: list[SettingChange]
    priced_threads: int
    affected_threads: list[ThreadChange]
    """Every one whose bill moved, largest change first."""
    at_least: bool
    skipped_lines: int
    unpriced_models: list[str]
    inputs: Inputs
    assumptions: list[str]
    price_source: str
    price_date: str

    def __repr__(self) -> str:
        bills = f"{self.base.cache} {brief(self.base.usd)}, {self.head.cache} {brief(self.head.usd)}"
        return f"<Comparison: {bills}; {self.verdict}; threads affected {len(self.affected_threads):,}>"


def compare(
    transcripts: Transcripts | Paths = None,
    base: Side = "off",
    head: Side = "auto",
    *,
    layers: Sequence[str] | None = None,
    settings: SettingsLike = None,
    select: Selection | None = None,
    fail_over: str | None = None,
    show_paths: bool = False,
    workers: Workers | int | None = None,
) -> Comparison:
    """Replay transcripts under two modes or config files at recorded prices, and judge head against base.

    `settings` and `layers` are what both sides share. A mode changes only the mode, and a file only the keys it holds.
    `fail_over` is a rise such as `5%` or `$2`; the outcome is in the comparison, and nothing is raised.
    """
    threshold = None if fail_over is None else Threshold.parse(fail_over)
    sides = both_sides(base, head, settings, layers)
    with using(workers) as pool:
        if not isinstance(transcripts, Transcripts):
            transcripts = load(transcripts, show_paths=show_paths, workers=pool)
        asked: dict[str, Any] = {"prices": [RECORDED], "select": select, "detail": False, "workers": pool}
        before, after = (replay(transcripts, cache=[side.cache.mode], settings=side, **asked) for side in sides)
    bills = _bill(before, base if show_paths else None), _bill(after, head if show_paths else None)
    total = change(bills[0].usd, bills[1].usd)
    threads = _paired(before, after)
    interval = interval_over_work(
        [(each.session, each.change.base_usd or 0, each.change.head_usd or 0) for each in threads]
    )
    unpriced_share = before.inputs.unpriced_requests / before.recorded.requests
    return Comparison(
        verdict=interval.verdict,
        change=total,
        interval=interval,
        fail_over=threshold.check(total, unpriced_share) if threshold else None,
        base=bills[0],
        head=bills[1],
        recorded=msgspec.convert(before.recorded, Bill, from_attributes=True),
        changed_settings=changed_settings(*map(_shown, sides)),
        priced_threads=len(threads),
        affected_threads=sorted(
            (each for each in threads if each.change.usd), key=lambda each: (-abs(each.change.usd or 0), each.id)
        ),
        at_least=before.at_least,
        skipped_lines=before.skipped_lines,
        unpriced_models=before.unpriced_models,
        inputs=before.inputs,
        assumptions=_assumptions(sides, (before, after)),
        price_source=before.price_source,
        price_date=before.price_date,
    )


def _bill(result: Result, side: Side | None) -> SideBill:
    scenario = result.scenario(result.mode, result.layers)
    config = None if not isinstance(side, str | os.PathLike) or side == result.mode else str(side)
    figures = {name: getattr(scenario, name) for name in Bill.__struct_fields__}
    return SideBill(cache=result.mode, layers=result.layers, config=config, **figures)


def _paired(before: Result, after: Result) -> list[ThreadChange]:
    """Both results hold the same threads in the same order, which comes from the recorded bill."""
    return [
        ThreadChange(
            id=thread.id,
            session=thread.session,
            kind=thread.kind,
            start=thread.start,
            requests=thread.requests,
            change=change(thread.usd[before.mode][1], twin.usd[after.mode][1]),
        )
        for thread, twin in zip(before.threads, after.threads, strict=True)
        if thread.usd
    ]


def _shown(settings: Settings) -> dict[str, Any]:
    """The settings that bear on a comparison. A file goes by its content, since both may have one name."""
    document = shown(settings, by_content=True)
    del document["prices"]
    return document


def _assumptions(sides: Iterable[Settings], results: Iterable[Result]) -> list[str]:
    found = []
    for side, result in zip(sides, results, strict=True):
        found += result.assumptions
        if set(side.prices.tables or ()) - {RECORDED}:
            found.append("Both sides are at recorded prices. The price tables that the settings name are not used.")
        if result.mode == "off" and result.tables[0].off_is_hypothetical:
            found.append("`off` is hypothetical: a provider here has no switch for its cache.")
        if attribution := result.attribution(result.mode):
            found += [f"`{name}` is unavailable on these models." for name in attribution.unavailable]
            if attribution.basis == "assumed":
                found.append("Part of what the layers do is assumed, not measured. `replay` says which part.")
    return list(dict.fromkeys(found))
