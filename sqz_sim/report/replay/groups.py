"""The bill split by `--by`."""

from sqz_sim.engine.job import BLOCK_KEYS, TIME_KEYS
from sqz_sim.engine.result import Result
from sqz_sim.report.blocks import Block, Note, Table
from sqz_sim.report.numbers import count, dollars, local_time, tokens
from sqz_sim.report.text import listed, name


def groups_title(result: Result) -> str:
    return f"By {listed(str(result.grouped_by).split(','))}"


def group_blocks(result: Result, mode: str, most: int, *, narrow: bool = False) -> list[Block]:
    """A `narrow` table leaves room for a whole session id in 80 columns."""
    keys = str(result.grouped_by).split(",")
    by_date, of_blocks = bool(set(keys) & set(TIME_KEYS)), bool(set(keys) & set(BLOCK_KEYS))
    shown = result.groups[-most:] if by_date else result.groups[:most]
    priced = result.recorded.usd is not None
    columns = {key.capitalize(): [name(group.keys[key]) for group in shown] for key in keys}
    if len(keys) == 1 and not of_blocks:
        columns["Start"] = [local_time(group.start) for group in shown]
    text_columns, notes = len(columns), []
    if not (narrow and priced):
        if not of_blocks:
            columns["Requests"] = [f"{group.recorded.requests:,}" for group in shown]
        sizes = (group.recorded.prompt_tokens + group.recorded.output_tokens * of_blocks for group in shown)
        columns["Tokens" if of_blocks else "Tokens sent"] = list(map(tokens, sizes))
    if priced:
        columns["In the logs"] = [dollars(group.recorded.usd) for group in shown]
    if priced and result.replayable:
        layered = bool(result.layers) and not of_blocks
        for place, title in [(0, "No layers"), (1, "With layers")][narrow and layered : 1 + layered]:
            columns[title] = [dollars(group.usd[mode][place]) for group in shown]
        notes.append(f"Replayed with the cache {name(mode)}, on the logs' own models.")
    if len(shown) < len(result.groups):
        which = f"{most} {'latest' if by_date else 'costliest'}"
        notes.append(f"These are the {which} of {count(len(result.groups), 'group')}. `--csv` gives them all.")
    rows = list(zip(*columns.values(), strict=True))
    return [Table(list(columns), rows, text_columns=text_columns), Note(" ".join(notes))]
