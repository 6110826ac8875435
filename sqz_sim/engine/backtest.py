"""How close a replay under the recorded windows comes to the recorded bill."""

from dataclasses import replace

import numpy as np

from sqz_sim.cache.recorded import recorded_prompt, recorded_split
from sqz_sim.engine.figures import Biller, F
from sqz_sim.engine.result import Backtest, Errors
from sqz_sim.engine.scenario import Scenario
from sqz_sim.pricing.rates import input_cost
from sqz_sim.trace import Ints
from sqz_sim.trace.places import Floats


def thread_backtests(biller: Biller, recorded: Ints) -> list[tuple[str, Ints]]:
    """Each source, with a row for `backtest` from each of its threads that can be tested."""
    provider, recording = biller.provider, biller.provider.recording
    trace, lanes, windows = recording.trace, recording.lanes, recording.windows
    blind = biller.without_layers(Scenario(replace(provider, observed=recording.blind), replace(windows, lapses=())))
    observed = biller.without_layers(Scenario(provider, windows))
    events = (lanes.previous < 0) & (recording.observed.warm > 0)
    events |= (recording.chain.lapsed > windows.long[lanes.previous]) & (recording.observed.warm > 0)
    events[recording.observed.misses.requests] = events[recording.observed.windfalls.requests] = True
    event_cost = input_cost(recorded_split(trace), provider.rates.at(lanes.prompt)) * events
    costs = (figures[F.INPUT_COST] for figures in (recorded, blind, observed))
    rows = np.stack([*costs, recorded[F.REQUESTS], *map(biller.by_thread, (events * 1, event_cost))], axis=1)
    starts = trace.thread_starts[:-1]
    as_sent = np.logical_and.reduceat(lanes.prompt == recorded_prompt(trace), starts)
    testable = np.flatnonzero(windows.cached[starts] & as_sent & (recorded[F.INPUT_COST] > 0))
    sources = trace.threads["source"][testable]
    return [(trace.name(source), rows[testable[sources == source]]) for source in set(sources.tolist())]


def backtest(source: str, parts: list[Ints]) -> Backtest:
    """Each thread gives its recorded, blind and observed input cost, its requests, and its events and their cost."""
    threads = np.concatenate(parts)
    # Sums of floats depend on their order.
    threads = threads[np.lexsort(threads.T[::-1])]
    recorded, blind, observed, requests, events, event_cost = threads.astype(np.float64).T
    return Backtest(
        source=source,
        threads=len(threads),
        blind=errors(blind, recorded),
        observed=errors(observed, recorded),
        event_request_share=float(events.sum() / requests.sum()),
        event_cost_share=float(event_cost.sum() / recorded.sum()),
    )


def errors(replayed: Floats, recorded: Floats) -> Errors:
    off = np.sort(np.abs(replayed / recorded - 1))
    median, p90 = np.interp(np.array([0.5, 0.9]) * (len(off) - 1), np.arange(len(off)), off).tolist()
    return Errors(total=float(replayed.sum() / recorded.sum() - 1), median=median, p90=p90)
