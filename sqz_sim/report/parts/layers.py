"""Each layer's tokens and dollars, without it and with it, and why one loses."""

from collections.abc import Callable

from msgspec.structs import replace

from sqz_sim.analyses.layered import ItemisedBill, LayerBill, Layered
from sqz_sim.report.elements import Bullets, Cell, Element, Row, Section, Terms, TextTable, bars_of_changes
from sqz_sim.report.numbers import count, dollars, tokens
from sqz_sim.report.parts.bills import KINDS, layers_effect, tokens_by_kind, usd_by_kind
from sqz_sim.report.text import in_brackets, label, name

TO = " \N{RIGHTWARDS ARROW} "
_TAGS = {
    "measured": "follows from the logs alone.",
    "assumed": "also rests on a guess about what the agent would do.",
    "unavailable": "cannot be replayed on these logs or models, which is not a saving of zero.",
    "lossy": "takes text from the model, which can make its work worse.",
    "gated": "clears old text only when that should pay for the cache that it breaks.",
    "ungated": "clears old text whatever that does to the cache.",
}
_REMARKS = {
    "range": "from the best case of those guesses to the worst.",
    "refetch": "removed text that the agent later quoted, so it is paid for again.",
}


def layer_elements(found: Layered, *, by_kind: bool) -> list[Element]:
    if not found.layers:
        return []
    tags = {tag: text for tag, text in _TAGS.items() if any(tag in _tags(row) for row in found.layers)}
    remarks = " ".join(_effect(found, row).detail for row in _with_total(found))
    tags |= {word: text for word, text in _REMARKS.items() if word in remarks}
    losses = [_loss(found.without_layers, row.layer, row.bill) for row in _ranked(found) if row.bill]
    elements: list[Element] = [_table(found), *[Terms(tags)] * bool(tags), Bullets(list(filter(None, losses)))]
    return [*elements, Section("By kind of token", [_kinds_table(found)])] if by_kind else elements


def best_and_worst(found: Layered, *, explained: bool = False) -> str:
    def verdict(row: LayerBill) -> str:
        meaning = in_brackets(row.summary) * explained
        text = _effect(found, row).text.partition(" (")[0]
        return f"{name(row.layer)}{meaning} {'changes nothing' if text == 'no change' else text}"

    ranked = _ranked(found)
    if len(ranked) < 2:
        return ""
    if _effect(found, ranked[0]).value == _effect(found, ranked[-1]).value == 0:
        return "No layer changes anything alone."
    return f"Best: {verdict(ranked[0])}. Worst: {verdict(ranked[-1])}."


def _tags(row: LayerBill) -> list[str]:
    gate = "" if row.gated is None else "gated" if row.gated else "ungated"
    return list(filter(None, [row.basis, *(["lossy" * bool(row.lossy), gate] if row.bill else [])]))


def _ranked(found: Layered) -> list[LayerBill]:
    return sorted((row for row in found.layers if row.bill), key=lambda row: -(_effect(found, row).value or 0))


def _effect(found: Layered, row: LayerBill) -> Cell:
    if not (row.bill and row.change):
        return Cell("unavailable", "muted")
    cell = layers_effect(found.without_layers, row.bill, row.change.usd, row.change.share)
    fetched = count(row.bill.refetches, "refetch", "refetches") if row.bill.refetches else ""
    return replace(cell, detail="; ".join(filter(None, [cell.detail, fetched])))


def _with_total(found: Layered) -> list[LayerBill]:
    """Last comes the row for all of them, if there are several."""
    together = LayerBill(layer="", bill=found.with_layers, change=found.change)
    return [*found.layers, together] if found.layers[1:] and any(row.bill for row in found.layers) else found.layers


def _split(columns: list[str], found: Layered, rows: list[Row]) -> TextTable:
    total = rows[-1] if len(rows) > len(found.layers) else None
    return TextTable(columns, rows[: len(found.layers)], total=total, explained=True)


