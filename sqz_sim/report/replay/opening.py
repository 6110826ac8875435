"""What every form says first: the cache off against on, each without and with the layers."""

from sqz_sim.analyses.layered import Layered, itemised, layered_of
from sqz_sim.engine.result import PriceTableInfo, Result
from sqz_sim.report.elements import Card, Cards, Element, Headline, Note, tone_of_change
from sqz_sim.report.numbers import count, dollars, effect, share, tokens
from sqz_sim.report.parts import bills, inputs, ranges
from sqz_sim.report.parts.layers import best_and_worst
from sqz_sim.report.parts.models import model_cards
from sqz_sim.report.text import listed, name, names


def opening(result: Result, mode: str, table: PriceTableInfo, *, explained: bool = False) -> list[Element]:
    """With `explained`, a layer is named with what it does, for a form in which its row is out of sight."""
    other = result.mode if mode == "off" else "off"
    modes = sorted({mode, other} & {*result.modes}, key=lambda each: each != "off")
    found = {each: layered_of(result, each, table.name) for each in modes}
    lines = [line for each in modes for line in bills.without_and_with(f"Cache {name(each)}", found[each])]
    logged = bills.BillRow(
        "As in the logs" if not table.estimate else "The logs' own models", itemised(result.recorded)
    )
    about = [
        f"A coding agent's logs, replayed and priced: {inputs.scope(result, result.recorded.requests)}.",
        bills.mode_meanings(*modes),
        bills.LAYERS * bool(result.layers),
    ]
    cards = [_cache(result, mode, table), _layers(result, found[mode], table, explained)]
    cards += [*_range(result, mode, table), *model_cards(result.model_change), _logs(result, mode, table)]
    caveats = inputs.gaps(result, all_priced=table.estimate)
    if "off" in modes and table.off_is_hypothetical:
        caveats.append("`off` is hypothetical: a provider here has no switch for its cache.")
    return [
        Headline(_headline(result, found[mode], found.get("off"), table)),
        Note(" ".join(filter(None, about))),
        *bills.side_by_side(lines, logged),
        Cards(cards),
        Note(" ".join(caveats)),
    ]


def bill_only(result: Result) -> list[Element]:
    """For logs that state what was used, and hold no conversation to replay."""
    logs = _logs(result, result.mode, result.tables[0])
    cost = "have no known price" if result.recorded.usd is None else f"come to {logs.figure}"
    replays = Card("Cache modes and layers", "unavailable", "The logs hold no conversation to replay.", "muted")
    return [
        Headline(f"These logs {cost}. They give a bill, and nothing to replay."),
        *bills.side_by_side([bills.BillRow("As in the logs", itemised(result.recorded))]),
        Cards([logs, replays]),
        Note(" ".join(inputs.gaps(result))),
    ]


def _headline(result: Result, found: Layered, off: Layered | None, table: PriceTableInfo) -> str:
    bare, uncached = found.without_layers, off and off.without_layers.usd
    if bare.usd is None:
        first = f"This work sends {tokens(bare.prompt_tokens)} tokens to models with no known price."
    elif isinstance(uncached, float) and uncached != bare.usd:
        verb = "cuts" if bare.usd < uncached else "raises"
        first = f"Caching {verb} the cost of this work from {dollars(uncached)} to {dollars(bare.usd)}."
    else:
        first = f"With the cache {name(found.cache)}, this work costs {dollars(bare.usd)}."
    if table.estimate or _is_moved(result) or 2 * _estimated_requests(result) > result.recorded.requests:
        how = "with other models" if _is_moved(result) else "from the size of the text"
        how = f"for {name(table.name)}" if table.estimate else how
        first = f"Estimated {how}: {first[0].lower()}{first[1:]}"
    saving = _saving(result, found.cache, table)
    if saving is None:
        return first
    if not saving[0]:
        return f"{first} The layers change nothing."
    then = "" if bare.usd is None or result.cache_layers else f", making it {dollars(found.with_layers.usd)}"
    low, high = ranges.layers_change(bare, found.with_layers) or (0, 0)
    doubt = f" On other assumptions they {'lose' if saving[0] > 0 else 'save'} money." * (low < 0 < high)
    return f"{first} The layers {'save' if saving[0] > 0 else 'add'} {saving[1]}{then}.{doubt}"


