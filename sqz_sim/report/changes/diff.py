"""A diff in each form: the change, and how much of it is more work and how much dearer work."""

from sqz_sim.analyses.diff import Diff, RecordedBill
from sqz_sim.report import numbers
from sqz_sim.report.blocks import Block, Bullets, Card, Cards, Cell, Columns, Headline, Note, Section, Table
from sqz_sim.report.changes import common
from sqz_sim.report.markdown import markdown as as_markdown
from sqz_sim.report.terminal import terminal as as_terminal
from sqz_sim.report.text import name, names

_TITLE = "squeezy-sim diff"
_BRIEF_ROWS, _PAGE_ROWS = 10, 200


def terminal(diff: Diff) -> str:
    return as_terminal(common.spaced(_brief(diff)))


def markdown(diff: Diff) -> str:
    return as_markdown(_TITLE, _brief(diff))


def html(diff: Diff) -> bytes:
    from sqz_sim.report.page import page

    columns = Columns([_parts(diff), common.bills(diff.base, diff.head, diff.change)])
    return page(_TITLE, "diff: two recorded bills", [*_opening(diff), columns, *_details(diff, _PAGE_ROWS)])


def _brief(diff: Diff) -> list[Block]:
    return [
        *_opening(diff),
        _parts(diff),
        common.bills(diff.base, diff.head, diff.change),
        *_details(diff, _BRIEF_ROWS),
    ]


def _opening(diff: Diff) -> list[Block]:
    headline = f"Head {common.against_base(diff.change)}"
    if (parts := diff.parts) and (parts.more_work_usd or parts.dearer_work_usd):
        work = (
            (parts.more_work_usd, "more" if parts.more_work_usd > 0 else "less"),
            (parts.dearer_work_usd, "dearer" if parts.dearer_work_usd > 0 else "cheaper"),
        )
        headline += ": " + ", ".join(f"{numbers.dollars(usd, signed=True)} from {how} work" for usd, how in work if usd)
    cards = [_side("Base", diff.base), _side("Head", diff.head), *common.limit_cards(diff.fail_over, diff.change)]
    warnings = [Section("Warnings", [Bullets(diff.warnings), *_prices(diff)])] if diff.warnings else []
    return [Headline(f"{headline}."), Cards(cards), *warnings]


def _side(label: str, bill: RecordedBill) -> Card:
    usd = numbers.dollars(bill.usd)
    each = "" if bill.usd_per_request is None else f", at {numbers.dollars(bill.usd_per_request)} a priced request"
    unpriced = f" No price for {names(bill.unpriced_models)}." if bill.unpriced_models else ""
    return Card(label, usd, f"{usd} recorded for {numbers.count(bill.requests, 'request')}{each}.{unpriced}")


def _prices(diff: Diff) -> list[Block]:
    sides = diff.base, diff.head
    rows = []
    if diff.base.price_list != diff.head.price_list:
        rows.append(["Price list", *(name(side.price_list) if side.price_list else "not recorded" for side in sides)])
    if diff.base.price_tables != diff.head.price_tables:
        rows.append(["Price tables", *(names(side.price_tables, most=5) or "none" for side in sides)])
    return [Table(["", "Base", "Head"], rows, text_columns=3)] if rows else []


def _parts(diff: Diff) -> Section:
    title, parts = "More work, or dearer work", diff.parts
    if parts is None:
        return Section(title, ["The change cannot be split without a known count of priced requests on both sides."])
    found = {"Amount of work: number of requests": parts.more_work_usd}
    if parts.dearer:
        found["Cost of work: prompt size"] = parts.dearer.prompt_size_usd
        found["Cost of work: price of a prompt token"] = parts.dearer.prompt_rate_usd
        found["Cost of work: output"] = parts.dearer.output_usd
    else:
        found["Cost of work: price of a request"] = parts.dearer_work_usd
    largest = max(map(abs, found.values()))
    rows: list[list[str | Cell]] = [
        [label, Cell(numbers.dollars(usd, signed=True), common.tone(usd), abs(usd) / largest if usd else None)]
        for label, usd in found.items()
    ]
    rows.append(["Change", Cell(numbers.dollars(diff.change.usd, signed=True), common.tone(diff.change.usd))])
    note = Note("The price of a prompt token moves with cache hits, models and list prices.")
    return Section(title, [Table(["Part", "Dollars"], rows, strong_row=len(found)), *[note] * bool(parts.dearer)])


def _details(diff: Diff, most: int) -> list[Block]:
    blocks: list[Block] = [common.settings(diff.changed_settings, most)] if diff.changed_settings else []
    rows: list[list[str | Cell]] = [
        [name(row.prices), name(row.cache), str(len(row.layers) or "none"), *common.change_cells(row.change)]
        for row in diff.scenarios[:most]
    ]
    if rows:
        table = Table(["Prices", "Cache", "Layers", "Base", "Head", "Change"], rows, text_columns=3)
        blocks.append(Section("Replayed bills", [table, *common.more(len(diff.scenarios) - most)], folded=True))
    return blocks
