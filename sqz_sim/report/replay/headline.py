"""What every form says first: the cost, the layers' saving, the cache's effect, and how far to trust them."""

from sqz_sim.engine.result import Attribution, Result, Table
from sqz_sim.report.blocks import Card, Cards, Headline, tone_of_saving
from sqz_sim.report.numbers import count, dollars, local_time, share, tokens
from sqz_sim.report.text import name, names

UNAVAILABLE = "The chosen layers are unavailable on these models."


def scope(result: Result) -> str:
    inputs = result.inputs
    work = f"{count(result.recorded.requests, 'request')} in {count(len(result.threads), 'thread')}"
    if not inputs.start:
        return work
    days = dict.fromkeys(local_time(time).partition(" ")[0] for time in (inputs.start, inputs.end))
    return f"{work}, {' to '.join(days)}"


def headline(result: Result, mode: str, table: Table) -> Headline:
    recorded, bill = result.recorded, result.scenario(mode, result.layers, table.name)
    if recorded.usd is None:
        first = f"This work sent {tokens(recorded.prompt_tokens)} prompt tokens to models with no known price."
    else:
        first = f"This work cost {_certainty(result)[0]}{dollars(recorded.usd)}."
    setup = f"{name(mode)} caching{' (hypothetical)' * _is_hypothetical(mode, table)}"
    setup = f"On {name(table.name)}, with {setup}" if table.estimate else f"With {setup}"
    setup += " and the layers" * bool(result.layers)
    if bill.usd is None:
        return Headline(f"{first} {setup}, it would send {tokens(bill.prompt_tokens)}.")
    second = f"{setup}, it would cost {'an estimated ' * table.estimate}{dollars(bill.usd)}"
    if bill.change_share:
        second += f", {share(abs(bill.change_share))} {'more' if bill.change_share > 0 else 'less'}"
    return Headline(f"{first} {second}.")


def cards(result: Result, mode: str, table: Table) -> Cards:
    return Cards([_bill(result), _layers(result, mode, table), _cache(result, mode, table), _trust(result, table)])


def saving_layers(result: Result) -> list[str]:
    return [layer for layer in result.layers if layer != "stable-prefix"]


def is_unavailable(result: Result, attribution: Attribution) -> bool:
    return len(attribution.unavailable) == len(saving_layers(result))


def basis(attribution: Attribution, table: Table) -> str:
    if table.estimate:
        return "assumed estimate" if attribution.basis == "assumed" else "estimate"
    return attribution.basis


def _is_hypothetical(mode: str, table: Table) -> bool:
    return mode == "off" and table.off_is_hypothetical


def _certainty(result: Result) -> tuple[str, str]:
    """The words before the recorded bill, and its tag."""
    estimated = result.inputs.estimated_requests
    if 2 * estimated > result.recorded.requests:
        return "an estimated ", "estimate"
    if result.at_least:
        return "at least ", "at least"
    return ("about ", "partly estimated") if estimated else ("", "measured")


def _bill(result: Result) -> Card:
    bill, (hedge, tag) = result.recorded, _certainty(result)
    used = f"{tokens(bill.prompt_tokens)} prompt and {tokens(bill.output_tokens)} output tokens"
    used += f" in {count(bill.requests, 'request')}"
    if bill.usd is None:
        return Card("Recorded bill", dollars(None), f"No model has a known price. The work used {used}.", "muted")
    amount = (hedge + dollars(bill.usd)).capitalize()
    return Card("Recorded bill", dollars(bill.usd), f"{amount} at API list prices, for {used}.", tag=tag)


def _layers(result: Result, mode: str, table: Table) -> Card:
    title, attribution = "Layers' saving", result.attribution(mode, table.name)
    if attribution is None or not saving_layers(result):
        return Card(title, "none chosen", "No layer that removes tokens was chosen.", "muted")
    if is_unavailable(result, attribution):
        return Card(title, "unavailable", UNAVAILABLE, "muted")
    total, tag = attribution.total, basis(attribution, table)
    saved = total.net_tokens if total.net_usd is None else total.net_usd
    amount, unit = (tokens(abs(saved)), " tokens") if total.net_usd is None else (dollars(abs(saved)), "")
    effect = f"{'save' if saved > 0 else 'add'} {amount}{unit}" if saved else "change nothing"
    if saved and total.share is not None:
        effect += f", {share(abs(total.share))} of {dollars(result.scenario(mode, None, table.name).usd)}"
    sentence = f"Under {name(mode)} the layers would {effect} ({tag})."
    if saved > 0 and attribution.erased_by_requests:
        sentence += f" {count(attribution.erased_by_requests, 'more request')} would erase that."
    if attribution.unavailable:
        sentence += f" Unavailable: {names(attribution.unavailable)}."
    return Card(title, amount, sentence, tone_of_saving(saved), tag.split()[-1], f"{unit} {_direction(saved)}".strip())


def _cache(result: Result, mode: str, table: Table) -> Card:
    effect, recorded = result.scenario(mode, None, table.name).cache_effect, result.recorded.cache_effect
    served = f"{share(effect.served_share)} of prompt tokens"
    tag = "hypothetical" if _is_hypothetical(mode, table) else "estimate" if table.estimate else "replayed"
    if effect.net_usd is None:
        sentence = f"Under {name(mode)} the cache served {served}. In the logs: {share(recorded.served_share)}."
        return Card("Cache effect", share(effect.served_share), sentence, tag=tag, unit="served")
    amount = f": {dollars(abs(effect.net_usd))}" if effect.net_usd else ""
    sentence = f"Under {name(mode)} the cache {effect.verdict}{amount}, serving {served}."
    if recorded.net_usd:
        sentence += f" In the logs: {dollars(abs(recorded.net_usd))} {_direction(recorded.net_usd)}."
    saved = effect.net_usd
    return Card("Cache effect", dollars(abs(saved)), sentence, tone_of_saving(saved), tag, _direction(saved))


def _direction(saved: float) -> str:
    return "" if not saved else "saved" if saved > 0 else "added"


def _trust(result: Result, table: Table) -> Card:
    title, test = "Back-test error", result.backtest
    if test is None:
        return Card(title, "not tested", "No priced thread recorded cache use, so the replay is unchecked.", "muted")
    figure = share(abs(test.blind.total))
    side = "" if not test.blind.total else "too high" if test.blind.total > 0 else "too low"
    sentence = (
        f"Replayed blind, the input cost is {figure} {side or 'off'} (median thread: {share(test.blind.median)} off). "
        f"With observed events: {share(abs(test.observed.total))} off."
    )
    return Card(title, figure, sentence + " This price table is untested." * table.estimate, tag="blind", unit=side)
