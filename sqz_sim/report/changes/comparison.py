"""A comparison in each form: the change, what caused it and where, and last the verdict."""

from typing import cast

from sqz_sim.analyses.compare import Comparison, SideBill, ThreadChange
from sqz_sim.analyses.intervals import MIN_SESSIONS
from sqz_sim.engine.result import Result
from sqz_sim.report import numbers
from sqz_sim.report.blocks import Block, Bullets, Card, Cards, Cell, Columns, Headline, Note, Section, Table
from sqz_sim.report.changes import common
from sqz_sim.report.markdown import markdown as as_markdown
from sqz_sim.report.replay import trust
from sqz_sim.report.terminal import terminal as as_terminal
from sqz_sim.report.text import listed, name

_TITLE = "squeezy-sim compare"
_BRIEF_THREADS, _PAGE_THREADS = 5, 12
# Enough of an id for `--session`, which takes the start of one.
_SESSION_LETTERS = 13


def terminal(comparison: Comparison) -> str:
    return as_terminal(common.spaced(_brief(comparison)))


def markdown(comparison: Comparison) -> str:
    return as_markdown(_TITLE, _brief(comparison))


def html(comparison: Comparison) -> bytes:
    from sqz_sim.report.page import page

    blocks = [
        *_opening(comparison),
        Columns([common.settings(comparison.changed_settings), _bills(comparison)]),
        _threads(comparison, _by_direction(comparison.affected_threads)),
        _assumptions(comparison),
        Section(f"Verdict: {comparison.verdict}", [_reason(comparison)]),
    ]
    requests, threads = comparison.recorded.requests, comparison.priced_threads
    scope = f"compare: {numbers.count(requests, 'request')}, {numbers.count(threads, 'priced thread')}"
    return page(_TITLE, scope, blocks)


def _brief(comparison: Comparison) -> list[Block]:
    return [
        *_opening(comparison),
        common.settings(comparison.changed_settings),
        _bills(comparison),
        _threads(comparison, _largest(comparison.affected_threads)),
        _assumptions(comparison),
        _reason(comparison),
        Headline(f"Verdict: {comparison.verdict}"),
    ]


def _opening(comparison: Comparison) -> list[Block]:
    base, head = comparison.base, comparison.head
    cards = [
        _side("Base", base, None),
        _side("Head", head, base),
        _interval(comparison),
        *common.limit_cards(comparison.fail_over, comparison.change),
    ]
    # A comparison describes its input in the same fields as a result.
    gaps = trust.gaps(cast(Result, comparison))
    headline = Headline(f"On these transcripts, head {common.against_base(comparison.change)}.")
    return [headline, Cards(cards), *([" ".join(gaps)] if gaps else [])]


def _side(label: str, bill: SideBill, other: SideBill | None) -> Card:
    layers = f"the layers {listed(list(map(name, bill.layers)))}" if bill.layers else "no layers"
    if other and bill.layers and other.layers == bill.layers:
        layers = "the same layers"
    source = f", from {name(bill.config)}" if bill.config else ""
    usd = numbers.dollars(bill.usd)
    return Card(label, usd, f"{usd} with cache mode {name(bill.cache)} and {layers}{source}.", tag=bill.cache)


def _interval(comparison: Comparison) -> Card:
    interval, verdict = comparison.interval, comparison.verdict
    sessions = numbers.count(interval.sessions, "session")
    if interval.method is None:
        has = comparison.priced_threads
        sentence = f"Inconclusive for other work: an interval takes {MIN_SESSIONS} priced threads, and this has {has}."
        return Card("Verdict", verdict.capitalize(), sentence, "muted")
    bounds = f"{numbers.share(interval.low, signed=True)} to {numbers.share(interval.high, signed=True)}"
    threads = numbers.count(comparison.priced_threads, "thread")
    work = "work like this" if interval.over == "sessions" else "more of this same work"
    sentence = f"{verdict.capitalize()}: {bounds} on {work} (95% interval, paired over {threads} in {sessions})."
    tone = "muted" if verdict == "inconclusive" else common.tone(comparison.change.usd)
    return Card("Verdict", verdict.capitalize(), sentence, tone)


def _reason(comparison: Comparison) -> str:
    usd, interval = comparison.change.usd, comparison.interval
    direction = "dearer" if usd and usd > 0 else "cheaper"
    if usd is None:
        reason = "No request has a price."
    elif not comparison.affected_threads:
        reason = "No thread's bill moved, so these transcripts do not tell the two apart."
    elif comparison.verdict != "inconclusive":
        reason = f"Head is {direction} across the whole interval."
    else:
        here = f"Head is {direction} here" if usd else "The changes cancel out here"
        few = f"{numbers.count(comparison.priced_threads, 'thread')} cannot speak for other work"
        reason = f"{here}, but {few if interval.method is None else 'the interval reaches zero'}."
    return reason


def _bills(comparison: Comparison) -> Section:
    section = common.bills(comparison.base, comparison.head, comparison.change)
    recorded = (
        f"{numbers.dollars(comparison.recorded.usd)} for {numbers.count(comparison.recorded.requests, 'request')}"
    )
    note = Note(f"Both are replays, with any requests that layers add. As recorded: {recorded}.")
    return Section(section.title, [*section.blocks, note])


def _threads(comparison: Comparison, tables: list[Block]) -> Section:
    affected = comparison.affected_threads
    dearer, unchanged = sum(map(_is_dearer, affected)), comparison.priced_threads - len(affected)
    counts = f"{len(affected) - dearer:,} cheaper, {dearer:,} dearer, {unchanged:,} unchanged."
    return Section("Threads affected", [counts, *(tables if affected else [])])


def _is_dearer(thread: ThreadChange) -> bool:
    return (thread.change.usd or 0) > 0


def _largest(threads: list[ThreadChange]) -> list[Block]:
    rows: list[list[str | Cell]] = [
        [_session(thread), thread.kind, numbers.local_time(thread.start), *common.change_cells(thread.change)]
        for thread in threads[:_BRIEF_THREADS]
    ]
    table = Table(["Session", "Thread", "Start", "Base", "Head", "Change"], rows, text_columns=3)
    return [table, *common.more(len(threads) - len(rows))]


def _by_direction(threads: list[ThreadChange]) -> list[Block]:
    """Side by side, so that a few dearer threads are not buried under many cheaper ones."""
    sections = []
    for title, dearer in (("Cheaper", False), ("Dearer", True)):
        found = [thread for thread in threads if _is_dearer(thread) == dearer]
        rows: list[list[str | Cell]] = []
        for thread in found[:_PAGE_THREADS]:
            base, head, moved = common.change_cells(thread.change)
            which = Cell(_session(thread), detail=f"{thread.kind}, {numbers.local_time(thread.start)}")
            rows.append([which, Cell(moved.text, moved.tone, detail=f"{base.text} to {head.text}")])
        if rows:
            sections.append(Section(title, [Table(["Session", "Change"], rows), *common.more(len(found) - len(rows))]))
    return [Columns(sections)]


def _session(thread: ThreadChange) -> str:
    return name(thread.session[:_SESSION_LETTERS])


def _assumptions(comparison: Comparison) -> Section:
    prices = f"Each request is priced as its own model ({comparison.price_source}, checked {comparison.price_date})."
    return Section("Assumptions", [Bullets([*comparison.assumptions, prices])], folded=True)
