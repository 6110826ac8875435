"""A sweep in each form: the best point and how sure that is, a picture, and every point's bill."""

from sqz_sim.analyses.sweep.result import Point, Sweep
from sqz_sim.report.elements import Bullets, Card, Cards, Element, Headline, Note, Section, tone_of_change
from sqz_sim.report.numbers import count, dollars, effect, tokens
from sqz_sim.report.parts import bills, inputs, ranges
from sqz_sim.report.parts.models import model_cards
from sqz_sim.report.sweep.pictures import pictures
from sqz_sim.report.sweep.tables import grid_table, points_table, value_text
from sqz_sim.report.text import listed, name, names

TITLE = "squeezy-sim sweep"
_NAMED_NEIGHBOURS = 4


def elements(sweep: Sweep, form: str) -> list[Element]:
    best, on_page = sweep.points[sweep.best], form == "html"
    size = f"{tokens(best.prompt_tokens)} tokens" if best.usd is None else dollars(best.usd)
    headline = f"Of {count(len(sweep.points), 'point')}, the best is {_values(best)}, at {size}."
    if sweep.points[1:] and _is_flat(sweep):
        headline = f"These values make no difference on these logs: every point comes to {size}."
    all_priced = sweep.prices != "recorded"
    guesses = Bullets([*sweep.assumptions, inputs.provenance(sweep)])
    return [
        Headline(headline),
        Note(_about(sweep)),
        Cards([_against_configured(sweep), _certainty(sweep), *_range(sweep), *model_cards(sweep.model_change)]),
        Note(" ".join(inputs.gaps(sweep, all_priced=all_priced))),
        *(pictures(sweep) if on_page else grid_table(sweep)),
        Section("Every point", points_table(sweep, form), link="Points"),
        Section("Assumptions", [guesses], folded=not on_page, link="Assumptions"),
    ]


def _values(point: Point, unlike: Point | None = None) -> str:
    """With `unlike`, only those that differ from it."""
    differing = {key: value for key, value in point.values.items() if not unlike or unlike.values[key] != value}
    is_named = not unlike or len(point.values) > 1
    return listed([f"{name(key)} = " * is_named + value_text(value) for key, value in differing.items()])


def _is_flat(sweep: Sweep) -> bool:
    return len({(point.usd, point.prompt_tokens) for point in sweep.points}) == 1


def _about(sweep: Sweep) -> str:
    layers = f"the layers {names(sweep.layers, most=8)}" if sweep.layers else "no layers"
    sentences = [
        f"A coding agent's logs, replayed at each point: {inputs.scope(sweep, sweep.recorded.requests)}.",
        f"As configured, the cache is {name(sweep.cache)}, with {layers}.",
        f"The sweep turns on {names(sweep.turned_on)}." * bool(sweep.turned_on),
        f"Priced as {name(sweep.prices)}, which is an estimate." * (sweep.prices != "recorded"),
        bills.mode_meanings(sweep.cache),
    ]
    return " ".join(filter(None, sentences))


def _against_configured(sweep: Sweep) -> Card:
    best, configured = sweep.points[sweep.best], sweep.configured
    if configured.usd is None:
        sentence = f"As configured, this work sends {tokens(configured.prompt_tokens)} tokens, with no known price."
    else:
        sentence = f"Against the settings as configured, which cost {dollars(configured.usd)}."
    return Card("Best point", effect(best.change_usd, best.change_share), sentence, tone_of_change(best.change_usd))


def _certainty(sweep: Sweep) -> Card:
    best, title = sweep.points[sweep.best], "How sure"
    if not sweep.points[1:]:
        return Card(title, "one point", "Give a key several values to find the best.", "muted")
    if _is_flat(sweep):
        return Card(title, "all alike", "Try values further apart, or check that the setting applies here.", "muted")
    rivals = [_values(sweep.points[number], best) for number in sweep.indistinct[:_NAMED_NEIGHBOURS]]
    rivals += [f"{len(sweep.indistinct) - len(rivals)} more"] * (len(sweep.indistinct) > len(rivals))
    doubts = {
        "at an edge": sweep.at_edge and f"A value beyond those tried for {names(sweep.at_edge)} may do better.",
        "no clear winner": rivals
        and f"It cannot be told from {' or '.join(rivals)}: other assumptions or sessions could swap them.",
    }
    found = {figure: sentence for figure, sentence in doubts.items() if isinstance(sentence, str)}
    if not found:
        return Card(title, "clear", "It beats its neighbours at both ends of the range.")
    return Card(title, ", ".join(found), " ".join(found.values()))


def _range(sweep: Sweep) -> list[Card]:
    best = sweep.points[sweep.best]
    if sweep.change_range in (None, (0, 0)):
        return []
    return ranges.range_cards(sweep.change_range, sweep.main_assumption, ranges.refetches((best.refetches, "")))