def _is_moved(result: Result) -> bool:
    return bool(result.model_change and result.model_change.requests)


def _estimated_requests(result: Result) -> int:
    return result.inputs.estimated_requests - result.inputs.spread_requests


def _saving(result: Result, mode: str, table: PriceTableInfo) -> tuple[float, str] | None:
    """The layers' saving, and its size in words. None if no layer that saves was chosen, or none is available."""
    attribution = result.attribution(mode, table.name)
    if attribution is None or len(attribution.unavailable) == len(result.layers) - len(result.cache_layers):
        return None
    total = attribution.total
    if total.net_usd is None:
        return total.net_tokens, f"{tokens(abs(total.net_tokens))} tokens"
    return total.net_usd, effect(total.net_usd, total.share).partition(" ")[2]


def _cache(result: Result, mode: str, table: PriceTableInfo) -> Card:
    found, title = result.scenario(mode, None, table.name).cache_effect, "The cache"
    sentence = f"With {name(mode)}, {share(found.served_share)} of the tokens sent are read from it."
    if found.net_usd is None:
        return Card(title, "unpriced", sentence, "muted")
    if result.recorded.cache_effect.net_usd and not table.estimate:
        sentence += f" The agent's own caching {effect(-result.recorded.cache_effect.net_usd)}."
    return Card(title, effect(-found.net_usd), sentence, tone_of_change(-found.net_usd))


def _layers(result: Result, found: Layered, table: PriceTableInfo, explained: bool) -> Card:
    attribution, saving = result.attribution(found.cache, table.name), _saving(result, found.cache, table)
    title = "The layers"
    if attribution is None or result.layers == result.cache_layers:
        return Card(title, "none chosen", "No layer that removes tokens was chosen.", "muted")
    barred = [row for row in attribution.layers if row.layer in attribution.unavailable]
    reasons = listed(sorted({reason for row in barred for reason in row.unavailable_reasons}))
    why = f", since {reasons}" * bool(reasons)
    if saving is None:
        return Card(title, "unavailable", f"The chosen layers cannot be replayed{why}.", "muted")
    sentences = [best_and_worst(found, explained=explained)]
    if saving[0] > 0 and attribution.erased_by_requests:
        sentences.append(f"{count(attribution.erased_by_requests, 'more request')} would erase the saving.")
    if attribution.unavailable:
        sentences.append(f"Unavailable: {names(attribution.unavailable)}{why}.")
    figure = f"{'save' if saving[0] > 0 else 'add'} {saving[1]}" if saving[0] else "no change"
    tag = "partly assumed" if attribution.basis == "assumed" else "estimate" if table.estimate else "measured"
    return Card(title, figure, " ".join(sentences).strip(), tone_of_change(-saving[0]), tag)


def _range(result: Result, mode: str, table: PriceTableInfo) -> list[Card]:
    attribution = result.attribution(mode, table.name)
    if attribution is None or _saving(result, mode, table) is None:
        return []
    saved = attribution.total.net_usd_range
    refetches = ranges.refetches((attribution.total.refetches, ""))
    return ranges.range_cards(saved and (-saved[1], -saved[0]), attribution.main_assumption, refetches)


def _logs(result: Result, mode: str, table: PriceTableInfo) -> Card:
    bill, title = result.recorded, "In the logs"
    if bill.usd is None:
        return Card(
            title,
            dollars(None),
            f"No model has a known price. The output was {tokens(bill.output_tokens)} tokens.",
            "muted",
        )
    estimated = _estimated_requests(result)
    hedge = "at least " if result.at_least else "about " if estimated else ""
    hedge = "an estimated " if 2 * estimated > bill.requests else hedge
    sentence = f"At API list prices, with {tokens(bill.output_tokens)} tokens of output."
    replayed = result.scenario(mode, result.layers, table.name) if result.replayable else None
    if replayed and replayed.change_usd is not None:
        setup = f"cache {name(mode)}{' with layers' * bool(result.layers)}"
        setup += f" on {name(table.name)}" if table.estimate else " on other models" * _is_moved(result)
        moved = effect(replayed.change_usd, replayed.change_share).replace("no change", "costs the same")
        sentence += f" Against that, {setup} {moved}."
    return Card(title, hedge + dollars(bill.usd), sentence)
