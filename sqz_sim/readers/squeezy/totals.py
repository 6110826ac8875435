"""Usage that Squeezy logs only as sums: that of subagents and reviewers, and of a session whose log is full."""

from collections.abc import Iterator

from sqz_sim.core.serving import variant_of
from sqz_sim.readers.source import epoch_ms
from sqz_sim.readers.squeezy.records import CostSum, Event, Metadata
from sqz_sim.trace.builder.conversation import Origin, Total


def stated_totals(origin: Origin, metadata: Metadata, tape: list[Event], events: list[Event]) -> Iterator[Total]:
    def total(counter: str, run: str, model: str | None, cost: CostSum, time_ms: int, provider: str | None) -> Total:
        return Total(
            origin=origin,
            counter=counter,
            run=run,
            model=model or "unknown",
            usage=cost.usage(),
            time_ms=epoch_ms(time_ms),
            branch=metadata.branch or "",
            variant=variant_of(provider or metadata.provider),
        )

    ledgers = [(time_ms, payload.metrics.model_ledger) for _, time_ms, payload in tape if payload.metrics]
    for time_ms, ledger in ledgers:
        for entry in ledger.values():
            for role, cost in (("subagent", entry.subagent), ("reviewer", entry.reviewer)):
                if cost:
                    yield total("", f"squeezy/{time_ms}/{role}/{cost}", entry.model, cost, time_ms, entry.provider)
    if not any(ledger for _, ledger in ledgers):
        for kind, time_ms, payload in events:
            if kind.startswith("subagent_") and payload.metrics and (cost := payload.metrics.provider):
                yield total("", f"squeezy/{time_ms}/{cost}", payload.model, cost, time_ms, None)
    if metadata.status == "truncated" and metadata.metrics and (cost := metadata.metrics.provider):
        yield total("metadata", "", metadata.model, cost, tape[-1].time_ms if tape else 0, None)


def unlogged_calls(metadata: Metadata, tape: list[Event], events: list[Event]) -> int:
    """Subagents that left no sum, and one for the lost end of a full log."""
    turns = [event.payload.metrics for event in tape if event.payload.metrics]
    ends = [event.payload.metrics for event in events if event.kind.startswith("subagent_")]
    started = max(len(ends), sum(turn.subagent_calls for turn in turns))
    if any(turn.model_ledger for turn in turns):
        summed = sum(turn.subagent_calls for turn in turns if turn.model_ledger)
    else:
        summed = sum(bool(end and end.provider) for end in ends)
    return started - summed + (metadata.status == "truncated")
