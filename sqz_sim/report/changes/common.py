"""The blocks that a comparison and a diff both have."""

import json
from collections.abc import Sequence

import msgspec

from sqz_sim.analyses.measures import Change, SettingChange
from sqz_sim.analyses.threshold import Check
from sqz_sim.engine.result import Bill
from sqz_sim.report import numbers
from sqz_sim.report.blocks import Block, Card, Cell, Note, Section, Table, Tone, tone_of_saving
from sqz_sim.report.text import name

_TOKENS = {
    "Uncached tokens": "input_tokens",
    "Cache reads": "cache_read_tokens",
    "Short writes": "cache_write_short_tokens",
    "Long writes": "cache_write_long_tokens",
    "Output tokens": "output_tokens",
}


def tone(usd: float | None) -> Tone:
    return tone_of_saving(usd and -usd)


def against_base(change: Change) -> str:
    """Such as `costs $1.20 (4.0%) more than base`."""
    if not change.usd:
        return "costs the same as base" if change.usd == 0 else "cannot be priced against base"
    share = "" if change.share is None else f" ({numbers.share(abs(change.share))})"
    return f"costs {numbers.dollars(abs(change.usd))}{share} {'more' if change.usd > 0 else 'less'} than base"


def change_cells(change: Change) -> list[Cell]:
    moved = Cell(numbers.change(change.usd, change.share), tone(change.usd))
    return [Cell(numbers.dollars(change.base_usd)), Cell(numbers.dollars(change.head_usd)), moved]


def bills(base: Bill, head: Bill, change: Change) -> Section:
    def row(label: str, before: int, after: int) -> list[str | Cell]:
        return [label, numbers.tokens(before), numbers.tokens(after), numbers.tokens(after - before, signed=True)]

    rows = [row("Requests", base.requests, head.requests)]
    rows += [row(label, getattr(base, field), getattr(head, field)) for label, field in _TOKENS.items()]
    rows.append(["Bill", *change_cells(msgspec.structs.replace(change, share=None))])
    return Section("The two bills", [Table(["", "Base", "Head", "Change"], rows, strong_row=len(rows) - 1)])


def settings(changes: Sequence[SettingChange], most: int = 50) -> Section:
    def shown(value: object) -> str:
        if value is None:
            return "not set"
        return name(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))

    rows = [[name(each.name), shown(each.base), shown(each.head)] for each in changes[:most]]
    table: Block = Table(["Setting", "Base", "Head"], rows, text_columns=3) if rows else "None."
    return Section("Changed settings", [table, *more(len(changes) - most)])


def more(count: int) -> list[Block]:
    return [Note(f"And {count:,} more, which the JSON lists.")] if count > 0 else []


def limit_cards(check: Check | None, change: Change) -> list[Card]:
    if check is None:
        return []
    allowed = f" ({numbers.dollars(check.allowed_usd)})" if check.limit.endswith("%") else ""
    moved = numbers.change(change.usd, change.share)
    if check.outcome == "unpriced":
        sentence = f"Not checked: requests with no price could hide a rise of over {check.limit}."
        return [Card("Limit", "Not checked", sentence, "bad")]
    figure = check.outcome.capitalize()
    sentence = f"{figure} the limit: the change is {moved}, and a rise of {check.limit}{allowed} is allowed."
    return [Card("Limit", figure, sentence, "bad" if check.outcome == "over" else "good")]


def spaced(blocks: Sequence[Block]) -> list[Block]:
    """With a blank line between, for a terminal."""
    return [each for block in blocks for each in ("", block)][1:]
