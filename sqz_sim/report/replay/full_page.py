"""The HTML report. Every view is in the file as finished text; the switches only choose which ones show."""

from collections.abc import Callable, Sequence

from sqz_sim.engine.result import Result, Table
from sqz_sim.report import figures
from sqz_sim.report.blocks import Block, Bullets, Chart, Columns, Note, Section, Switch, View
from sqz_sim.report.numbers import dollars, share, tokens
from sqz_sim.report.page import page
from sqz_sim.report.replay import causes, layers, modes, trust
from sqz_sim.report.replay.groups import group_blocks
from sqz_sim.report.replay.headline import UNAVAILABLE, basis, cards, headline, is_unavailable, saving_layers, scope
from sqz_sim.report.replay.timelines import threads_section
from sqz_sim.report.text import label, name

MAX_BYTES = 6_000_000
MAX_GROUPS = 200
MAX_GRID_TABLES = 50
MAX_MISSES = 10


def full_page(result: Result) -> bytes:
    # Plotly takes most of the room. Price tables to switch to and timelines are what gives way.
    for most in (12, 6, 3, 1):
        tables = result.tables[:most]
        switches = [
            Switch("mode", "Cache", [label(mode) for mode in result.modes], result.modes.index(result.mode)),
            Switch("prices", "Prices", [label(table.name) for table in tables], 0),
        ]
        document = page("squeezy-sim cost report", scope(result), _blocks(result, tables, most), switches)
        if len(document) < MAX_BYTES:
            break
    return document


def _blocks(result: Result, tables: Sequence[Table], most_timelines: int) -> list[Block]:
    def views(blocks_of: Callable[[Result, str, Table], list[Block]]) -> list[Block]:
        return [
            View({"mode": row, "prices": column}, blocks_of(result, mode, table))
            for row, mode in enumerate(result.modes)
            for column, table in enumerate(tables)
        ]

    blocks = [*views(_first_screen), Note(" ".join(trust.gaps(result)))]
    if result.groups:
        blocks.append(Section(f"By {result.grouped_by}", group_blocks(result, MAX_GROUPS)))
    if result.breakdowns:
        blocks.append(Section("Why it cost that much", views(_causes)))
    by_table = [View({"prices": column}, _modes(result, table)) for column, table in enumerate(tables)]
    blocks.append(Section("Cache modes side by side", by_table))
    if result.layers:
        blocks.append(Section("What each layer saves", views(_layers)))
    if result.tables[1:]:
        blocks.append(_grid(result))
    if result.threads:
        blocks.append(threads_section(result, most_timelines))
    if result.tokens_by_kind:
        blocks.append(_tokens(result))
    if result.breakdowns:
        blocks.append(Section("Cache misses", [*views(_misses), *_costliest_misses(result)]))
    return [*blocks, _trust(result)]


def _first_screen(result: Result, mode: str, table: Table) -> list[Block]:
    terms, bare = modes.meaning(mode), result.scenario(mode, None, table.name).usd
    if result.layers:
        terms += f" Alone, it would cost {dollars(bare)}." * (bare is not None)
        terms += " The layers are Squeezy's ways of sending the model less."
    return [headline(result, mode, table), Note(terms), cards(result, mode, table)]


def _replay_title(mode: str, table: Table) -> str:
    return f"Under {name(mode)}{' (estimate)' * table.estimate}"


def _causes(result: Result, mode: str, table: Table) -> list[Block]:
    recorded, replayed = causes.breakdown(result), causes.breakdown(result, mode, table.name)
    if not (recorded and replayed):
        return []
    overlap = "With no price these are tokens, and a missed token also counts as new or re-sent."
    return [
        causes.costs_table("Cause, without layers", recorded.causes, (_replay_title(mode, table), replayed.causes)),
        *[Note(overlap)] * (result.recorded.usd is None),
    ]


def _misses(result: Result, mode: str, table: Table) -> list[Block]:
    recorded, replayed = causes.breakdown(result), causes.breakdown(result, mode, table.name)
    if not (recorded and replayed and (recorded.misses or replayed.misses)):
        return [f"There is no miss in the logs, nor under {name(mode)}."]
    return [
        "What missed tokens cost beyond a cache read, subagents included.",
        causes.costs_table("Cause", recorded.misses, (_replay_title(mode, table), replayed.misses)),
    ]


def _costliest_misses(result: Result) -> list[Block]:
    misses = result.costliest_misses[:MAX_MISSES]
    return [Section("The costliest in the logs", [causes.misses_table(misses)])] if misses else []


