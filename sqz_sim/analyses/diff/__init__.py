"""`diff`: two saved results, and whether the bill moved through more work or through dearer work."""

from collections import defaultdict
from typing import Literal

import msgspec
from msgspec import Struct

from sqz_sim.analyses.diff.gaps import Gaps, gaps_between
from sqz_sim.analyses.diff.saved import Saved, SavedScenario, open_saved
from sqz_sim.analyses.layered import ItemisedBill, Layered
from sqz_sim.analyses.measures import Change, SessionChange, SettingChange, change, changed_settings, without_noise
from sqz_sim.analyses.side_names import side_names
from sqz_sim.analyses.threshold import Check, Threshold
from sqz_sim.core.datafiles import PathLike, as_path
from sqz_sim.engine.result import SCHEMA_VERSION, Bill, Result, brief

_COUNTS = [name for name in Bill.__struct_fields__ if "usd" not in name and name != "weighted_tokens"]


class DearerParts(Struct, kw_only=True):
    """They add up to `dearer_work_usd`."""

    prompt_size_usd: float
    prompt_rate_usd: float
    """The price of the mean prompt token, which follows cache hits, models and list prices."""
    output_usd: float


class Parts(Struct, kw_only=True):
    """The two add up to the change."""

    more_work_usd: float
    """The added requests, at base's cost a request."""
    dearer_work_usd: float
    """The change in cost a request, over head's requests."""
    dearer: DearerParts | None
    """None where token counts include requests that have no price."""


class ScenarioChange(Struct, kw_only=True):
    cache: str
    layers: list[str]
    prices: str
    change: Change


class RecordedBill(ItemisedBill, kw_only=True):
    name: str
    """Of the file, without its folder."""
    usd_per_request: float | None
    unpriced_models: list[str]
    price_list: str | None
    price_tables: list[str]
    models: list[str]
    start: str | None
    end: str | None
    filters: dict[str, str]
    layered: Layered | None
    """Under a mode that both sides hold, if there is one."""


class Diff(Struct, kw_only=True):
    """`change` and `parts` are of the recorded bills."""

    schema_version: int = SCHEMA_VERSION
    kind: Literal["diff"] = "diff"
    change: Change
    comparable: bool
    """False if the logs differ in what they leave out, so that the change may not be the work's."""
    incomparable_reasons: list[str]
    prompt_change: Change | None
    """The change in the prompts' dollars, where only output counts keep the whole bills from being compared."""
    parts: Parts | None
    """None unless the bills are comparable."""
    fail_over: Check | None
    base: RecordedBill
    head: RecordedBill
    scenarios: list[ScenarioChange]
    """Each mode and price table that both hold: without layers, and with the most layers that both have."""
    changed_sessions: list[SessionChange]
    """Largest change first. Empty unless the bills are comparable."""
    changed_settings: list[SettingChange]
    warnings: list[str]

    def __repr__(self) -> str:
        bills = f"base {brief(self.base.usd)}, head {brief(self.head.usd)}{', not comparable' * (not self.comparable)}"
        return f"<Diff: {bills}; warnings {len(self.warnings)}>"


def diff(base: Result | PathLike, head: Result | PathLike, *, fail_over: str | None = None) -> Diff:
    """Measure one result's recorded bill against another's. Each is a result, or the JSON file of one.

    `fail_over` is a rise such as `5%` or `$2`; the outcome is in the diff, and nothing is raised.
    """
    from sqz_sim.analyses.diff.sessions import changed_sessions

    threshold = None if fail_over is None else Threshold.parse(fail_over)
    before, after = _opened(base), _opened(head)
    total = change(before.recorded.usd, after.recorded.usd)
    settings = changed_settings(before.settings, after.settings) if before.settings and after.settings else []
    names = side_names(base, head)
    gaps = gaps_between(before, after, names)
    mode = next((mode for mode in (after.mode, *after.modes[::-1]) if mode in {*before.modes} & {*after.modes}), None)
    return Diff(
        change=total,
        comparable=not gaps.reasons,
        incomparable_reasons=gaps.reasons,
        prompt_change=change(before.recorded.input_usd, after.recorded.input_usd) if gaps.only_output else None,
        parts=None if gaps.reasons else _parts(before, after),
        fail_over=_check(threshold, total, gaps, (before, after)) if threshold else None,
        base=_bill(before, names[0], mode),
        head=_bill(after, names[1], mode),
        scenarios=_scenarios(before, after),
        changed_sessions=[] if gaps.reasons else changed_sessions(before, after, names),
        changed_settings=settings,
        warnings=[*_mismatches(before, after, settings), *_omissions(names[0], before), *_omissions(names[1], after)],
    )


def _opened(source: Result | PathLike) -> Saved:
    if isinstance(source, Result):
        return msgspec.json.decode(msgspec.json.encode(source), type=Saved)
    return open_saved(as_path(source))


