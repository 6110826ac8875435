"""Which cache entry each request reads. Only pauses, breaks and switches need a step; the rest read the one before.

Entries sit at the end of the opening and of each request. Reading through an entry refreshes it. A request replaces
every entry beyond the one it read, and a long one replaces the short ones too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from sqz_sim.cache.chain import NEVER, Chain
from sqz_sim.trace import Ints, Mask

OPENING, NOTHING = -1, -2
_DEAD, _SHORT, _LONG = 0, 1, 2

Runs: TypeAlias = "tuple[int, int, Runs] | None"
"""Live entries as ranges of requests, newest first: the first, the last, and the older ranges."""
State = tuple[Runs, Runs, int]
"""The long entries, the short ones after them, and the window of the opening's entry."""
EMPTY: State = (None, None, _DEAD)


@dataclass(frozen=True)
class Losses:
    """Recorded misses that nothing in the transcript explains."""

    survivor: Ints
    """The latest entry that outlives the request; `NEVER` where there was no such miss."""
    opening: Mask

    @classmethod
    def none(cls, requests: int) -> "Losses":
        return cls(np.full(requests, NEVER), np.zeros(requests, bool))


class Facts(NamedTuple):
    request: int
    previous: int
    lapsed: int
    limit: int
    opening_lost: bool
    out_of_reach: int
    """Entries at this many positions or fewer lie beyond the lookback."""
    reads_short: bool
    """Whether a long request may read a short entry."""
    survivor: int
    opening_missed: bool


def facts(
    chain: Chain, losses: Losses, requests: Ints
) -> Iterator[tuple[int, int, int, int, bool, int, bool, int, bool]]:
    """The fields of `Facts` for each of these requests."""
    breakpoints = chain.rule("breakpoints")[requests]
    out_of_reach = chain.prompts.positions[requests] - chain.lookback[requests]
    columns = (
        requests,
        chain.prompts.previous[requests],
        chain.lapsed[requests],
        chain.limit[requests],
        chain.opening_lost[requests],
        np.where(breakpoints, out_of_reach, -1),
        ~breakpoints | (chain.extend & ~chain.rule("upgrade_confirmed")[requests]),
        losses.survivor[requests],
        losses.opening[requests],
    )
    return zip(*(column.tolist() for column in columns), strict=True)


def up_to(runs: Runs, limit: int) -> Runs:
    while runs and runs[0] > limit:
        runs = runs[2]
    return (runs[0], limit, runs[2]) if runs and runs[1] > limit else runs


def step(state: State, known: tuple[int, ...], long: bool, last: int, positions: Ints) -> tuple[int, State]:
    """The entry that one request reads, and the state once it and its plain successors up to `last` have run."""
    request, previous, lapsed, limit, opening_lost, out_of_reach, reads_short, survivor, opening_missed = known
    longs, shorts, opening = EMPTY if lapsed == 2 or opening_lost else state
    if lapsed or (long and not reads_short):
        shorts = None
        opening = _LONG if opening == _LONG else _DEAD
    if limit < previous:
        last_long = longs[1] if longs else NOTHING
        shorts, longs = up_to(shorts, limit), up_to(longs, limit)
        if shorts and positions[shorts[1]] <= out_of_reach:
            shorts = None
        if longs and longs[1] != last_long and positions[longs[1]] <= out_of_reach:
            longs = None
    entry = shorts[1] if shorts else longs[1] if longs else OPENING if opening else NOTHING
    if survivor < previous:
        shorts, longs = up_to(shorts, survivor), up_to(longs, survivor)
    if long:
        return entry, ((request, last, longs), None, _LONG)
    return entry, (longs, (request, last, shorts), _LONG if opening == _LONG and not opening_missed else _SHORT)


def entries_read(chain: Chain, losses: Losses, long: Mask, among: Mask | None = None) -> Ints:
    """For each request, an earlier request, `OPENING` or `NOTHING`. `among` limits the work to some whole threads."""
    prompts = chain.prompts
    entries = np.arange(-1, len(long) - 1)
    lapsed = chain.lapsed > long.take(prompts.previous)
    eventful = (chain.limit != entries) | lapsed | chain.opening_lost | (losses.survivor < entries)
    eventful[1:] |= long[1:] != long[:-1]
    events = np.flatnonzero(eventful)
    lasts = np.append(events[1:], len(long)) - 1
    if among is not None:
        events, lasts = events[among[events]], lasts[among[events]]
    # Most events find nothing alive, and need a step only if a later one looks at what they leave.
    looks_back = (chain.lapsed[events] <= long.any()) & ~chain.opening_lost[events]
    looked_at = np.zeros(len(long), bool)
    looked_at[prompts.previous[events[looks_back]]] = True
    entries[events] = NOTHING
    needed = looks_back | looked_at[lasts]
    events, lasts = events[needed], lasts[needed]
    states: dict[int, State] = {}
    found = []
    positions = prompts.positions
    for known, is_long, last in zip(facts(chain, losses, events), long[events].tolist(), lasts.tolist(), strict=True):
        entry, states[last] = step(states.pop(known[1], EMPTY), known, is_long, last, positions)
        found.append(entry)
    entries[events] = found
    return entries
