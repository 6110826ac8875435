"""The cheapest window for each request, in hindsight: a dynamic programme over the states of the cache.

States that differ only in their last long entry have a future cost that is concave in that entry's size, being the
least of several straight lines. So only the lower convex hull of (size, cost so far) can hold the best one.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeAlias

import numpy as np

from sqz_sim.cache.chain import Chain
from sqz_sim.cache.entries import EMPTY, NOTHING, OPENING, Facts, Losses, Runs, State, facts, step, up_to
from sqz_sim.cache.reads import Sizes, served, writes
from sqz_sim.core.rates import Rates
from sqz_sim.trace import Ints, Mask

# Only a thread with many overlapping rewinds comes near this. Beyond it, the dearest states are let go.
MAX_STATES = 400

_Choices: TypeAlias = "tuple[int, _Choices] | None"
"""The requests that went long, newest first."""


class _Path(NamedTuple):
    cost: int
    state: State
    choices: _Choices


def optimal_windows(
    chain: Chain, losses: Losses, sizes_for: Callable[[bool, bool], Sizes], prices: Rates[Ints]
) -> Mask:
    """`sizes_for` takes whether the request before, and this one, are long."""
    search = _Search(chain, sizes_for, prices)
    prompts = chain.prompts
    order = np.lexsort((prompts.model, prompts.thread))
    long = np.zeros(len(order), bool)
    for of_model in np.split(order, np.flatnonzero(prompts.previous[order] < 0)[1:]):
        choices = search.best([Facts(*known) for known in facts(chain, losses, of_model)])
        while choices:
            request, choices = choices
            long[request] = True
    return long


class _Search:
    def __init__(self, chain: Chain, sizes_for: Callable[[bool, bool], Sizes], prices: Rates[Ints]) -> None:
        self._chain, self._prices = chain, prices
        self._sizes = {(was, now): sizes_for(was, now) for was in (False, True) for now in (False, True)}
        self._plain = plain = self._sizes[False, False]
        billed = writes(chain, plain)
        self._rest = [np.where(billed, price, prices.uncached) for price in (prices.write_short, prices.write_long)]
        self._cacheable = plain.cacheable.tolist()

    def best(self, of_model: list[Facts]) -> _Choices:
        cuts = _cuts_ahead(of_model, self._chain.prompts.positions)
        paths = [_Path(0, EMPTY, None)]
        for known, ahead in zip(of_model, cuts, strict=True):
            groups: dict[Hashable, list[_Path]] = defaultdict(list)
            for long in (False, True):
                for path in self._extend(paths, known, long):
                    groups[self._likeness(path.state, ahead, known.request)].append(path)
            paths = [path for group in groups.values() for path in self._hull(group)]
            if len(paths) > MAX_STATES:
                paths = sorted(paths, key=lambda path: path.cost)[:MAX_STATES]
        return min(paths, key=lambda path: path.cost).choices

    def _extend(self, paths: list[_Path], known: Facts, long: bool) -> list[_Path]:
        request, extended = known.request, []
        read_price, rest_price = int(self._prices.read[request]), int(self._rest[long][request])
        for was_long in (False, True):
            group = [path for path in paths if (path.state[1] is None) == was_long]
            if not group:
                continue
            steps = [step(path.state, known, long, request, self._chain.prompts.positions) for path in group]
            offered = np.array([self._tokens(entry, request) for entry, _ in steps])
            reads = served(self._chain, self._sizes[was_long, long], offered, request).tolist()
            for path, (_, state), read in zip(group, steps, reads, strict=True):
                cost = path.cost + read * read_price + (self._cacheable[request] - read) * rest_price
                extended.append(_Path(cost, state, (request, path.choices) if long else path.choices))
        return extended

    def _tokens(self, entry: int, request: int) -> int:
        return (
            0 if entry == NOTHING else int(self._plain.opening[request]) if entry == OPENING else self._cacheable[entry]
        )

    def _likeness(self, state: State, cuts: set[tuple[int, int]], request: int) -> Hashable:
        """All that the future can see of a state, apart from the size of its last long entry."""
        longs, shorts, opening = state
        positions, last_long = self._chain.prompts.positions, _last(longs)
        seen: list[Hashable] = [shorts is None, opening, longs is None]
        seen.append(longs is not None and self._cacheable[last_long] >= self._chain.rule("minimum_tokens")[request])
        for limit, out_of_reach in cuts:
            below = _last(up_to(longs, limit))
            in_reach = below != NOTHING and positions[below] > out_of_reach
            seen += [None if below == last_long else below, in_reach, _last(up_to(shorts, limit))]
        return tuple(seen)

    def _hull(self, paths: list[_Path]) -> list[_Path]:
        cheapest: dict[int, _Path] = {}
        for path in paths:
            size = self._cacheable[path.state[0][1]] if path.state[0] else 0
            if size not in cheapest or path.cost < cheapest[size].cost:
                cheapest[size] = path
        hull: list[tuple[int, _Path]] = []
        for size, path in sorted(cheapest.items()):
            while len(hull) > 1:
                (left, first), (middle, second) = hull[-2:]
                if (second.cost - first.cost) * (size - left) < (path.cost - first.cost) * (middle - left):
                    break
                hull.pop()
            hull.append((size, path))
        return [path for _, path in hull]


def _last(runs: Runs) -> int:
    return runs[1] if runs else NOTHING


def _cuts_ahead(of_model: list[Facts], positions: Ints) -> list[set[tuple[int, int]]]:
    """For each request, the later breaks that treat its possible states differently: each one's limit and reach."""
    pending: set[tuple[int, int]] = set()
    ahead = []
    for known in reversed(of_model):
        pending = {
            (limit, out_of_reach)
            for limit, out_of_reach in pending
            if limit >= of_model[0].request and (limit < known.request or 0 <= out_of_reach < positions[known.request])
        }
        ahead.append(pending)
        if known.lapsed == 2 or known.opening_lost:
            pending = set()
        else:
            cuts = ((known.limit, known.out_of_reach), (known.survivor, -1))
            pending = pending | {cut for cut in cuts if cut[0] < known.previous}
    return ahead[::-1]
