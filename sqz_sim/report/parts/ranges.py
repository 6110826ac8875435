"""How far a change in the bill rests on assumptions: its range, the one that moves it most, and the refetches."""

from sqz_sim.analyses.layered import ItemisedBill
from sqz_sim.engine.result import MainAssumption, Range
from sqz_sim.report.elements import Card
from sqz_sim.report.numbers import dollars, effect
from sqz_sim.report.text import name

_NOT_KNOWN = "A store made before 0.2.0 does not say what the agent needed again, so refetches are unknown."


def span(changes: Range | None) -> str:
    """Of changes in the bill, such as `saves $3.00 to adds $1.20`. Empty if there is no width."""
    if changes is None or changes[0] == changes[1]:
        return ""
    low, high = changes
    if not (low and high):
        return effect(low or high).replace(" ", " up to ")
    if low * high > 0:
        return f"{effect(min(changes, key=abs))} to {dollars(max(abs(low), abs(high)))}"
    return f"{effect(low)} to {effect(high)}"


def layers_change(bare: ItemisedBill, layered: ItemisedBill) -> Range | None:
    if bare.usd is None or layered.usd_range is None:
        return None
    return layered.usd_range[0] - bare.usd, layered.usd_range[1] - bare.usd


def range_detail(bare: ItemisedBill, layered: ItemisedBill) -> str:
    """To stand under a layer's effect."""
    found = span(layers_change(bare, layered))
    return found and f"range: {found}"


def range_cards(changes: Range | None, main: MainAssumption | None, refetches: str) -> list[Card]:
    if not (found := span(changes)):
        figure, why = ("none", "No assumption moves the figure. ") if changes else (dollars(None), "")
        return [Card("Range", figure, why + refetches, "muted")]
    sentences = [_main(main, changes) if main else "", refetches]
    return [Card("Range", found, " ".join(filter(None, sentences)), tag="over the assumptions")]


def refetches(*counts: tuple[int | None, str]) -> str:
    """Each count comes with the words that say whose it is."""
    if any(number is None for number, _ in counts):
        return _NOT_KNOWN
    listed = ", ".join(f"{number:,}{whose}" for number, whose in counts)
    return f"Refetches of text that the agent later quoted: {listed}."


def _main(main: MainAssumption, changes: Range | None) -> str:
    low, high = map(_number, main.plausible)
    what = f"{main.meaning} ({name(main.setting, 80)})" if main.meaning else name(main.setting, 80)
    if main.break_even is not None:
        outcome = f"the result breaks even at {_number(main.break_even)}"
    elif not any(main.change_usd):
        outcome = "it is all that sets the two sides apart"
    else:
        others = " while the others stay put" * bool(changes and changes[0] <= 0 <= changes[1])
        outcome = f"the result never breaks even from {low} to {high}{others}"
    return f"The guess that moves it most is {what}. It is taken as {_number(main.value)}, and {outcome}."


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2g}" if abs(value) < 1 else f"{value:.3g}"