def _from_to(before: float | None, after: float | None, write: Callable[..., str]) -> Cell:
    """The change is spelt out below, since rounding can hide it."""
    if before is None or after is None:
        return Cell(write(None), "muted")
    moved = write(after - before, signed=True) if after != before else ""
    return Cell(write(before) + TO + write(after), detail=moved, value=after)


def _table(found: Layered) -> TextTable:
    bare, shown = found.without_layers, _with_total(found)
    effects = [_effect(found, row) for row in shown]
    rows: list[Row] = []
    for row, cell, bar in zip(shown, effects, bars_of_changes([-(cell.value or 0) for cell in effects]), strict=True):
        tags = ", ".join(_tags(row))
        about = f"{label(row.summary, 120) * bool(row.summary)} {f'({tags})' * bool(tags)}".strip()
        title = Cell(name(row.layer), detail=about) if row.layer else "All together"
        if row.bill is None:
            rows.append([title, "", "", "", cell])
            continue
        sent = _from_to(bare.prompt_tokens, row.bill.prompt_tokens, tokens)
        weighted = _from_to(bare.weighted_tokens, row.bill.weighted_tokens, tokens)
        cost = replace(_from_to(bare.usd, row.bill.usd, dollars), detail="")
        rows.append([title, sent, weighted, cost, replace(cell, bar=bar)])
    return _split([f"Without{TO}with", "Tokens sent", "Weighted", "Cost", "Effect"], found, rows)


def _kinds_table(found: Layered) -> TextTable:
    sizes, costs = tokens_by_kind(found.without_layers), usd_by_kind(found.without_layers)

    def cells(bill: ItemisedBill) -> list[Cell]:
        usd = {kind: dollars(costs[kind]) + TO + dollars(cost) for kind, cost in usd_by_kind(bill).items()}
        return [
            Cell(tokens(sizes[kind]) + TO + tokens(size), detail=usd.get(kind, ""), value=size)
            for kind, size in tokens_by_kind(bill).items()
        ]

    rows: list[Row] = [
        [name(row.layer) if row.layer else "All together", *(cells(row.bill) if row.bill else [""] * len(KINDS))]
        for row in _with_total(found)
    ]
    return _split([f"Tokens and cost, without{TO}with", *KINDS.values()], found, rows)


def _loss(bare: ItemisedBill, layer: str, bill: ItemisedBill) -> str:
    """Nothing, unless the layer raises the bill."""
    if bare.usd is None or bill.usd is None or bill.usd <= bare.usd:
        return ""
    before, after = tokens_by_kind(bare), tokens_by_kind(bill)
    costs = {kind: usd - usd_by_kind(bare)[kind] for kind, usd in usd_by_kind(bill).items()}
    fewer, extra = bare.prompt_tokens - bill.prompt_tokens, bill.requests - bare.requests
    again = after["cache_write"] + after["input"] - before["cache_write"] - before["input"]
    reasons = []
    if fewer > 0 and after["cache_read"] < before["cache_read"]:
        worth = f" ({dollars(costs['cache_read'])})" if costs else ""
        reasons.append(f"What it saves is only cheap reads from the cache{worth}.")
    if again > 0 and before["cache_read"] and after["cache_read"] < before["cache_read"]:
        worth = f" ({dollars(costs['cache_write'] + costs['input'], signed=True)})" if costs else ""
        reasons.append(f"It changes text that was cached, so {tokens(again)} more tokens get no discount{worth}.")
    if extra > 0:
        reasons.append(f"It takes {count(extra, 'extra request')}, with the whole prompt each time.")
    size = f"{tokens(abs(fewer))} {'fewer tokens, yet' if fewer > 0 else 'more tokens, and'}"
    return " ".join([f"{name(layer)} sends {size} adds {dollars(bill.usd - bare.usd)}.", *reasons])
