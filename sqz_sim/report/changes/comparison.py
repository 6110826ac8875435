"""A comparison in each form: the change and the verdict, each side's layers, and the sessions that moved."""

from msgspec.structs import replace

from sqz_sim.analyses.compare import Comparison, SideBill
from sqz_sim.analyses.intervals import MIN_SESSIONS
from sqz_sim.analyses.layered import itemised
from sqz_sim.report.changes import common
from sqz_sim.report.elements import (
    Bullets,
    Card,
    Cards,
    Element,
    Headline,
    Note,
    Section,
    tone_of_change,
)
from sqz_sim.report.numbers import count, dollars, share, tokens
from sqz_sim.report.parts import bills, inputs, ranges
from sqz_sim.report.parts.models import model_cards
from sqz_sim.report.text import name

TITLE = "squeezy-sim compare"


def elements(comparison: Comparison, form: str) -> list[Element]:
    base, head, on_page = comparison.base, comparison.head, form == "html"
    sides = name(base.name), name(head.name)
    found = {f"with {sides[1]}": head.layered, f"with {sides[0]}": base.layered}
    layers = common.layers(found, by_kind=on_page)
    by_mode = (base.name, head.name) == (base.cache, head.cache)
    settings = [each for each in comparison.changed_settings if not (by_mode and each.name == "cache.mode")]
    first = [*_opening(comparison, sides), *common.settings(settings, sides)]
    first += [replace(each, link="Layers") for each in layers[:1]]
    first.append(common.sessions(_session_counts(comparison), comparison.changed_sessions, sides, on_page=on_page))
    guesses = Bullets([*comparison.assumptions, inputs.provenance(comparison)])
    rest = [Section("Assumptions", [guesses], link="Assumptions")]
    if form != "terminal":
        rest += [common.bills(itemised(base), itemised(head), comparison.change, sides), *layers[1:]]
    return [*first, *(replace(each, folded=not on_page) for each in (rest[::-1] if on_page else rest))]


def _opening(comparison: Comparison, sides: common.Sides) -> list[Element]:
    base, head, change = comparison.base, comparison.head, comparison.change
    lines = [line for side in (base, head) for line in bills.without_and_with(_title(side), side.layered)]
    totals = f": {dollars(change.head_usd)} against {dollars(change.base_usd)}" * bool(change.usd)
    doubt = " That depends on what is assumed." * (comparison.verdict == "depends")
    about = [
        f"A coding agent's logs, replayed both ways: {inputs.scope(comparison, comparison.recorded.requests)}.",
        f"Priced as {name(comparison.prices)}, which is an estimate." * (comparison.prices != "recorded"),
        bills.mode_meanings(base.cache, head.cache),
        bills.LAYERS * bool(base.layers or head.layers),
    ]
    named = {"base": sides[0], "head": sides[1]}
    cards = [_verdict(comparison, sides), *_range(comparison, sides)]
    cards += [card for side, each in comparison.model_changes.items() for card in model_cards(each, named[side])]
    return [
        Headline(f"{common.against(change, sides)} on these logs{totals}.{doubt}"),
        Note(" ".join(filter(None, about))),
        *bills.side_by_side(lines, bills.BillRow("As in the logs", itemised(comparison.recorded))),
        Cards([*cards, *common.limit_cards(comparison.fail_over, change)]),
        Note(_other_work(comparison, sides)),
        Note(" ".join(inputs.gaps(comparison, all_priced=comparison.prices != "recorded"))),
    ]


def _title(side: SideBill) -> str:
    return f"Cache {name(side.cache)}" if side.name == side.cache else f"{name(side.name)}, cache {name(side.cache)}"


def _verdict(comparison: Comparison, sides: common.Sides) -> Card:
    base, head, usd = comparison.base, comparison.head, comparison.change.usd
    changed = comparison.changed_sessions
    if usd is None:
        sentence = f"No request has a price. {sides[1]} sends {tokens(head.prompt_tokens)} tokens"
        sentence += f", and {sides[0]} {tokens(base.prompt_tokens)}."
    elif not usd:
        sentence = "The sessions' changes cancel out." if changed else "These logs do not tell the two apart."
    else:
        rows = " and ".join(
            f"{side} {'with' if bill.layers else 'without'} layers"
            for side, bill in zip(sides, (base, head), strict=True)
        )
        sentence = f"The rows compared are {rows}. Sessions: {_session_counts(comparison)}"
    if comparison.verdict == "depends":
        main = comparison.main_assumption
        on = f"on {name(main.setting, 80)}" if main else "on several assumptions together"
        return Card("Verdict", "depends", f"It depends most {on}. {sentence}", "", "on these logs")
    figure = f"{comparison.verdict} {dollars(abs(usd))}" if usd else comparison.verdict
    return Card("Verdict", figure, sentence, tone_of_change(usd), "on these logs")


def _range(comparison: Comparison, sides: common.Sides) -> list[Card]:
    pairs = zip((comparison.base, comparison.head), sides, strict=True)
    counts = [(bill.refetches, f" with {side}") for bill, side in pairs if bill.layers]
    if not counts:
        return []
    return ranges.range_cards(comparison.change_range, comparison.main_assumption, ranges.refetches(*counts))


def _other_work(comparison: Comparison, sides: common.Sides) -> str:
    interval = comparison.interval
    if not comparison.changed_sessions:
        return ""
    if interval.method is None:
        return f"To say what this means for other work takes {MIN_SESSIONS} sessions or more."
    work = "other work like this" if interval.over == "sessions" else "more of this same work"
    bounds = f"{share(interval.low, signed=True)} to {share(interval.high, signed=True)}"
    expected = {"saves": "should save too", "costs": "should cost more"}.get(interval.verdict, "could go either way")
    sessions = count(interval.sessions, "session")
    held = "If the assumptions hold, then on" if comparison.verdict == "depends" else "On"
    return f"{held} {work}, {sides[1]} {expected}: a change of {bounds} (95% interval, from {sessions})."


def _session_counts(comparison: Comparison) -> str:
    changed = comparison.changed_sessions
    dearer = sum((each.change.usd or 0) > 0 for each in changed)
    unchanged = comparison.priced_sessions - len(changed)
    return f"{len(changed) - dearer:,} cheaper, {dearer:,} dearer, {unchanged:,} unchanged."
