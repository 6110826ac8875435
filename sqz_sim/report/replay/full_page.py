"""The HTML report. Sentences and short tables are in the file for each setting of the switches; the rest is data."""

from collections.abc import Callable, Sequence

from sqz_sim.analyses.layered import layered_of
from sqz_sim.engine.result import PriceTableInfo, Result
from sqz_sim.report.elements import Bullets, Drawn, Element, Note, PageSwitch, Pane, Section
from sqz_sim.report.parts import attribution
from sqz_sim.report.parts.layers import layer_elements
from sqz_sim.report.replay import causes, modes
from sqz_sim.report.replay.groups import group_elements, groups_title
from sqz_sim.report.replay.opening import bill_only, opening
from sqz_sim.report.replay.sessions import session_elements
from sqz_sim.report.replay.spending import spending_elements, weekly_elements
from sqz_sim.report.replay.trust import trust_section
from sqz_sim.report.text import label, name

MAX_SWITCH_TABLES = 12
MAX_GRID_TABLES = 50
MAX_GROUPS = 300


def page_elements(result: Result) -> list[Element]:
    if not result.replayable:
        return [*bill_only(result), *_groups(result, ()), trust_section(result)]
    tables = result.tables[:MAX_SWITCH_TABLES]
    prices = [label(table.name) if table.estimate else "as in the logs" for table in tables]
    switches = [
        PageSwitch("mode", "Cache", [label(mode) for mode in result.modes], result.modes.index(result.mode)),
        PageSwitch("prices", "Prices", prices, 0),
    ]
    return [*switches, *_elements(result, tables)]


def _elements(result: Result, tables: Sequence[PriceTableInfo]) -> list[Element]:
    def views(elements_of: Callable[[Result, str, PriceTableInfo], list[Element]]) -> list[Element]:
        return [
            Pane({"mode": row, "prices": column}, elements_of(result, mode, table))
            for row, mode in enumerate(result.modes)
            for column, table in enumerate(tables)
        ]

    elements = views(lambda *chosen: opening(*chosen, explained=True))
    if result.layers:
        # On other price tables, single layers are replayed under one mode.
        found: list[Element] = [
            Pane({"mode": row, "prices": 0}, _layers(result, mode, tables[0])) for row, mode in enumerate(result.modes)
        ]
        found += [Pane({"prices": at}, _layers(result, result.mode, table)) for at, table in enumerate(tables) if at]
        elements.append(Section("With and without each layer", found, link="Layers"))
    by_table = [Pane({"prices": column}, modes.mode_elements(result, table)) for column, table in enumerate(tables)]
    elements.append(Section("Every cache mode", by_table, link="Cache"))
    elements += _groups(result, tables)
    if result.breakdowns:
        spent = [*views(_causes), *views(weekly_elements), *spending_elements(result)]
        elements.append(Section("Where the dollars went", spent, link="Dollars"))
    if result.detail:
        elements += session_elements(result, result.detail, tables)
        elements.append(Section("Cache misses", [causes.MISS, *views(_misses), Drawn("misses")], link="Misses"))
    if result.tables[1:]:
        intro = "The same work at each model's prices and cache rules. It says nothing of how well that model would do."
        grid = modes.grid(result, result.tables[:MAX_GRID_TABLES])
        elements.append(Section("On other models", [intro, *grid], link="Models"))
    advice = "For the settings that would cut this bill, run `squeezy-sim advise` on the same logs."
    return [*elements, trust_section(result), advice]


def _groups(result: Result, tables: Sequence[PriceTableInfo]) -> list[Element]:
    if not result.groups:
        return []
    return [Section(groups_title(result), group_elements(result, MAX_GROUPS, tables), link="Groups")]


def _setup(mode: str, table: PriceTableInfo) -> str:
    return f"cache {name(mode)}" + f", estimated for {name(table.name)}" * table.estimate


def _layers(result: Result, mode: str, table: PriceTableInfo) -> list[Element]:
    found, saving = layered_of(result, mode, table.name), result.attribution(mode, table.name)
    intro = f"Each layer is replayed alone, with the {_setup(mode, table)}. Fewer tokens can still cost more."
    if table.estimate and result.modes[1:]:
        intro += " On other models, single layers are replayed with this cache mode only."
    elements = layer_elements(found, by_kind=True)
    elements = [intro, *elements] if elements else ["Single layers were not replayed."]
    if saving:
        notes = Bullets([*attribution.assumptions(saving), *attribution.remarks(saving)])
        elements += [
            *[Section("What this rests on", [notes])] * bool(notes.items),
            *attribution.parts_of_saving(saving),
        ]
    return elements


def _causes(result: Result, mode: str, table: PriceTableInfo) -> list[Element]:
    recorded, replayed = causes.breakdown(result), causes.breakdown(result, mode, table.name)
    if not (recorded and replayed):
        return []
    overlap = "With no price these are tokens, and a missed token also counts as new or re-sent."
    found = causes.costs_table(recorded.causes, (f"With {_setup(mode, table)}", replayed.causes))
    return [Section("By cause, without layers", [found, Note(overlap * (result.recorded.usd is None))])]


def _misses(result: Result, mode: str, table: PriceTableInfo) -> list[Element]:
    recorded, replayed = causes.breakdown(result), causes.breakdown(result, mode, table.name)
    if not (recorded and replayed and (recorded.misses or replayed.misses)):
        return [f"There is no miss in the logs, nor with the {_setup(mode, table)}."]
    found = causes.costs_table(recorded.misses, (f"With {_setup(mode, table)}", replayed.misses))
    return [found, Note("The dollars are what the missed tokens cost beyond a read from the cache, without layers.")]
