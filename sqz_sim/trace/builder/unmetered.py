"""Replies that logged no usage. An estimate never replaces usage that a provider could have reported."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqz_sim.trace.builder.conversation import Item, Step, Total, Usage
from sqz_sim.trace.builder.spread import spread


def requests_among(steps: list[Step], totals: Sequence[Total]) -> list[Step]:
    """The steps to bill. Only a log with neither usage nor totals leaves them to be estimated from bytes."""
    if all(step.usage for step in steps):
        return steps
    if not any(step.usage for step in steps):
        by_session = defaultdict(list)
        for step in steps:
            by_session[step.origin.session].append(step)
        for session, by_model in _stated(totals).items():
            spread(by_session[session], by_model)
    return _folded(steps) if any(step.usage for step in steps) else steps


def _stated(totals: Iterable[Total]) -> dict[str, dict[str, Usage]]:
    """By session and model, from the counter that states the most."""
    latest = {(total.origin.session, total.counter, total.run, total.model): total for total in totals if total.counter}
    counted: dict[tuple[str, str], dict[str, Usage]] = defaultdict(lambda: defaultdict(Usage))
    for (session, counter, _, model), total in latest.items():
        counted[session, counter][model] += total.usage
    in_order = sorted(counted, key=lambda key: sum(usage.prompt for usage in counted[key].values()))
    return {session: counted[session, counter] for session, counter in in_order}


def _folded(steps: list[Step]) -> list[Step]:
    """A reply with no usage is only context for the next request, and one more call that the bill lacks."""
    kept: list[Step] = []
    unlogged = 0
    for step in steps:
        if step.usage is None:
            unlogged += step.surely_called + step.unlogged_calls
            continue
        if step.parent and step.parent.usage is None:
            _absorb_ancestors(step)
        step.unlogged_calls, unlogged = step.unlogged_calls + unlogged, 0
        kept.append(step)
    kept[-1].unlogged_calls += unlogged
    return kept


def _absorb_ancestors(step: Step) -> None:
    runs: list[list[Item]] = [step.sent]
    dropped = dict.fromkeys(step.dropped)
    while step.parent and step.parent.usage is None:
        skipped, step.parent = step.parent, step.parent.parent
        if not step.compacted:
            runs += skipped.reply, skipped.sent
            dropped |= dict.fromkeys(skipped.dropped)
            step.compacted = skipped.compacted
    step.sent = [item for run in reversed(runs) for item in run if item not in dropped]
    step.dropped = list(dropped)
