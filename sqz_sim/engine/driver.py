"""The one way to replay: any number of specs over the loaded shards, partition by partition, into tidy tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from itertools import pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from sqz_sim.cache.earlier_pauses import earlier_pauses_of
from sqz_sim.cache.siblings import siblings_of
from sqz_sim.core.rules import rules_for
from sqz_sim.core.workers import Handle, Workers
from sqz_sim.engine.agents import agents_specs
from sqz_sim.engine.billing import run_starts
from sqz_sim.engine.census import local_days
from sqz_sim.engine.dealing import Dealer, ThreadFacts, replay_dealt
from sqz_sim.engine.kept import KeptTables, can_keep
from sqz_sim.engine.other_models import named_models
from sqz_sim.engine.spec import Spec, hold_objects
from sqz_sim.engine.tables import Tables, together
from sqz_sim.engine.unitemised import unitemised_tables
from sqz_sim.pricing.tables import recorded_table
from sqz_sim.store.memory import Remembered, recalled
from sqz_sim.trace import Array, Mask, Trace, digest
from sqz_sim.trace.index import Index
from sqz_sim.trace.ipc import Parcel, joined

T = TypeVar("T")

# Large enough to spread numpy's cost per call, small enough for a scenario's arrays to stay in the CPU's cache.
PARTITION_REQUESTS = 20_000


class Driver:
    def __init__(
        self,
        shards: Sequence[Handle],
        index: Index,
        inputs: Sequence[Mapping[int, str]],
        workers: Workers,
        remembered: Remembered | None = None,
    ) -> None:
        """`inputs` has, for each shard and by a file's digest, the name of the input that the file belongs to."""
        self._inputs = [*inputs, {path: name for some in reversed(inputs) for path, name in some.items()}]
        self.index, self.recorded = index, recalled(remembered, recorded_table, sorted(index.models))
        self._shards, self._workers = workers.reach(shards), workers
        # Worked out here, since a worker may be in another time zone.
        self._days = local_days(index.columns["time_ms"])
        self._siblings = siblings_of(index)
        self._only: str | None = None
        self.remembered = remembered

    def only(self, agent: str) -> "Driver":
        """For one agent's threads. Unitemised amounts are no agent's."""
        driver = copy(self)
        driver._only = agent
        return driver

    def run(self, specs: Sequence[Spec]) -> Tables:
        """One pass over the shards, so ask for as much at once as is known."""
        index, tables = self.index, {id(spec.prices): spec.prices for spec in specs}
        rules = {table.rules_of(*served) for table in tables.values() for served in index.models}
        rules |= {rules_for(model) for spec in specs for model in named_models(spec.settings).values()}
        earlier_pauses = earlier_pauses_of(index, {(each.short_s, each.long_s) for each in rules if each.breakpoints})
        facts = ThreadFacts(index.billed, self._days, index.amendments, self._siblings, earlier_pauses)
        dealer = Dealer(self._shards, index.thread_starts, index.lengths, index.threads["agent"], facts)
        # Threads with nothing billed are left out.
        wanted = np.logical_or.reduceat(index.billed, index.first_requests)
        wanted &= self._only is None or dealer.agents == digest(self._only)
        if not wanted.any():
            found = []
        elif self.remembered and self.remembered.threads is not None and can_keep(specs):
            kept = KeptTables(self.remembered, index, specs, self._only)
            found = [kept.of(dealer, wanted, self._replayed, self._workers)]
        else:
            found = [together(list(self._replayed(specs, dealer, wanted)))]
        if len(index.unitemised) and self._only is None:
            found.append(unitemised_tables(index, self.recorded, specs))
        return self._with_inputs(Tables.concat(found))

    def of_shards(self, function: Callable[[Trace], T]) -> Iterator[tuple[int, T]]:
        """What a function makes of each run of shards, with the number of that run's first request."""
        starts = self.index.request_starts[:-1]
        runs = list(pairwise([*run_starts(starts // PARTITION_REQUESTS).tolist(), len(starts)]))
        found = self._workers.map("Replaying", _applied, [(self._shards[first:end], function) for first, end in runs])
        return zip((int(starts[first]) for first, _ in runs), found, strict=True)

    def _replayed(self, specs: Sequence[Spec], dealer: Dealer, wanted: Mask) -> Iterator[Tables]:
        # Starting processes takes longer than a small partition does.
        least_to_split = max(1, PARTITION_REQUESTS // (5 if self._workers.is_warm else 2))
        tasks = [
            (*dealer.task(threads), self.recorded, own_specs)
            for of_agent, own_specs in self._by_agent(specs, dealer.agents)
            for threads in dealer.partitions(wanted & of_agent, least_to_split, PARTITION_REQUESTS)
        ]
        # An object from a notebook cannot be sent to a process, and its author may want to stop in a debugger.
        is_local = not self._workers.remote and hold_objects(specs)
        return (Workers(1) if is_local else self._workers).map("Replaying", replay_dealt, tasks)

    def _by_agent(self, specs: Sequence[Spec], agents: Array) -> list[tuple[Mask, list[Spec]]]:
        """The threads of each agent that has settings of its own, and then the rest, with their specs."""
        rest, found = np.ones(len(agents), bool), []
        named = dict.fromkeys(agent for spec in specs for agent in spec.settings.agents)
        for agent in named if self._only is None else [self._only]:
            found.append((own := agents == digest(agent), agents_specs(specs, agent)))
            rest = rest & ~own
        return [*found, (rest, agents_specs(specs, None))] if self._only is None else found

    def _with_inputs(self, tables: Tables) -> Tables:
        """Unitemised slices come after the last shard, and go by their file alone."""
        shards = self.index.request_starts.searchsorted(tables.slices["slice"].to_numpy(), "right") - 1
        names = [self._inputs[shard].get(path) for shard, path in zip(shards, tables.slices["path"], strict=True)]
        return tables._replace(slices=tables.slices.with_columns(input=pl.Series(names, dtype=pl.String)))


def _applied(shards: Sequence[Parcel], function: Callable[[Trace], T]) -> T:
    return function(joined(shards))
