"""The HTML report. Sentences and short tables are in the file for each setting of the switches; the rest is data."""

from collections.abc import Callable, Sequence

from sqz_sim.analyses.layered import layered_of
from sqz_sim.engine.result import PriceTableInfo, Result
from sqz_sim.report.blocks import Block, Bullets, Drawn, Note, Section, Switch, View
from sqz_sim.report.parts import attribution
from sqz_sim.report.parts.layers import layer_blocks
from sqz_sim.report.replay import causes, modes
from sqz_sim.report.replay.groups import group_blocks, groups_title
from sqz_sim.report.replay.opening import bill_only, opening
from sqz_sim.report.replay.sessions import session_blocks
from sqz_sim.report.replay.spending import spending_blocks, weekly_blocks
from sqz_sim.report.replay.trust import trust_section
from sqz_sim.report.text import label, name

MAX_SWITCH_TABLES = 12
MAX_GRID_TABLES = 50
MAX_GROUPS = 300


def page_blocks(result: Result) -> list[Block]:
    if not result.replayable:
        return [*bill_only(result), *_groups(result, ()), trust_section(result)]
    tables = result.tables[:MAX_SWITCH_TABLES]
    prices = [label(table.name) if table.estimate else "as in the logs" for table in tables]
    switches = [
        Switch("mode", "Cache", [label(mode) for mode in result.modes], result.modes.index(result.mode)),
        Switch("prices", "Prices", prices, 0),
    ]
    return [*switches, *_blocks(result, tables)]


def _blocks(result: Result, tables: Sequence[PriceTableInfo]) -> list[Block]:
    def views(blocks_of: Callable[[Result, str, PriceTableInfo], list[Block]]) -> list[Block]:
        return [
            View({"mode": row, "prices": column}, blocks_of(result, mode, table))
            for row, mode in enumerate(result.modes)
            for column, table in enumerate(tables)
        ]

    blocks = views(lambda *chosen: opening(*chosen, explained=True))
    if result.layers:
        # On other price tables, single layers are replayed under one mode.
        found: list[Block] = [
            View({"mode": row, "prices": 0}, _layers(result, mode, tables[0])) for row, mode in enumerate(result.modes)
        ]
        found += [View({"prices": at}, _layers(result, result.mode, table)) for at, table in enumerate(tables) if at]
        blocks.append(Section("With and without each layer", found, link="Layers"))
    by_table = [View({"prices": column}, modes.mode_blocks(result, table)) for column, table in enumerate(tables)]
    blocks.append(Section("Every cache mode", by_table, link="Cache"))
    blocks += _groups(result, tables)
    if result.breakdowns:
        spent = [*views(_causes), *views(weekly_blocks), *spending_blocks(result)]
        blocks.append(Section("Where the dollars went", spent, link="Dollars"))
    if result.detail:
        blocks += session_blocks(result, result.detail, tables)
        blocks.append(Section("Cache misses", [causes.MISS, *views(_misses), Drawn("misses")], link="Misses"))
    if result.tables[1:]:
        intro = "The same work at each model's prices and cache rules. It says nothing of how well that model would do."
        grid = modes.grid(result, result.tables[:MAX_GRID_TABLES])
        blocks.append(Section("On other models", [intro, *grid], link="Models"))
    advice = "For the settings that would cut this bill, run `squeezy-sim advise` on the same logs."
    return [*blocks, trust_section(result), advice]


def _groups(result: Result, tables: Sequence[PriceTableInfo]) -> list[Block]:
    if not result.groups:
        return []
    return [Section(groups_title(result), group_blocks(result, MAX_GROUPS, tables), link="Groups")]


def _setup(mode: str, table: PriceTableInfo) -> str:
    return f"cache {name(mode)}" + f", estimated for {name(table.name)}" * table.estimate


def _layers(result: Result, mode: str, table: PriceTableInfo) -> list[Block]:
    found, saving = layered_of(result, mode, table.name), result.attribution(mode, table.name)
    intro = f"Each layer is replayed alone, with the {_setup(mode, table)}. Fewer tokens can still cost more."
    if table.estimate and result.modes[1:]:
        intro += " On other models, single layers are replayed with this cache mode only."
    blocks = layer_blocks(found, by_kind=True)
    blocks = [intro, *blocks] if blocks else ["Single layers were not replayed."]
    if saving:
        notes = Bullets([*attribution.assumptions(saving), *attribution.remarks(saving)])
        blocks += [*[Section("What this rests on", [notes])] * bool(notes.items), *attribution.parts_of_saving(saving)]
    return blocks


def _causes(result: Result, mode: str, table: PriceTableInfo) -> list[Block]:
    recorded, replayed = causes.breakdown(result), causes.breakdown(result, mode, table.name)
    if not (recorded and replayed):
        return []
    overlap = "With no price these are tokens, and a missed token also counts as new or re-sent."
    found = causes.costs_table(recorded.causes, (f"With {_setup(mode, table)}", replayed.causes))
    return [Section("By cause, without layers", [found, Note(overlap * (result.recorded.usd is None))])]


def _misses(result: Result, mode: str, table: PriceTableInfo) -> list[Block]:
    recorded, replayed = causes.breakdown(result), causes.breakdown(result, mode, table.name)
    if not (recorded and replayed and (recorded.misses or replayed.misses)):
        return [f"There is no miss in the logs, nor with the {_setup(mode, table)}."]
    found = causes.costs_table(recorded.misses, (f"With {_setup(mode, table)}", replayed.misses))
    return [found, Note("The dollars are what the missed tokens cost beyond a read from the cache, without layers.")]
