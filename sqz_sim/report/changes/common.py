"""The elements that a comparison and a diff both have."""

import json
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from sqz_sim.analyses.layered import ItemisedBill, Layered
from sqz_sim.analyses.measures import Change, SessionChange, SettingChange
from sqz_sim.analyses.threshold import Check
from sqz_sim.report import numbers
from sqz_sim.report.elements import Card, Cell, Element, Note, Row, Section, TextTable, bars_of_changes, tone_of_change
from sqz_sim.report.numbers import dollars, tokens
from sqz_sim.report.parts.bills import KINDS, tokens_by_kind, usd_by_kind
from sqz_sim.report.parts.layers import best_and_worst, layer_elements
from sqz_sim.report.text import name

_BRIEF_SESSIONS, _PAGE_SESSIONS = 5, 10_000
# Enough of an id for `--session`, which takes the start of one.
_SESSION_LETTERS = 13

Sides = tuple[str, str]
"""What the two sides are called, the one measured against first. Each has been through `text.name`."""


def against(change: Change, sides: Sides) -> str:
    """Such as `auto costs $1.20 (4.0%) more than off`."""
    if not change.usd:
        return f"{sides[1]} {'costs the same as' if change.usd == 0 else 'cannot be priced against'} {sides[0]}"
    size = numbers.effect(change.usd, change.share).partition(" ")[2]
    return f"{sides[1]} costs {size} {'more' if change.usd > 0 else 'less'} than {sides[0]}"


def change_cells(change: Change) -> list[Cell]:
    moved = Cell(numbers.change(change.usd, change.share), tone_of_change(change.usd), value=change.usd)
    return [Cell(dollars(change.base_usd)), Cell(dollars(change.head_usd)), moved]


def bills(before: ItemisedBill, after: ItemisedBill, change: Change, sides: Sides) -> Section:
    sizes, costs = [tokens_by_kind(before), tokens_by_kind(after)], [usd_by_kind(before), usd_by_kind(after)]

    def row(title: str, old: int, new: int, kind: str = "") -> Row:
        usd = [""] * 3
        if kind and all(costs):
            usd = [*(dollars(cost[kind]) for cost in costs), dollars(costs[1][kind] - costs[0][kind], signed=True)]
        texts = tokens(old), tokens(new), tokens(new - old, signed=True)
        return [title, *(Cell(text, detail=detail) for text, detail in zip(texts, usd, strict=True))]

    rows = [row("Requests", before.requests, after.requests)]
    rows += [row(title, sizes[0][kind], sizes[1][kind], kind) for kind, title in KINDS.items()]
    table = TextTable(["", *sides, "Change"], rows, total=["Cost", *change_cells(change)])
    return Section("Both bills, by kind of token", [table], link="Tokens")


def layers(found: Mapping[str, Layered | None], *, by_kind: bool) -> list[Section]:
    """A table for each side that has layers, by the words that say which it is."""
    return [
        Section(f"Each layer alone, {which}", [Note(best_and_worst(side)), *layer_elements(side, by_kind=by_kind)])
        for which, side in found.items()
        if side and side.layers
    ]


def sessions(intro: str, changed: Sequence[SessionChange], sides: Sides, *, on_page: bool) -> Section:
    shown = changed[: _PAGE_SESSIONS if on_page else _BRIEF_SESSIONS]
    rows: list[Row] = []
    for each, bar in zip(shown, bars_of_changes([each.change.usd for each in shown]), strict=True):
        before, after, moved = change_cells(each.change)
        which = name(each.session if on_page else each.session[:_SESSION_LETTERS])
        title = Cell(which, detail=numbers.local_time(each.start) if each.start else "")
        rows.append([title, each.cause, before, after, replace(moved, bar=bar)])
    table = TextTable(["Session", "Main cause", *sides, "Change"], rows, text_columns=2)
    rest = more(len(changed) - len(shown), "more with smaller changes")
    return Section("Sessions that changed", [intro, *[table] * bool(rows), rest], link="Sessions")


def settings(changes: Sequence[SettingChange], sides: Sides, most: int = 50) -> list[Element]:
    def shown(value: object) -> str:
        if value is None or value == "":
            return "not set"
        return name(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))

    rows = [[name(each.name), shown(each.base), shown(each.head)] for each in changes[:most]]
    table = TextTable(["Setting", *sides], rows, text_columns=3)
    return [Section("Settings that differ", [table, more(len(changes) - most)], link="Settings")] if rows else []


def more(count: int, what: str = "more") -> Note:
    return Note(f"And {count:,} {what}, which the JSON lists." * (count > 0))


def limit_cards(check: Check | None, change: Change) -> list[Card]:
    if check is None:
        return []
    if check.reason:
        return [Card("Limit", "Not checked", f"A rise of over {check.limit} could go unseen ({check.reason}).", "bad")]
    allowed = check.limit + f" ({dollars(check.allowed_usd)})" * check.limit.endswith("%")
    sentence = f"The change is {numbers.change(change.usd, change.share)}, and a rise of {allowed} is allowed."
    is_over = check.outcome == "over"
    return [Card("Limit", f"{check.outcome.capitalize()} the limit", sentence, "bad" if is_over else "good")]
