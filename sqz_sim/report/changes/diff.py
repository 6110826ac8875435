"""A diff in each form: the change, and how much of it is more work and how much dearer work."""

from msgspec.structs import replace

from sqz_sim.analyses.diff import Diff, RecordedBill
from sqz_sim.analyses.layered import itemised
from sqz_sim.report.changes import common
from sqz_sim.report.elements import (
    Bullets,
    Card,
    Cards,
    Cell,
    Element,
    Headline,
    Note,
    Row,
    Section,
    TextTable,
    bars_of_changes,
    tone_of_change,
)
from sqz_sim.report.numbers import dollars
from sqz_sim.report.parts import bills, inputs
from sqz_sim.report.text import name, names

TITLE = "squeezy-sim diff"
_BRIEF_ROWS, _PAGE_ROWS = 10, 200


def elements(diff: Diff, form: str) -> list[Element]:
    on_page, sides = form == "html", (name(diff.base.name), name(diff.head.name))
    most = _PAGE_ROWS if on_page else _BRIEF_ROWS
    found = {
        f"in {name(side.name)} with the cache {name(side.layered.cache)}": side.layered
        for side in (diff.head, diff.base)
        if side.layered
    }
    layers = common.layers(found, by_kind=on_page)
    kinds = common.bills(itemised(diff.base), itemised(diff.head), diff.change, sides)
    warnings = [Section("Warnings", [Bullets(diff.warnings), *_prices(diff, sides)], link="Warnings")]
    first = [*_opening(diff, sides), *warnings * bool(diff.warnings), *_parts(diff)]
    first += [replace(each, link="Layers") for each in layers[:1]]
    if diff.changed_sessions:
        intro = "Sessions are matched by id, so two separate runs share none."
        first.append(common.sessions(intro, diff.changed_sessions, sides, on_page=on_page))
    first += common.settings(diff.changed_settings, sides, most)
    if form == "terminal":
        return [*first, kinds]
    return [*first, *(replace(each, folded=not on_page) for each in (kinds, *layers[1:])), *_replays(diff, sides, most)]


def _opening(diff: Diff, sides: common.Sides) -> list[Element]:
    both = diff.base, diff.head
    lines = [bills.BillRow(f"{name(side.name)}, as in its logs", itemised(side)) for side in both]
    about = "Two runs of a coding agent, each at the API list prices of its own models."
    if replays := [(side.name, side.layered) for side in both if side.layered]:
        lines += [
            line
            for title, found in replays
            for line in bills.without_and_with(f"{name(title)}, cache {name(found.cache)}", found)
        ]
        about += f" Each is also replayed. {bills.mode_meanings(*(found.cache for _, found in replays))}"
        about += f" {bills.LAYERS}" * any(found.stack for _, found in replays)
    cards = [*map(_side, both), *common.limit_cards(diff.fail_over, diff.change)]
    gaps = Bullets([f"{reason[0].upper()}{reason[1:]}." for reason in diff.incomparable_reasons])
    return [Headline(_headline(diff, sides)), gaps, Note(about), *bills.side_by_side(lines), Cards(cards)]


def _headline(diff: Diff, sides: common.Sides) -> str:
    if not diff.comparable:
        prompts = f" Without output, {common.against(diff.prompt_change, sides)}." if diff.prompt_change else ""
        return f"{sides[1]} cannot be compared with {sides[0]}: their logs have different gaps.{prompts}"
    headline = common.against(diff.change, sides)
    if (parts := diff.parts) and (parts.more_work_usd or parts.dearer_work_usd):
        work = (
            (parts.more_work_usd, "more" if parts.more_work_usd > 0 else "fewer"),
            (parts.dearer_work_usd, "dearer" if parts.dearer_work_usd > 0 else "cheaper"),
        )
        headline += ": " + ", ".join(f"{dollars(usd, signed=True)} from {how} requests" for usd, how in work if usd)
    return f"{headline}."


def _side(bill: RecordedBill) -> Card:
    sentence = f"{inputs.work(bill.requests, bill.models, bill.start, bill.end, bill.filters)}."
    sentence += "" if bill.usd_per_request is None else f" A priced request costs {dollars(bill.usd_per_request)}."
    sentence += f" No price for {names(bill.unpriced_models)}." * bool(bill.unpriced_models)
    return Card(name(bill.name), dollars(bill.usd), sentence)


def _prices(diff: Diff, sides: common.Sides) -> list[Element]:
    both = diff.base, diff.head
    rows = []
    if diff.base.price_list != diff.head.price_list:
        rows.append(["Price list", *(name(side.price_list) if side.price_list else "not recorded" for side in both)])
    if diff.base.price_tables != diff.head.price_tables:
        rows.append(["Price tables", *(names(side.price_tables, most=5) or "none" for side in both)])
    return [TextTable(["", *sides], rows, text_columns=3)] if rows else []


def _parts(diff: Diff) -> list[Element]:
    if (parts := diff.parts) is None:
        return []
    found = [("Number of requests", "more or less work, at the earlier cost of a request", parts.more_work_usd)]
    if dearer := parts.dearer:
        found += [
            ("Size of a prompt", "tokens sent in each request", dearer.prompt_size_usd),
            ("Price of a token sent", "moves with cache hits, models and list prices", dearer.prompt_rate_usd),
            ("Output", "the cost of each reply", dearer.output_usd),
        ]
    else:
        found.append(("Cost of a request", "", parts.dearer_work_usd))
    sizes = [*(usd for *_, usd in found), diff.change.usd]
    cells = [
        Cell(dollars(usd, signed=True), tone_of_change(usd), bar)
        for usd, bar in zip(sizes, bars_of_changes(sizes), strict=True)
    ]
    rows = [[Cell(title, detail=detail), cell] for (title, detail, _), cell in zip(found, cells, strict=False)]
    table = TextTable(["Cause", "Change in cost"], rows, total=["In all", cells[-1]])
    return [Section("Why the cost moved", [table], link="Causes")]


def _replays(diff: Diff, sides: common.Sides, most: int) -> list[Element]:
    rows: list[Row] = [
        [name(row.prices), name(row.cache), str(len(row.layers) or "none"), *common.change_cells(row.change)]
        for row in diff.scenarios[:most]
    ]
    table = TextTable(["Prices", "Cache", "Layers", *sides, "Change"], rows, text_columns=3)
    found: list[Element] = [table, common.more(len(diff.scenarios) - most)]
    return [Section("Every replay that both hold", found, folded=True)] if rows else []
