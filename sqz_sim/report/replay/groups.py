"""The bill split by `--by`."""

from sqz_sim.engine.result import Result
from sqz_sim.report.blocks import Block, Note, Table
from sqz_sim.report.numbers import count, dollars, local_time, tokens
from sqz_sim.report.text import name


def group_blocks(result: Result, most: int, *, narrow: bool = False) -> list[Block]:
    """A `narrow` table leaves room for a whole session id in 80 columns."""
    by_day = result.grouped_by == "day"
    shown = result.groups[-most:] if by_day else result.groups[:most]
    priced = result.recorded.usd is not None
    columns: dict[str, list[str]] = {
        str(result.grouped_by).capitalize(): [name(group.name) for group in shown],
        "Start": [local_time(group.start) for group in shown],
    }
    if not (narrow and priced):
        columns["Requests"] = [f"{group.recorded.requests:,}" for group in shown]
        columns["Tokens"] = [tokens(group.recorded.prompt_tokens) for group in shown]
    if priced:
        columns["In the logs"] = [dollars(group.recorded.usd) for group in shown]
        if result.replayable and not (narrow and result.layers):
            columns[name(result.mode)] = [dollars(group.without_layers_usd) for group in shown]
        if result.replayable and result.layers:
            columns[f"{name(result.mode)}+layers"] = [dollars(group.with_layers_usd) for group in shown]
    blocks: list[Block] = [Table(list(columns), list(zip(*columns.values(), strict=True)), text_columns=2)]
    if len(shown) < len(result.groups):
        which = f"{most} {'latest' if by_day else 'costliest'}"
        blocks.append(Note(f"These are the {which} of {count(len(result.groups), 'group')}. The JSON has them all."))
    return blocks
