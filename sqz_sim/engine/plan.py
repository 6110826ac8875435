"""What a stack of layers changes in a trace, and how that moves sizes and places."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from sqz_sim.cache.observed import Prefixes
from sqz_sim.layers.context import Context
from sqz_sim.trace import Ints, Mask, Trace
from sqz_sim.trace.places import HISTORY, Floats


class Outcome(NamedTuple):
    """One thread's part of a plan, packed so that the parts of many can be joined at once."""

    edits: bytes
    rewrites: bytes
    tails: bytes
    summary_calls: bytes
    refetches: bytes
    extra_requests: bytes
    stable_openings: bytes
    ran: bytes
    waited: bytes

    @classmethod
    def of(cls, context: Context, ran: list[int], waited: list[int]) -> "Outcome":
        """A replay keeps thousands, and they would take ten times the memory as lists."""
        tables = (context.rewrites, context.tails, context.summary_calls, context.refetches)
        columns = (context.extra_requests + context.fetched.requests, context.stable_openings, ran, waited)
        return cls(
            array("d", list(chain.from_iterable(context.edits))).tobytes(),
            *[array("q", list(chain.from_iterable(rows))).tobytes() if rows else b"" for rows in tables],
            *[array("q", column).tobytes() if column else b"" for column in columns],
        )

    @classmethod
    def joined(cls, outcomes: Sequence["Outcome"]) -> "Outcome":
        return cls(*map(b"".join, zip(*outcomes, strict=True) if outcomes else [()] * len(cls._fields)))


@dataclass(frozen=True, eq=False)
class Plan:
    requests: int
    block_firsts: Ints
    edits: Floats
    """A row for each `SizeEdit`."""
    rewrites: Ints
    tails: Ints
    summary_calls: Ints
    refetches: Ints
    """A row for each result fetched again for a need: the request, the result and the call that needed it."""
    extra_requests: Ints
    stable_openings: Ints
    ran: Ints
    waited: Ints
    _moved: dict[Prefixes, Ints] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, trace: Trace, outcomes: Sequence[Outcome] = ()) -> "Plan":
        packed = Outcome.joined(outcomes)
        return cls(
            requests=len(trace.requests),
            block_firsts=trace.blocks["first"],
            edits=np.frombuffer(packed.edits).reshape(-1, 5),
            rewrites=_unpacked(packed.rewrites).reshape(-1, 2),
            tails=_unpacked(packed.tails).reshape(-1, 3),
            summary_calls=_unpacked(packed.summary_calls).reshape(-1, 2),
            refetches=_unpacked(packed.refetches).reshape(-1, 3),
            extra_requests=_unpacked(packed.extra_requests),
            stable_openings=_unpacked(packed.stable_openings),
            ran=_unpacked(packed.ran),
            waited=_unpacked(packed.waited),
        )

    @property
    def edits_history(self) -> Mask:
        """Whether each edit is of a block of history, and not of the opening."""
        _, _, _, low, _ = self.edits.T
        found: Mask = low >= HISTORY
        return found

    @cached_property
    def _spans(self) -> Ints:
        return self.edits[:, :3].astype(np.int64)

    @cached_property
    def growth(self) -> Ints:
        """How much longer each request's cacheable prompt is."""
        return self._running_sum(self._spans)

    def tail_tokens(self) -> Ints:
        return self._running_sum(self.tails)

    def _running_sum(self, spans: Ints) -> Ints:
        steps, (first, end, tokens) = np.zeros(self.requests + 1, np.int64), spans.T
        np.add.at(steps, first, tokens)
        np.subtract.at(steps, end, tokens)
        return steps[:-1].cumsum()

    def moved(self, prefixes: Prefixes) -> Ints:
        """The tokens in each prefix. Every mode asks for the same ones."""
        if prefixes not in self._moved:
            self._moved[prefixes] = np.maximum(prefixes.tokens + self.shift(prefixes.requests, prefixes.places), 0)
        return self._moved[prefixes]

    def in_opening(self, requests: Ints, tokens: Ints) -> Ints:
        """What becomes of so many leading tokens of each request's opening."""
        if not len(self._opening_edits[0]):
            return tokens
        return np.maximum(tokens + np.rint(self._shift_in_opening(requests, tokens)).astype(np.int64), 0)

    def shift(self, requests: Ints, places: Floats) -> Ints:
        """How far each place has moved in its request. `requests` is sorted."""
        moved = np.zeros(len(requests))
        if len(self.edits) and len(requests):
            in_history = places >= HISTORY
            for shift, wanted in ((self._shift_in_history, in_history), (self._shift_in_opening, ~in_history)):
                if wanted.any():
                    moved[wanted] = shift(requests[wanted], places[wanted])
        return np.rint(moved).astype(np.int64)

    def _shift_in_opening(self, requests: Ints, places: Floats | Ints) -> Floats:
        starts, ends, *edits = self._opening_edits
        edit, query = _pairs(requests.searchsorted(starts), requests.searchsorted(ends))
        return _moved(edits, edit, places, query)

    def _shift_in_history(self, requests: Ints, places: Floats) -> Floats:
        """All that happened before a block arrived lies in front of it, so only later changes need a look."""
        times, so_far, *changes = self._changes
        arrived = self.block_firsts[np.minimum(places - HISTORY, len(self.block_firsts) - 1).astype(np.int64)]
        since = times.searchsorted(np.minimum(arrived, requests))
        query, change = _pairs(since, times.searchsorted(requests, "right"))
        moved: Floats = so_far[since] + _moved(changes, change, places, query)
        return moved

    @cached_property
    def _opening_edits(self) -> list[Any]:
        edits = self.edits[~self.edits_history].T.copy()
        return [*edits[:2].astype(np.int64), *edits[2:]]

    @cached_property
    def _changes(self) -> list[Any]:
        """Each edit's start and end in order of time: when, the sum of those before, and the edit or its reverse."""
        times = self._spans[:, :2].T.ravel()
        order = np.argsort(times, kind="stable")
        tokens, low, high = self.edits.T[2:, order % len(self.edits)]
        tokens = np.where(order < len(self.edits), tokens, -tokens)
        return [times[order], np.append(0, tokens.cumsum()), tokens, low, high]


def _unpacked(column: bytes) -> Ints:
    return np.frombuffer(column, np.int64)


def _pairs(first: Ints, last: Ints) -> tuple[Ints, Ints]:
    """Each position, with every number from its first up to its last."""
    counts = last - first
    position = np.repeat(np.arange(len(counts)), counts)
    return position, np.arange(len(position)) + (last - counts.cumsum())[position]


def _moved(edits: list[Floats], edit: Ints, places: Floats | Ints, query: Ints) -> Floats:
    tokens, low, high = (column[edit] for column in edits)
    in_front = np.minimum(np.maximum((places[query] - low) / (high - low), 0), 1)
    return np.bincount(query, tokens * in_front, len(places)).astype(np.float64)