def _modes(result: Result, table: Table) -> list[Block]:
    kinds = Chart(figures.tokens_by_mode(result, table.name), "Billed tokens by kind, for each cache mode")
    charts = [Section("Billed tokens, without layers", [kinds])]
    if result.scenario(result.mode, None, table.name).usd is not None:
        bills = Chart(figures.bills_by_mode(result, table.name), "The bill for each cache mode")
        charts.insert(0, Section(f"Dollars{' (estimate)' * table.estimate}", [bills]))
    effect = "The cache effect is the reads' discount less the writes' premium. It is no part of the layers' saving."
    by_kind = Section("Tokens by kind, without layers", [modes.tokens_table(result, table), Note(effect)])
    return [modes.cheapest(result, table), Columns(charts), modes.bills_table(result, table), by_kind]


def _layers(result: Result, mode: str, table: Table) -> list[Block]:
    attribution = result.attribution(mode, table.name)
    if attribution is None:
        return []
    notes = [*layers.assumptions(attribution), *layers.remarks(attribution), layers.stable_prefix(attribution)]
    small_print = Bullets([note for note in notes if note])
    if is_unavailable(result, attribution):
        return [UNAVAILABLE * bool(saving_layers(result)), small_print]
    bills = [result.scenario(mode, stack, table.name) for stack in ([], result.layers)]
    bare, layered = (
        f"{tokens(bill.prompt_tokens)} tokens" if bill.usd is None else dollars(bill.usd) for bill in bills
    )
    key = (
        "Each layer is replayed alone, and a minus is a loss. Saved is gross, less the re-bill of cached tokens after "
        "a change, less the extra requests that it causes. The last column is what it saves on top of the other layers."
    )
    return [
        f"{_replay_title(mode, table)}, the bill is {bare} without the layers and {layered} with them.",
        Chart(figures.savings_waterfall(attribution), "A waterfall from each part to the net saving"),
        layers.full_table(attribution, basis(attribution, table)),
        Note(key if attribution.layers else "Single layers are replayed only at the recorded prices."),
        small_print,
    ]


def _grid(result: Result) -> Section:
    tables = result.tables[:MAX_GRID_TABLES]
    intro = (
        f"The same work{', with the layers,' * bool(result.layers)} under each model's prices, cache rules and "
        "tokenizer. It says nothing of how well that model would do the work."
    )
    key = ["Below each bill is the bill without layers. Orange marks a loss."] * bool(result.layers)
    notes = Note(" ".join(key + modes.grid_notes(result, tables)))
    return Section("Modes and price tables", [intro, modes.grid(result, tables), notes])


def _tokens(result: Result) -> Section:
    whole = result.recorded.prompt_tokens
    parts = [causes.shares_table("Kind of block", result.tokens_by_kind, whole, from_log=False)]
    for heading, shares in (("Tool, calls and results", result.tokens_by_tool), ("File", result.tokens_by_file)):
        if shares:
            parts.append(causes.shares_table(heading, shares, whole, from_log=True))
    intro = f"The {tokens(whole)} recorded prompt tokens, counting a block each time that a request carried it."
    return Section("Where the tokens went", [intro, Columns(parts)])


def _trust(result: Result) -> Section:
    blocks: list[Block] = []
    if test := result.backtest:
        blocks += [
            "The back-test replays each thread under the cache windows that it really used, and compares the input "
            "cost with the recorded one. The blind error is the one to judge by.",
            trust.backtest_table(test, result.backtest_by_source),
            Note(
                "Observed events are warm openings and misses with no visible cause, taken from the logs. The replays "
                f"above use them. They touch {share(test.event_request_share)} of requests and "
                f"{share(test.event_cost_share)} of the cost."
            ),
        ]
    else:
        blocks.append("There is no back-test, since no priced thread recorded any cache use.")
    key = "A saving is measured if it needs only what the logs show, and assumed if it also needs a guess, named above."
    assumptions = [*result.assumptions, *[key] * bool(result.layers), trust.provenance(result)]
    inputs: list[Block] = [Bullets([trust.files_read(result), *trust.gaps(result)])]
    if result.inputs.skipped:
        inputs.append(Section("Files with skipped input", [trust.skipped_table(result)], folded=True))
    blocks += [
        Columns([Section("Assumptions", [Bullets(assumptions)]), Section("Input", inputs)]),
        Section("Models", [trust.models_table(result)], folded=True),
        Section("Settings", [trust.settings_table(result)], folded=True),
    ]
    return Section("How far to trust this", blocks)
