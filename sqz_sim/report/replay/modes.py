"""Cache modes side by side, and the grid of modes and price tables."""

from collections.abc import Sequence

from sqz_sim.engine.result import PricedBill, Result, ScenarioBill, Table
from sqz_sim.report import blocks
from sqz_sim.report.blocks import Cell, tone_of_saving
from sqz_sim.report.numbers import change, count, dollars, duration, share, tokens
from sqz_sim.report.text import listed, name

_MEANINGS = {
    "off": "no cache",
    "short": "the short cache window throughout",
    "long": "the long cache window throughout",
    "auto": "the long cache window only when pauses justify it",
    "as-recorded": "the cache windows that the agent used",
    "optimal": "the best cache windows, in hindsight",
}


def meaning(mode: str) -> str:
    return f"{name(mode)} means {_MEANINGS[mode]}." if mode in _MEANINGS else ""


def mode_cell(mode: str, table: Table) -> Cell:
    window_s = {"short": table.short_s, "long": table.long_s}.get(mode)
    remark = "hypothetical" if mode == "off" and table.off_is_hypothetical else window_s and duration(window_s)
    return Cell(name(mode) + (f" ({remark})" if remark else ""), detail=_MEANINGS.get(mode, ""))


def cheapest(result: Result, table: Table) -> str:
    """Of the modes that one can choose in advance, with the layers or without."""
    choices = [mode for mode in result.modes if mode != "optimal"]
    bills = [result.scenario(mode, layers, table.name) for layers in ([], result.layers) for mode in choices]
    least = min(bills, key=lambda bill: bill.usd or 0, default=None)
    if len(choices) < 2 or least is None or least.usd is None:
        return ""
    tied = dict.fromkeys(bill.cache for bill in bills if (bill.usd, bill.layers) == (least.usd, least.layers))
    how = f" {'with' if least.layers else 'without'} the layers" * bool(result.layers)
    titles = listed([mode_cell(mode, table).text for mode in tied])
    return f"Cheapest for this work: {titles}{how}, at {dollars(least.usd)}."


def bills_table(result: Result, table: Table, *, narrow: bool = False) -> blocks.Table:
    """Each mode's bill, or its tokens where nothing has a price. A `narrow` one gives changes as shares alone."""
    stacks = [("No layers", []), ("With layers", result.layers)][: 2 if result.layers else 1]
    priced = result.scenario(result.mode, None, table.name).usd is not None
    columns = ["Cache mode"]
    for title, _ in stacks:
        columns += [title, "vs recorded"] if priced else [f"Tokens, {title.lower()}", "From cache"]
    rows = []
    for mode in result.modes:
        bills = [result.scenario(mode, layers, table.name) for _, layers in stacks]
        rows.append([mode_cell(mode, table), *(cell for bill in bills for cell in _bill_cells(bill, narrow))])
    return blocks.Table(columns, rows)


def _bill_cells(bill: ScenarioBill, narrow: bool) -> list[str | Cell]:
    if bill.usd is None:
        return [tokens(bill.prompt_tokens), share(bill.cache_effect.served_share)]
    moved = share(bill.change_share, signed=True) if narrow else change(bill.change_usd, bill.change_share)
    return [dollars(bill.usd), Cell(moved, tone_of_saving(-(bill.change_usd or 0)))]


def tokens_table(result: Result, table: Table) -> blocks.Table:
    """Without layers."""
    bills: list[tuple[str, PricedBill]] = [("In the logs", result.recorded)]
    bills += [(mode_cell(mode, table).text, result.scenario(mode, None, table.name)) for mode in result.modes]
    columns = ["Cache read", "Short write", "Long write", "Uncached", "Output"]
    columns += ["Reads' discount", "Writes' premium", "Cache effect"]
    return blocks.Table(["Cache mode", *columns], [[title, *_token_cells(bill)] for title, bill in bills])


def _token_cells(bill: PricedBill) -> list[str | Cell]:
    effect = bill.cache_effect
    cached = (bill.cache_read_tokens, bill.cache_write_short_tokens, bill.cache_write_long_tokens)
    return [
        *map(tokens, (*cached, bill.input_tokens, bill.output_tokens)),
        dollars(effect.read_discount_usd),
        dollars(effect.write_premium_usd),
        Cell(dollars(effect.net_usd), tone_of_saving(effect.net_usd)),
    ]


def grid(result: Result, tables: Sequence[Table]) -> blocks.Table:
    """With the chosen layers."""
    rows = []
    for table in tables:
        title = f"{name(table.name, 28)}{' (estimate)' * table.estimate}"
        windows = " and ".join(dict.fromkeys(duration(each) for each in (table.short_s, table.long_s) if each))
        cells = [_grid_cell(result, mode, table) for mode in result.modes]
        rows.append([Cell(title, detail=windows and f"cache lasts {windows}"), *cells])
    return blocks.Table(["Price table", *map(name, result.modes)], rows)


def _grid_cell(result: Result, mode: str, table: Table) -> Cell:
    bare, layered = (result.scenario(mode, layers, table.name).usd for layers in ([], result.layers))
    mark = "\N{DAGGER}" * (mode == "off" and table.off_is_hypothetical)
    if not (result.layers and bare and layered):
        return Cell(dollars(layered) + mark)
    return Cell(dollars(layered) + mark, "bad" if layered > bare else "", detail=f"{dollars(bare)} without")


def grid_notes(result: Result, tables: Sequence[Table]) -> list[str]:
    hypothetical = "off" in result.modes and any(table.off_is_hypothetical for table in tables)
    notes = ["\N{DAGGER} Hypothetical: this provider's cache cannot be turned off."] * hypothetical
    notes += [
        f"{count(table.oversize_requests, 'prompt')} would not fit the context window of {name(table.name)}."
        for table in tables
        if table.oversize_requests
    ]
    if unpriced := result.inputs.unpriced_requests:
        notes.append(f"The estimates include {count(unpriced, 'request')} that the recorded prices leave out.")
    left_out = len(result.tables) - len(tables)
    return notes + [f"The JSON has {count(left_out, 'more price table')}."] * bool(left_out)