def _bill(side: Saved, name: str, mode: str | None) -> RecordedBill:
    usd, requests = side.recorded.usd, side.priced_requests
    return RecordedBill(
        **msgspec.structs.asdict(side.recorded),
        name=name,
        usd_per_request=usd / requests if usd is not None and requests else None,
        unpriced_models=side.unpriced_models,
        price_list=side.price_list,
        price_tables=side.price_tables,
        models=list(side.inputs.models),
        start=side.inputs.start,
        end=side.inputs.end,
        filters=side.inputs.filters,
        layered=side.layered(mode) if mode else None,
    )


def _parts(before: Saved, after: Saved) -> Parts | None:
    base, head = before.recorded, after.recorded
    if base.usd is None or head.usd is None or not before.priced_requests or after.priced_requests is None:
        return None
    growth = after.priced_requests / before.priced_requests
    unpriced = before.unpriced_models or after.unpriced_models
    dearer = None
    if not unpriced and base.input_usd is not None and head.input_usd is not None and base.prompt_tokens:
        at_base_rate = base.input_usd * head.prompt_tokens / base.prompt_tokens
        dearer = DearerParts(
            prompt_size_usd=without_noise(at_base_rate - base.input_usd * growth),
            prompt_rate_usd=without_noise(head.input_usd - at_base_rate),
            output_usd=without_noise(head.usd - head.input_usd - (base.usd - base.input_usd) * growth),
        )
    return Parts(
        more_work_usd=without_noise(base.usd * (growth - 1)),
        dearer_work_usd=without_noise(head.usd - base.usd * growth),
        dearer=dearer,
    )


def _check(threshold: Threshold, total: Change, gaps: Gaps, sides: tuple[Saved, Saved]) -> Check:
    unpriced = max(
        1 - (side.priced_requests or 0) / max(1, side.recorded.requests) if side.unpriced_models else 0
        for side in sides
    )
    if gaps.reasons:
        return threshold.unchecked("unpriced" if unpriced else "incomparable", "; ".join(gaps.reasons))
    return threshold.check(total, unpriced, gaps.doubt_share)


def _scenarios(before: Saved, after: Saved) -> list[ScenarioChange]:
    def key(row: SavedScenario) -> tuple[str, str, frozenset[str]]:
        return row.prices, row.cache, frozenset(row.layers)

    earlier = {key(row): row for row in before.scenarios}
    shared = defaultdict(list)
    for row in after.scenarios:
        if twin := earlier.get(key(row)):
            found = ScenarioChange(
                cache=row.cache, layers=row.layers, prices=row.prices, change=change(twin.usd, row.usd)
            )
            shared[row.prices, row.cache].append(found)
    kept = []
    for rows in shared.values():
        fullest = max(rows, key=lambda row: len(row.layers))
        kept += [row for row in rows if not row.layers or row is fullest]
    return kept


def _mismatches(before: Saved, after: Saved, settings: list[SettingChange]) -> list[str]:
    lists = before.price_list, after.price_list
    runs = [{(row.cache, frozenset(row.layers)) for row in side.scenarios} for side in (before, after)]
    counts = [[getattr(side.recorded, name) for name in _COUNTS] for side in (before, after)]
    warnings = []
    if all(lists) and lists[0] != lists[1]:
        warnings.append(
            "Prices differ: the results come from two price lists, and a new price shows as dearer or cheaper work. "
            "Replay both with one release to rule that out."
        )
    elif counts[0] == counts[1] and change(before.recorded.usd, after.recorded.usd).usd:
        warnings.append("Prices differ: the same tokens cost another amount, so a model or its price has changed.")
    if before.price_tables != after.price_tables:
        warnings.append("Prices differ: the results hold other price tables. Only those in both are compared.")
    if settings or runs[0] != runs[1]:
        warnings.append(
            "Settings differ. They move the replays, not the logs' own bill. To judge a setting, use `compare`."
        )
    if not (all(lists) and before.settings and after.settings):
        warnings.append("A result does not record its price list or settings, so they may differ unseen.")
    return warnings


def _omissions(name: str, side: Saved) -> list[str]:
    models, inputs = side.unpriced_models, side.inputs
    sentences = {
        f"`{name}` used a model that has no price. Its dollars leave those requests out.": models,
        f"The logs of `{name}` leave some usage out, so the true bill is higher.": side.at_least and not models,
        f"`{name}` skipped input. Lines: {side.skipped_lines:,}; unreadable files: {inputs.unreadable_files:,}.": (
            side.skipped_lines or inputs.unreadable_files
        ),
        f"`{name}` has requests with no usage, which are sized from their bytes.": inputs.estimated_requests,
    }
    return [sentence for sentence, applies in sentences.items() if applies]
