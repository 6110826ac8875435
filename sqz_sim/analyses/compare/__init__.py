"""`compare`: the same transcripts under two modes or config files."""

import os
from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from sqz_sim.analyses.compare.sides import Side, both_sides
from sqz_sim.analyses.intervals import Interval, OtherWork, interval_over_work
from sqz_sim.analyses.layered import ItemisedBill, Layered, itemised, layered_of
from sqz_sim.analyses.load.transcripts import Paths, Transcripts, loaded
from sqz_sim.analyses.measures import Change, SessionChange, SettingChange, ThreadChange, change, changed_settings
from sqz_sim.analyses.replay import driver_for, one_table
from sqz_sim.analyses.side_names import side_names
from sqz_sim.analyses.threshold import Check, Threshold
from sqz_sim.core.datafiles import PathLike
from sqz_sim.core.settings import Settings
from sqz_sim.core.workers import Workers, using
from sqz_sim.engine.config import SettingsLike
from sqz_sim.engine.config_files import shown
from sqz_sim.engine.result import MainAssumption, ModelChange, Range, Result, brief
from sqz_sim.engine.result.trust import Provenance, provenance_of
from sqz_sim.layers.choice import LayersLike
from sqz_sim.pricing.tables import RECORDED
from sqz_sim.trace.selection import Selection

Verdict = Literal["saves", "costs", "depends", "no change", "unpriced"]


class SideBill(ItemisedBill, kw_only=True):
    name: str
    """The mode, or the file's name."""
    cache: str
    layers: list[str]
    config: str | None
    """The side's own file, only with `--show-paths`."""
    layered: Layered


class Comparison(Provenance, kw_only=True):
    kind: Literal["compare"] = "compare"
    verdict: Verdict
    """On these transcripts. It is `saves` or `costs` only if all of `change_range` is."""
    other_work: OtherWork
    """What the interval says of other work like them."""
    change: Change
    change_range: Range | None
    """In dollars, over the plausible values of the assumptions, with the same ones on both sides."""
    main_assumption: MainAssumption | None
    model_changes: dict[str, ModelChange]
    """For `base` and `head`, if that side moves some of the work to another model."""
    interval: Interval
    fail_over: Check | None
    base: SideBill
    head: SideBill
    recorded: ItemisedBill
    prices: str
    changed_settings: list[SettingChange]
    priced_threads: int
    affected_threads: list[ThreadChange]
    """Every one whose bill moved, largest change first."""
    priced_sessions: int
    changed_sessions: list[SessionChange]

    def __repr__(self) -> str:
        bills = f"{self.base.name} {brief(self.base.usd)}, {self.head.name} {brief(self.head.usd)}"
        return f"<Comparison: {bills}; {self.verdict}; threads affected {len(self.affected_threads):,}>"


def compare(
    transcripts: Transcripts | Paths = None,
    base: Side = "off",
    head: Side = "auto",
    *,
    layers: LayersLike | None = None,
    prices: PathLike = RECORDED,
    settings: SettingsLike = None,
    select: Selection | None = None,
    model: str | None = None,
    fail_over: str | None = None,
    show_paths: bool = False,
    workers: Workers | int | None = None,
) -> Comparison:
    """Replay transcripts under two modes or config files, and judge head against base.

    `settings` and `layers` are what both sides share. A mode changes only the mode, and a file only the keys it holds.
    `prices` is one price table for both.
    `fail_over` is a rise such as `5%` or `$2`; the outcome is in the comparison, and nothing is raised.
    """
    prices = one_table(prices)
    threshold = None if fail_over is None else Threshold.parse(fail_over)
    sides = both_sides(base, head, settings, layers)
    with using(workers) as pool:
        transcripts = loaded(transcripts, model, show_paths=show_paths, only_for=sides, workers=pool)
        driver = driver_for(transcripts, select, pool)
        from sqz_sim.analyses.compare.difference import replay_sides
        from sqz_sim.analyses.compare.sessions import changed_sessions, paired_threads

        before, after, on_base_models, change_range, main_assumption = replay_sides(driver, sides, prices)
    names = side_names(base, head, whole_paths=show_paths)
    table = before.tables[-1].name
    files = (base, head) if show_paths else (None, None)
    bills = _bill(before, table, names[0], files[0]), _bill(after, table, names[1], files[1])
    total = change(bills[0].usd, bills[1].usd)
    threads = paired_threads(before, after, table)
    interval = interval_over_work(
        [(each.session, each.change.base_usd or 0, each.change.head_usd or 0) for each in threads]
    )
    unpriced_share = before.inputs.unpriced_requests / before.recorded.requests if table == RECORDED else 0
    moved = {"base": before.model_change, "head": after.model_change}
    return Comparison(
        verdict="unpriced" if total.usd is None else _verdict(*change_range),
        other_work=interval.verdict,
        change=total,
        change_range=None if total.usd is None else change_range,
        main_assumption=main_assumption,
        model_changes={side: each for side, each in moved.items() if each},
        interval=interval,
        fail_over=threshold.check(total, unpriced_share) if threshold else None,
        base=bills[0],
        head=bills[1],
        recorded=itemised(before.recorded),
        prices=table,
        changed_settings=changed_settings(*map(_shown, sides)),
        priced_threads=len(threads),
        affected_threads=sorted(
            (each for each in threads if each.change.usd), key=lambda each: (-abs(each.change.usd or 0), each.id)
        ),
        priced_sessions=len({each.session for each in threads}),
        changed_sessions=changed_sessions(before, after, on_base_models, table),
        **provenance_of(before, _assumptions(sides, (before, after))),
    )


def _verdict(low: float, high: float) -> Verdict:
    return "saves" if high < 0 else "costs" if low > 0 else "no change" if low == high else "depends"


def _bill(result: Result, prices: str, name: str, side: Side | None) -> SideBill:
    layered = layered_of(result, result.mode, prices)
    config = None if not isinstance(side, str | os.PathLike) or side == result.mode else str(side)
    fields = msgspec.structs.asdict(layered.with_layers)
    return SideBill(name=name, cache=result.mode, layers=result.layers, config=config, layered=layered, **fields)


def _shown(settings: Settings) -> dict[str, Any]:
    """The settings that bear on a comparison. A file goes by its content, since both may have one name."""
    document = shown(settings, by_content=True)
    del document["prices"]
    return document


def _assumptions(sides: Iterable[Settings], results: Iterable[Result]) -> list[str]:
    found = []
    for side, result in zip(sides, results, strict=True):
        found += result.assumptions
        if set(side.prices.tables or ()) - {result.tables[-1].name, RECORDED}:
            found.append("The price tables that the settings name are not used. Give one with `--prices`.")
        if result.mode == "off" and result.tables[-1].off_is_hypothetical:
            found.append("`off` is hypothetical: a provider here has no switch for its cache.")
        if attribution := result.attribution(result.mode, result.tables[-1].name):
            found += [f"`{name}` is unavailable on these logs or models." for name in attribution.unavailable]
            found += [f"`{row.layer}`: {text}" for row in attribution.layers for text in row.assumptions]
    return list(dict.fromkeys(found))
