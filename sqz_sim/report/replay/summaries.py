"""The short forms: one screen for the terminal, and a comment for a pull request."""

from sqz_sim.engine.result import Result
from sqz_sim.pricing.own_prices import own_prices
from sqz_sim.report.blocks import Block, Bullets, Note, Section
from sqz_sim.report.replay import causes, layers, modes, trust
from sqz_sim.report.replay.groups import group_blocks
from sqz_sim.report.replay.headline import cards, headline, scope

MAX_TERMINAL_GROUPS = 40
MAX_MARKDOWN_GROUPS = 15
MAX_MARKDOWN_TABLES = 8


def terminal_blocks(result: Result) -> list[Block]:
    recorded, attribution = result.tables[0], result.attribution(result.mode)
    blocks: list[Block] = [cards(result, result.mode, recorded)]
    too_wide = any((result.scenario(mode).usd or 0) >= 100 for mode in result.modes)
    blocks += ["", modes.bills_table(result, recorded, narrow=too_wide)]
    if attribution and attribution.layers:
        blocks += ["", layers.brief_table(attribution)]
    if attribution and "stable-prefix" in result.layers:
        blocks.append(layers.stable_prefix(attribution))
    if result.tables[1:] and [table.name for table in result.tables] != list(own_prices().default_tables):
        blocks += ["", _grid_title(result), modes.grid(result, result.tables)]
        blocks += map(Note, modes.grid_notes(result, result.tables))
    if result.groups:
        blocks += ["", *group_blocks(result, MAX_TERMINAL_GROUPS, narrow=result.grouped_by in ("session", "project"))]
    gaps = trust.gaps(result)
    return [*blocks, "", " ".join(gaps)] if gaps else blocks


def markdown_blocks(result: Result) -> list[Block]:
    recorded, attribution = result.tables[0], result.attribution(result.mode)
    blocks: list[Block] = [headline(result, result.mode, recorded), cards(result, result.mode, recorded)]
    blocks += [" ".join(trust.gaps(result)), modes.bills_table(result, recorded)]
    assumptions = list(result.assumptions)
    if attribution and attribution.layers:
        blocks.append(layers.brief_table(attribution))
        assumptions += layers.assumptions(attribution)
    if attribution and "stable-prefix" in result.layers:
        blocks.append(layers.stable_prefix(attribution))
    blocks.append(Section("Assumptions", [Bullets([*assumptions, trust.provenance(result)])], folded=True))
    if result.groups:
        blocks.append(Section(f"By {result.grouped_by}", group_blocks(result, MAX_MARKDOWN_GROUPS)))
    if breakdown := causes.breakdown(result):
        blocks.append(Section("Why it cost that much", [causes.costs_table("Cause", breakdown.causes)], folded=True))
    if result.tables[1:]:
        tables = result.tables[:MAX_MARKDOWN_TABLES]
        grid: list[Block] = [modes.grid(result, tables), *map(Note, modes.grid_notes(result, tables))]
        blocks.append(Section(_grid_title(result), grid, folded=True))
    return [*blocks, Note(f"{scope(result)}.")]


def _grid_title(result: Result) -> str:
    return f"Under other prices{', with the layers' * bool(result.layers)}"
