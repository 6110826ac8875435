"""Bills side by side, in tokens and dollars: the table and picture that every report opens with."""

from collections.abc import Sequence
from typing import NamedTuple

from sqz_sim.analyses.layered import ItemisedBill, Layered
from sqz_sim.report.elements import Bar, Cell, Element, Legend, Row, Sketch, Terms, TextTable, tone_of_change
from sqz_sim.report.numbers import dollars, effect, tokens
from sqz_sim.report.parts.ranges import range_detail

KINDS = {
    "cache_read": "Read from the cache",
    "cache_write": "Written to the cache",
    "input": "Sent uncached",
    "output": "Output",
}
LAYERS = "Layers are ways to send the model less text, such as not sending a file twice."
_LEGEND = Legend(
    {
        "cache_read": "Read from the cache, at a discount",
        "cache_write": "Written to the cache, often at a premium",
        "input": "Sent uncached, at the full price",
        "output": "Output: the model's replies, in the cost only",
    }
)
_TERMS = Terms(
    {
        "Tokens sent": "all text sent to the model. Caching changes the price of tokens, not their number.",
        "Weighted tokens": "the same tokens, each counted at its price: one at a tenth of the full price counts 0.1.",
    }
)
_MODES = {
    "off": "nothing is cached",
    "short": "text is cached for the provider's shorter time",
    "long": "text is cached for the longer time, often at a higher price",
    "auto": "the provider caches text for minutes, or for longer once pauses make that pay",
    "as-recorded": "text is cached for as long as the agent really asked",
    "optimal": "each cache time is the cheapest in hindsight",
}


class BillRow(NamedTuple):
    title: str
    bill: ItemisedBill
    remark: str | Cell = ""


def mode_meaning(mode: str) -> str:
    return _MODES.get(mode, "a cache policy of your own")


def mode_meanings(*modes: str) -> str:
    return " ".join(f"With `{mode}`, {_MODES[mode]}." for mode in dict.fromkeys(modes) if mode in _MODES)


def tokens_by_kind(bill: ItemisedBill) -> dict[str, int]:
    written = bill.cache_write_short_tokens + bill.cache_write_long_tokens
    return dict(zip(KINDS, (bill.cache_read_tokens, written, bill.input_tokens, bill.output_tokens), strict=True))


def usd_by_kind(bill: ItemisedBill) -> dict[str, float]:
    """Empty where it is not known."""
    if bill.usd is None or not bill.usd_by_kind:
        return {}
    return {kind: sum(usd or 0 for key, usd in bill.usd_by_kind.items() if key.startswith(kind)) for kind in KINDS}


def layers_effect(before: ItemisedBill, after: ItemisedBill, usd: float | None, fraction: float | None) -> Cell:
    """In tokens where there is no price."""
    if usd is not None:
        return Cell(effect(usd, fraction), tone_of_change(usd), detail=range_detail(before, after), value=-usd)
    more = after.prompt_tokens - before.prompt_tokens
    text = f"{'adds' if more > 0 else 'saves'} {tokens(abs(more))} tokens" if more else "no change"
    return Cell(text, tone_of_change(more), value=-more)


def without_and_with(title: str, found: Layered) -> list[BillRow]:
    if not found.stack:
        return [BillRow(f"{title}, no layers", found.without_layers)]
    moved = layers_effect(found.without_layers, found.with_layers, found.change.usd, found.change.share)
    if found.layers and not any(row.bill for row in found.layers):
        moved = Cell("unavailable", "muted")
    return [
        BillRow(f"{title}, no layers", found.without_layers),
        BillRow(f"{title}, with layers", found.with_layers, moved),
    ]


def side_by_side(lines: Sequence[BillRow], logged: BillRow | None = None) -> list[Element]:
    """`logged` is the bill in the logs, which stands apart below the replays."""
    every = [*lines, *filter(None, [logged])]
    most_tokens = max(max(line.bill.prompt_tokens, line.bill.weighted_tokens or 0) for line in every) or 1
    most_usd = max(line.bill.usd or 0 for line in every) or 1
    columns = ["", "Tokens sent", "Weighted tokens", "Cost", "The layers' effect"]
    columns = columns if any(line.remark for line in every) else columns[:-1]

    def row(line: BillRow) -> Row:
        bill = line.bill
        sent = [(kind, size / most_tokens) for kind, size in tokens_by_kind(bill).items() if kind != "output"]
        cost = [(kind, usd / most_usd) for kind, usd in (usd_by_kind(bill) or {"plain": bill.usd or 0}).items()]
        cells: Row = [
            line.title,
            Cell(tokens(bill.prompt_tokens), bar=Bar(sent)),
            Cell(tokens(bill.weighted_tokens), bar=Bar([("plain", (bill.weighted_tokens or 0) / most_tokens)])),
            Cell(dollars(bill.usd), bar=Bar(cost)),
            line.remark,
        ]
        return cells[: len(columns)]

    table = TextTable(columns, [row(line) for line in lines], total=logged and row(logged), lead=True)
    return [table, _LEGEND, _TERMS, _sketch(every)]


def _sketch(lines: Sequence[BillRow]) -> Sketch:
    if any(line.bill.usd is None for line in lines):
        return Sketch("Tokens sent", [(line.title, line.bill.prompt_tokens) for line in lines])
    return Sketch("Cost in dollars", [(line.title, line.bill.usd or 0) for line in lines])
