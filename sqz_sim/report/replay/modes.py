"""Cache modes side by side, and the grid of modes and price tables."""

from collections.abc import Sequence

from sqz_sim.analyses.layered import itemised
from sqz_sim.engine.result import PriceTableInfo, Result, ScenarioBill
from sqz_sim.report.elements import Bar, Cell, Element, Note, Row, Section, TextTable, tone_of_change
from sqz_sim.report.numbers import count, dollars, duration, share, tokens
from sqz_sim.report.parts.bills import KINDS, mode_meaning, tokens_by_kind, usd_by_kind
from sqz_sim.report.text import listed, name


def mode_elements(result: Result, table: PriceTableInfo) -> list[Element]:
    key = "The cache's saving is the discount on what was read from it, less the premium on what was written to it."
    by_kind = Section("By kind of token, without layers", [_kinds_table(result, table), Note(key)], folded=True)
    return [_cheapest(result, table), bills_table(result, table), by_kind]


def _title(mode: str, table: PriceTableInfo) -> Cell:
    window_s = {"short": table.short_s, "long": table.long_s}.get(mode)
    remark = "hypothetical" if mode == "off" and table.off_is_hypothetical else window_s and duration(window_s)
    return Cell(name(mode) + (f" ({remark})" if remark else ""), detail=mode_meaning(mode))


def _cheapest(result: Result, table: PriceTableInfo) -> str:
    """Of the modes that one can choose in advance, with the layers or without."""
    choices = [mode for mode in result.modes if mode != "optimal"]
    bills = [result.scenario(mode, layers, table.name) for layers in ([], result.layers) for mode in choices]
    least = min(bills, key=lambda bill: bill.usd or 0, default=None)
    if len(choices) < 2 or least is None or least.usd is None:
        return ""
    tied = dict.fromkeys(bill.cache for bill in bills if (bill.usd, bill.layers) == (least.usd, least.layers))
    how = f" {'with' if least.layers else 'without'} the layers" * bool(result.layers)
    titles = listed([_title(mode, table).text for mode in tied])
    return f"Cheapest for this work: {titles}{how}, at {dollars(least.usd)}."


def bills_table(result: Result, table: PriceTableInfo) -> TextTable:
    """Each mode's bill, or its tokens where nothing has a price."""
    stacks = [("No layers", []), ("With layers", result.layers)][: 2 if result.layers else 1]
    bills = [[result.scenario(mode, layers, table.name) for _, layers in stacks] for mode in result.modes]
    most = max(bill.usd or 0 for pair in bills for bill in pair)
    columns = ["Cache mode"]
    for title, _ in stacks:
        columns += [title, "vs the logs"] if bills[0][0].usd is not None else [f"Tokens, {title.lower()}", "From cache"]
    rows = [[_title(pair[0].cache, table), *(cell for bill in pair for cell in _cells(bill, most))] for pair in bills]
    return TextTable(columns, rows)


def _cells(bill: ScenarioBill, most_usd: float) -> Row:
    if bill.usd is None:
        return [tokens(bill.prompt_tokens), share(bill.cache_effect.served_share)]
    moved = "" if bill.change_usd is None else dollars(bill.change_usd, signed=True)
    return [
        Cell(dollars(bill.usd), bar=Bar([("plain", bill.usd / (most_usd or 1))])),
        Cell(share(bill.change_share, signed=True), tone_of_change(bill.change_usd), detail=moved),
    ]


def _kinds_table(result: Result, table: PriceTableInfo) -> TextTable:
    bills = {_title(mode, table).text: result.scenario(mode, None, table.name) for mode in result.modes}
    rows: list[Row] = []
    for title, bill in [*bills.items(), ("As in the logs", result.recorded)]:
        costs, found = usd_by_kind(itemised(bill)), bill.cache_effect
        sizes = tokens_by_kind(itemised(bill)).items()
        kinds = [Cell(tokens(size), detail=dollars(costs[kind]) if costs else "") for kind, size in sizes]
        parts = f"{dollars(found.read_discount_usd)} less {dollars(found.write_premium_usd)}" * bool(found.net_usd)
        saving = Cell(dollars(found.net_usd), tone_of_change(-(found.net_usd or 0)), detail=parts)
        rows.append([title, tokens(bill.prompt_tokens), tokens(itemised(bill).weighted_tokens), *kinds, saving])
    columns = ["Cache mode", "Tokens sent", "Weighted", *KINDS.values(), "The cache's saving"]
    return TextTable(columns, rows[:-1], total=rows[-1])


def grid(result: Result, tables: Sequence[PriceTableInfo]) -> list[Element]:
    rows = []
    for table in tables:
        title = f"{name(table.name, 28)} (estimate)" if table.estimate else "The logs' own models"
        windows = " or ".join(dict.fromkeys(duration(each) for each in (table.short_s, table.long_s) if each))
        cells = [_grid_cell(result, mode, table) for mode in result.modes]
        rows.append([Cell(title, detail=windows and f"cache lasts {windows}"), *cells])
    heading = "Cost with layers" if result.layers else "Cost"
    return [TextTable([heading, *map(name, result.modes)], rows), Note(" ".join(_grid_notes(result, tables)))]


def _grid_cell(result: Result, mode: str, table: PriceTableInfo) -> Cell:
    bare, layered = (result.scenario(mode, layers, table.name).usd for layers in ([], result.layers))
    mark = "\N{DAGGER}" * (mode == "off" and table.off_is_hypothetical)
    if not (result.layers and bare and layered):
        return Cell(dollars(layered) + mark)
    return Cell(dollars(layered) + mark, "bad" if layered > bare else "", detail=f"{dollars(bare)} without")


def _grid_notes(result: Result, tables: Sequence[PriceTableInfo]) -> list[str]:
    hypothetical = "off" in result.modes and any(table.off_is_hypothetical for table in tables)
    notes = ["\N{DAGGER} Hypothetical: this provider's cache cannot be turned off."] * hypothetical
    notes += [
        f"{count(table.oversize_requests, 'prompt')} would be too long for {name(table.name)}."
        for table in tables
        if table.oversize_requests
    ]
    if unpriced := result.inputs.unpriced_requests:
        notes.append(f"The estimates include {count(unpriced, 'request')} that the logs' own prices leave out.")
    left_out = len(result.tables) - len(tables)
    return notes + [f"The JSON has {count(left_out, 'more price table')}."] * bool(left_out)
