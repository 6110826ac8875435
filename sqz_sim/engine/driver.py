"""The one way to replay: any number of specs over the loaded shards, partition by partition, into tidy tables."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from itertools import pairwise, product

import numpy as np
import polars as pl
import polars.selectors as cs

from sqz_sim.cache.earlier_pauses import EarlierPauses, earlier_pauses_of
from sqz_sim.cache.siblings import siblings_of
from sqz_sim.core.collector import collector_paused
from sqz_sim.core.rules import rules_for
from sqz_sim.core.workers import Handle, Workers
from sqz_sim.engine.agents import agents_specs
from sqz_sim.engine.census import local_days
from sqz_sim.engine.other_models import named_models
from sqz_sim.engine.partition import Partition, replay_partition
from sqz_sim.engine.spec import Spec
from sqz_sim.engine.tables import Tables
from sqz_sim.engine.unitemised import unitemised_tables
from sqz_sim.pricing.tables import PriceTable, recorded_table
from sqz_sim.trace import Array, Ints, Mask, Table, digest
from sqz_sim.trace.index import Index
from sqz_sim.trace.ipc import Parcel, joined
from sqz_sim.trace.reconcile import amend

# Large enough to spread numpy's cost per call, small enough for a scenario's arrays to stay in the CPU's cache.
PARTITION_REQUESTS = 20_000


class Driver:
    def __init__(
        self, shards: Sequence[Handle], index: Index, inputs: Sequence[Mapping[int, str]], workers: Workers
    ) -> None:
        """`inputs` has, for each shard and by a file's digest, the name of the input that the file belongs to."""
        self._inputs = [*inputs, {path: name for some in reversed(inputs) for path, name in some.items()}]
        self.index, self.recorded = index, recorded_table(index.models)
        self._shards, self._workers = workers.reach(shards), workers
        # Worked out here, since a worker may be in another time zone.
        self._days = local_days(np.concatenate([each.requests["time_ms"] for each in index.outlines]))
        self._siblings = siblings_of(index)
        self._only: str | None = None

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
        tasks = []
        agents = self._by_agent(specs)
        for (first, end), (billed, own_specs) in product(_partitions(index.request_starts), agents):
            requests = slice(*index.request_starts[[first, end]].tolist())
            threads = slice(*index.thread_starts[[first, end]].tolist())
            if billed[requests].any():
                own_pauses = {windows: found[threads] for windows, found in earlier_pauses.items()}
                facts = (each[requests] for each in (billed, self._days, index.amendments, self._siblings))
                tasks.append((self._shards[first:end], requests.start, *facts, own_pauses, self.recorded, own_specs))
        # An object from a notebook cannot be sent to a process, and its author may want to stop in a debugger.
        is_local = not self._workers.remote and len(tasks) > 1 and any(spec.holds_objects() for spec in specs)
        found = list((Workers(1) if is_local else self._workers).map("Replaying", _replay_parts, tasks))
        if len(agents) > 1 and found:
            found = [_in_order(Tables.concat(found))]
        if len(index.unitemised) and self._only is None:
            found.append(unitemised_tables(index, self.recorded, specs))
        return self._with_inputs(Tables.concat(found))

    def _by_agent(self, specs: Sequence[Spec]) -> list[tuple[Mask, list[Spec]]]:
        """The billed requests of each agent that has settings of its own, and then the rest, with their specs."""
        index, rest, found = self.index, self.index.billed, []
        named = dict.fromkeys(agent for spec in specs for agent in spec.settings.agents)
        for agent in named if self._only is None else [self._only]:
            own = rest & (index.threads["agent"] == digest(agent)).repeat(index.lengths)
            found.append((own, agents_specs(specs, agent)))
            rest = rest & ~own
        return [*found, (rest, agents_specs(specs, None))] if self._only is None else found

    def _with_inputs(self, tables: Tables) -> Tables:
        """Unitemised slices come after the last shard, and go by their file alone."""
        shards = self.index.request_starts.searchsorted(tables.slices["slice"].to_numpy(), "right") - 1
        names = [self._inputs[shard].get(path) for shard, path in zip(shards, tables.slices["path"], strict=True)]
        return tables._replace(slices=tables.slices.with_columns(input=pl.Series(names, dtype=pl.String)))


def _in_order(tables: Tables) -> Tables:
    """As if the agents had been replayed together."""
    keys = cs.by_name("request", "slice", require_all=False)
    return Tables(*(each.sort(keys, maintain_order=True) if each.select(keys).width else each for each in tables))


def _partitions(starts: Ints) -> Iterator[tuple[int, int]]:
    """Runs of shards, given the first request of each: one, or an even number of about the same size."""
    requests = int(starts[-1])
    count = 1 if requests < PARTITION_REQUESTS / 2 else 2 * -(-requests // (2 * PARTITION_REQUESTS))
    firsts = starts.searchsorted([requests * number // count for number in range(count)]).tolist()
    return pairwise(sorted({0, *firsts, len(starts) - 1}))


def _replay_parts(
    shards: Sequence[Parcel],
    first_request: int,
    billed: Mask,
    days: Array,
    amendments: Table,
    siblings: Table,
    earlier_pauses: EarlierPauses,
    recorded: PriceTable,
    specs: Sequence[Spec],
) -> Tables:
    """Threads with nothing billed are left out."""
    trace = amend(joined(shards), amendments)
    wanted = np.logical_or.reduceat(billed, trace.thread_starts[:-1])
    kept = wanted[trace.requests["thread"]]
    if not wanted.all():
        trace, billed, days, siblings = trace.only_threads(wanted), billed[kept], days[kept], siblings[kept]
        earlier_pauses = {windows: found[wanted] for windows, found in earlier_pauses.items()}
    with collector_paused():
        tables = replay_partition(Partition(trace, billed, days, earlier_pauses, siblings), recorded, specs)
    numbers = cs.by_name("request", "slice", "thread", require_all=False)
    renumbered = (
        numbers + first_request
        if wanted.all()
        else numbers.replace_strict(range(len(billed)), first_request + np.flatnonzero(kept))
    )
    return Tables(*(table.with_columns(renumbered) for table in tables))
