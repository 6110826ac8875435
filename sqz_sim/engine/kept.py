"""The tables of partitions that an earlier run replayed, for as long as nothing changes for any thread in them."""

from collections.abc import Sequence

import numpy as np

from sqz_sim.cache.policies import Policy
from sqz_sim.engine.config_files import is_self_contained
from sqz_sim.engine.dealing import ThreadFacts
from sqz_sim.engine.spec import Spec
from sqz_sim.engine.tables import Tables
from sqz_sim.layers.base import Layer
from sqz_sim.layers.sections import described
from sqz_sim.store.memory import Remembered, key_of
from sqz_sim.trace import Ints, Mask
from sqz_sim.trace.index import Index

LATEST_REQUESTS = 1000
"""The threads that end with these are the likeliest to go on, so they share no kept partition with others."""
LEAST_KEPT_REQUESTS = 2000
"""Fewer take less time to replay than a partition of their own does."""


class KeptTables:
    """It keeps nothing for transcripts that are not remembered, or for what rests on users' own code or files."""

    def __init__(
        self, remembered: Remembered | None, specs: Sequence[Spec], agent: str | None, facts: ThreadFacts, index: Index
    ) -> None:
        self._index, self._memory = index, None
        self._before: dict[str, list[int]] = {}
        """By the key of each partition's tables, the checksums of its threads."""
        self._now: dict[str, list[int]] = {}
        self._numbers: dict[int, int] = {}
        """Each thread's, by its checksum."""
        if remembered and remembered.threads is not None and _is_repeatable(specs):
            self._checksums = facts.checksums(remembered.threads, index)
            self._numbers = {checksum: number for number, checksum in enumerate(self._checksums.tolist())}
            if len(self._numbers) == len(self._checksums):
                self._memory = remembered.memory
                self._key = key_of("partitions", remembered.paths, index.filters, agent, _described(specs))
                self._before = self._memory.get(self._key) or {}

    def unchanged(self) -> tuple[list[tuple[Ints, Tables]], Mask]:
        """Each kept partition's threads, by today's numbers, with its tables. Then the billed threads that are left."""
        index, found = self._index, []
        left = np.logical_or.reduceat(index.billed, index.lengths.cumsum() - index.lengths)
        for key, checksums in self._before.items():
            if self._memory and self._numbers.keys() >= set(checksums) and (tables := self._memory.get(key)):
                found.append((threads := np.array([self._numbers[checksum] for checksum in checksums]), tables))
                self._now[key], left[threads] = checksums, False
        return found, left

    def apart(self, threads: Mask) -> list[tuple[Mask, bool]]:
        """Those of these threads whose tables are worth keeping, and the others."""
        settled = threads & ~_latest(self._index) if self._memory else np.zeros_like(threads)
        settled &= self._index.lengths[settled].sum() >= LEAST_KEPT_REQUESTS
        return [(settled, True), (threads & ~settled, False)]

    def keep(self, threads: Ints, tables: Tables) -> None:
        assert self._memory
        checksums = self._checksums[threads].tolist()
        self._now[key := key_of(self._key, checksums)] = checksums
        self._memory.put(key, tables)

    def save(self) -> None:
        if self._memory and self._now != self._before:
            self._memory.put(self._key, self._now)
            for key in self._before.keys() - self._now.keys():
                self._memory.forget(key)
            self._memory.trim()


def _is_repeatable(specs: Sequence[Spec]) -> bool:
    has_policy = any(isinstance(spec.cache, Policy) for spec in specs)
    return not has_policy and all(map(is_self_contained, {spec.settings for spec in specs}))


def _latest(index: Index) -> Mask:
    ends_ms = np.concatenate([each.requests["time_ms"] for each in index.outlines])[index.lengths.cumsum() - 1]
    latest_first = np.argsort(-ends_ms, kind="stable")
    lengths, latest = index.lengths[latest_first], np.zeros(len(ends_ms), bool)
    latest[latest_first] = lengths.cumsum() - lengths < LATEST_REQUESTS
    return latest


def _described(specs: Sequence[Spec]) -> list[object]:
    """Hundreds of specs share a few settings, layers and price tables."""
    shared = {id(each): each for spec in specs for each in (spec.settings, spec.prices, *spec.layers)}
    keys = {at: key_of(described(each) if isinstance(each, Layer) else each) for at, each in shared.items()}

    def stable(value: object) -> object:
        return list(map(stable, value)) if isinstance(value, tuple) else keys.get(id(value), value)

    return [[stable(value) for value in vars(spec).values()] for spec in specs]
