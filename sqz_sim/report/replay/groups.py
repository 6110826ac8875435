"""The bill split by `--by`."""

from collections.abc import Sequence

from sqz_sim.engine.job import BLOCK_KEYS, TIME_KEYS
from sqz_sim.engine.result import Group, PriceTableInfo, Result
from sqz_sim.report.elements import Cell, Element, Note, Pane, Terms, TextTable
from sqz_sim.report.numbers import count, dollars, local_time, tokens
from sqz_sim.report.text import listed, name

_ROWS = {
    "none": "text that this key does not apply to.",
    "output": "what the model wrote.",
    "unitemised": "what the logs state and no request explains, and fees.",
    "added by layers": "the prompts of their extra requests, and text that the logs never sent.",
}


def groups_title(result: Result) -> str:
    return f"By {listed(str(result.grouped_by).split(','))}"


def replayed_usd(group: Group, mode: str, table: PriceTableInfo) -> tuple[float | None, float | None]:
    """Without layers and with them. A group with no estimate for this table stays on the logs' own models."""
    return group.estimates.get(table.name, group.usd)[mode]


def _replayed_cell(result: Result, group: Group, layered: bool, tables: Sequence[PriceTableInfo]) -> Cell:
    switched = [dollars(replayed_usd(group, mode, table)[layered]) for mode in result.modes for table in tables]
    return Cell(dollars(group.usd[result.mode][layered]), switched=switched)


def group_elements(result: Result, most: int, tables: Sequence[PriceTableInfo] = ()) -> list[Element]:
    """`tables` are those that a page can switch between."""
    keys = str(result.grouped_by).split(",")
    by_date, of_blocks = bool(set(keys) & set(TIME_KEYS)), bool(set(keys) & set(BLOCK_KEYS))
    # What the layers add is not in the logs, and must not sink out of sight below what they save.
    ranked = sorted(result.groups, key=lambda group: -(group.recorded.usd or group.with_layers_usd or 0))
    shown = result.groups[-most:] if by_date else ranked[:most]
    priced = result.recorded.usd is not None
    columns: dict[str, Sequence[str | Cell]] = {
        key.capitalize(): [name(group.keys[key]) for group in shown] for key in keys
    }
    if len(keys) == 1 and not of_blocks:
        columns["Start"] = [local_time(group.start) for group in shown]
    text_columns, notes = len(columns), list[Element]()
    if of_blocks:
        columns["Tokens"] = [tokens(group.recorded.prompt_tokens + group.recorded.output_tokens) for group in shown]
    else:
        columns["Requests"] = [f"{group.recorded.requests:,}" for group in shown]
        columns["Tokens sent"] = [tokens(group.recorded.prompt_tokens) for group in shown]
    if priced:
        columns["In the logs"] = [dollars(group.recorded.usd) for group in shown]
    if result.replayable and (priced or (tables[1:] and shown[0].estimates)):
        for layered, title in [(False, "No layers"), (True, "With layers")][: 2 if result.layers else 1]:
            columns[title] = [_replayed_cell(result, group, layered, tables) for group in shown]
        notes += [
            Pane({"mode": row, "prices": column}, [_replayed_note(shown[0], mode, table)])
            for row, mode in enumerate(result.modes)
            for column, table in enumerate(tables)
        ] or [_replayed_note(shown[0], result.mode, result.tables[0])]
    if of_blocks:
        named = {text for group in shown for text in group.keys.values()}
        notes.append(Terms({text: meaning for text, meaning in _ROWS.items() if text in named}))
    if len(shown) < len(result.groups):
        which = f"{most} {'latest' if by_date else 'costliest'}"
        notes.append(Note(f"These are the {which} of {count(len(result.groups), 'group')}. `--csv` gives them all."))
    spare = ["Requests", *["Tokens sent", "Tokens"] * priced, *["No layers"] * bool(result.layers), "Start"]
    rows = list(zip(*columns.values(), strict=True))
    return [TextTable(list(columns), rows, text_columns=text_columns, spare=spare), *notes]


def _replayed_note(group: Group, mode: str, table: PriceTableInfo) -> Note:
    models = f"estimated for {name(table.name)}" if table.name in group.estimates else "on the logs' own models"
    return Note(f"Replayed with the cache {name(mode)}, {models}.")
