"""The short forms: the terminal's, and a comment for a pull request."""

from sqz_sim.analyses.layered import layered_of
from sqz_sim.engine.result import Result
from sqz_sim.pricing.own_prices import own_prices
from sqz_sim.report.elements import Bullets, Element, Note, Section
from sqz_sim.report.parts import attribution, inputs
from sqz_sim.report.parts.bills import mode_meanings
from sqz_sim.report.parts.layers import layer_elements
from sqz_sim.report.replay import causes, modes, trust
from sqz_sim.report.replay.groups import group_elements, groups_title
from sqz_sim.report.replay.opening import bill_only, opening
from sqz_sim.report.text import name

MAX_TERMINAL_GROUPS = 40
MAX_MARKDOWN_GROUPS = 15
MAX_MARKDOWN_TABLES = 8


def terminal_elements(result: Result) -> list[Element]:
    elements = _opening_and_layers(result)
    if others := [mode for mode in result.modes if mode not in ("off", result.mode)]:
        elements += [modes.bills_table(result, result.tables[0]), Note(mode_meanings(*others))]
    asked_for = [table.name for table in result.tables] != list(own_prices().default_tables)
    if result.replayable and result.tables[1:] and asked_for:
        elements += modes.grid(result, result.tables)
    if result.groups:
        elements += group_elements(result, MAX_TERMINAL_GROUPS)
    return elements


def markdown_elements(result: Result) -> list[Element]:
    elements, found = _opening_and_layers(result), result.attribution(result.mode)
    guesses = [*result.assumptions, *(attribution.assumptions(found) if found else ()), inputs.provenance(result)]
    elements.append(Section("How far to trust this", [trust.verdict(result), Bullets(guesses)], folded=True))
    if result.groups:
        elements.append(Section(groups_title(result), group_elements(result, MAX_MARKDOWN_GROUPS)))
    if not result.replayable:
        return elements
    every_mode: list[Element] = [modes.bills_table(result, result.tables[0]), Note(mode_meanings(*result.modes))]
    elements.append(Section("Every cache mode", every_mode, folded=True))
    if breakdown := causes.breakdown(result):
        elements.append(Section("Why it cost that much", [causes.costs_table(breakdown.causes)], folded=True))
    if result.tables[1:]:
        elements.append(
            Section("On other models", modes.grid(result, result.tables[:MAX_MARKDOWN_TABLES]), folded=True)
        )
    return elements


def _opening_and_layers(result: Result) -> list[Element]:
    if not result.replayable:
        return bill_only(result)
    recorded, found = result.tables[0], result.attribution(result.mode)
    elements = opening(result, result.mode, recorded)
    if found and (layers := layer_elements(layered_of(result, result.mode, recorded.name), by_kind=False)):
        layers += [attribution.cache_layer(row) for row in found.cache_layers if row.layer in result.layers]
        elements.append(Section(f"Each layer alone, with the cache {name(result.mode)}", layers))
    return elements
