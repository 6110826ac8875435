"""The short forms: the terminal's, and a comment for a pull request."""

from sqz_sim.analyses.layered import layered_of
from sqz_sim.engine.result import Result
from sqz_sim.pricing.own_prices import own_prices
from sqz_sim.report.blocks import Block, Bullets, Note, Section
from sqz_sim.report.parts import attribution, inputs
from sqz_sim.report.parts.bills import mode_meanings
from sqz_sim.report.parts.layers import layer_blocks
from sqz_sim.report.replay import causes, modes, trust
from sqz_sim.report.replay.groups import group_blocks, groups_title
from sqz_sim.report.replay.opening import bill_only, opening
from sqz_sim.report.text import name

MAX_TERMINAL_GROUPS = 40
MAX_MARKDOWN_GROUPS = 15
MAX_MARKDOWN_TABLES = 8


def terminal_blocks(result: Result) -> list[Block]:
    blocks = _opening_and_layers(result)
    if others := [mode for mode in result.modes if mode not in ("off", result.mode)]:
        blocks += [modes.bills_table(result, result.tables[0]), Note(mode_meanings(*others))]
    asked_for = [table.name for table in result.tables] != list(own_prices().default_tables)
    if result.replayable and result.tables[1:] and asked_for:
        blocks += modes.grid(result, result.tables)
    if result.groups:
        blocks += group_blocks(result, MAX_TERMINAL_GROUPS)
    return blocks


def markdown_blocks(result: Result) -> list[Block]:
    blocks, found = _opening_and_layers(result), result.attribution(result.mode)
    guesses = [*result.assumptions, *(attribution.assumptions(found) if found else ()), inputs.provenance(result)]
    blocks.append(Section("How far to trust this", [trust.verdict(result), Bullets(guesses)], folded=True))
    if result.groups:
        blocks.append(Section(groups_title(result), group_blocks(result, MAX_MARKDOWN_GROUPS)))
    if not result.replayable:
        return blocks
    every_mode: list[Block] = [modes.bills_table(result, result.tables[0]), Note(mode_meanings(*result.modes))]
    blocks.append(Section("Every cache mode", every_mode, folded=True))
    if breakdown := causes.breakdown(result):
        blocks.append(Section("Why it cost that much", [causes.costs_table(breakdown.causes)], folded=True))
    if result.tables[1:]:
        blocks.append(Section("On other models", modes.grid(result, result.tables[:MAX_MARKDOWN_TABLES]), folded=True))
    return blocks


def _opening_and_layers(result: Result) -> list[Block]:
    if not result.replayable:
        return bill_only(result)
    recorded, found = result.tables[0], result.attribution(result.mode)
    blocks = opening(result, result.mode, recorded)
    if found and (layers := layer_blocks(layered_of(result, result.mode, recorded.name), by_kind=False)):
        layers += [attribution.cache_layer(row) for row in found.cache_layers if row.layer in result.layers]
        blocks.append(Section(f"Each layer alone, with the cache {name(result.mode)}", layers))
    return blocks
