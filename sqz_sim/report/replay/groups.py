"""The bill split by `--by`."""

from sqz_sim.engine.job import BLOCK_KEYS, TIME_KEYS
from sqz_sim.engine.result import Result
from sqz_sim.report.blocks import Block, Note, Table
from sqz_sim.report.numbers import count, dollars, local_time, tokens
from sqz_sim.report.text import name


def group_blocks(result: Result, most: int, *, narrow: bool = False) -> list[Block]:
    """A `narrow` table leaves room for a whole session id in 80 columns."""
    keys = str(result.grouped_by).split(",")
    by_day, of_blocks = bool(set(keys) & set(TIME_KEYS)), bool(set(keys) & set(BLOCK_KEYS))
    shown = result.groups[-most:] if by_day else result.groups[:most]
    priced = result.recorded.usd is not None
    columns = {key.capitalize(): [name(group.keys[key]) for group in shown] for key in keys}
    if len(keys) == 1 and not of_blocks:
        columns["Start"] = [local_time(group.start) for group in shown]
    text_columns = len(columns)
    if not (narrow and priced):
        if not of_blocks:
            columns["Requests"] = [f"{group.recorded.requests:,}" for group in shown]
        columns["Tokens"] = [
            tokens(group.recorded.prompt_tokens + group.recorded.output_tokens * of_blocks) for group in shown
        ]
    if priced:
        columns["In the logs"] = [dollars(group.recorded.usd) for group in shown]
        if result.replayable and not (narrow and result.layers):
            columns[name(result.mode)] = [dollars(group.without_layers_usd) for group in shown]
        if result.replayable and result.layers and not of_blocks:
            columns[f"{name(result.mode)}+layers"] = [dollars(group.with_layers_usd) for group in shown]
    blocks: list[Block] = [Table(list(columns), list(zip(*columns.values(), strict=True)), text_columns=text_columns)]
    if len(shown) < len(result.groups):
        which = f"{most} {'latest' if by_day else 'costliest'}"
        blocks.append(Note(f"These are the {which} of {count(len(result.groups), 'group')}. The JSON has them all."))
    return blocks
