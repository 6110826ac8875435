"""Which assumption moves the difference between two bills most, and the value at which they are equal."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from sqz_sim.engine.ranges import Assumption, Ranges, Values
from sqz_sim.engine.result import MainAssumption
from sqz_sim.engine.spec import Spec
from sqz_sim.pricing.schedule import usd

# Places between two values at which to look for the break-even. A cost can jump next to either: the first byte that
# comes back takes a whole request.
_STEPS = (0.001, 0.25, 0.5, 0.75, 0.999)


class Difference:
    """The cost of `head` less that of `base`, in picodollars, with the same assumptions on both sides."""

    def __init__(self, ranges: Ranges, base: Spec, head: Spec) -> None:
        self._ranges, self._sides = ranges, (base, head)
        self._assumptions = ranges.assumptions(base, head)

    def probes(self) -> list[Spec]:
        """Each assumption at each end, one at a time. Run them beside the two specs, to spare a pass."""
        return self._specs([values for name in self._assumptions for values in self._alone(name)])

    def range(self) -> tuple[int, int]:
        """Each assumption goes to the end that lowers the difference, and then to the one that raises it.

        Those need not be the ends of either side's own range, as when each side has another lossy layer.
        """
        lowering, raising, alone = {}, {}, []
        for name, found in self._moved.items():
            plausible = self._assumptions[name].plausible
            alone += found
            if found[0] != found[1]:
                lowering[name], raising[name] = plausible[:2] if found[0] < found[1] else plausible[1::-1]
        # One that does nothing alone may do so beside others, so it is tried both ways.
        corners = self._ranges.corners(*self._sides)
        changes = [*alone, *self._at([{}, *({**each, **own} for each in corners for own in ({}, lowering, raising))])]
        return min(changes), max(changes)

    def at_corners(self) -> list[int]:
        """As assumed, with all at their best and with all at their worst. The sides' own ranges mostly hold these."""
        return self._at([{}, *self._ranges.corners(*self._sides)])

    def main_assumption(self) -> MainAssumption | None:
        """None if no assumption moves the difference."""
        moved = {name: [*self._at([{}]), *found] for name, found in self._moved.items()}
        name = max(moved, key=lambda name: max(moved[name]) - min(moved[name]), default=None)
        if name is None or len(set(moved[name])) == 1:
            return None
        value, plausible = assumption = self._assumptions[name]
        low, high = sorted(plausible[:2])
        at_low, at_high = self._at([{name: low}, {name: high}])
        return MainAssumption(
            setting=name,
            meaning=plausible.meaning,
            value=value,
            plausible=(low, high),
            change_usd=(usd(at_low), usd(at_high)),
            break_even=self._break_even(name, assumption),
        )

    def _break_even(self, name: str, assumption: Assumption) -> float | None:
        """The one nearest to the value in use, from five more replays around it and a straight line between two."""
        value, (best, worst, *_) = assumption
        around = self._crossing(name, [best, value, worst], value)
        if around is None:
            return None
        low, high = around
        steps = [low + (high - low) * step for step in _STEPS]
        values = [low, high, *(map(round, steps) if isinstance(best, int) else steps)]
        low, high = self._crossing(name, values, value) or around
        at_low, at_high = self._at([{name: low}, {name: high}])
        return low + (high - low) * at_low / (at_low - at_high)

    def _crossing(self, name: str, values: Sequence[float], near: float) -> tuple[float, float] | None:
        """The two neighbours between which the difference reaches zero."""
        ordered = sorted(set(values))
        points = zip(ordered, self._at([{name: each} for each in ordered]), strict=True)
        pairs = [(low, high) for (low, one), (high, other) in pairwise(points) if one * other <= 0 and one != other]
        return min(pairs, key=lambda pair: min(abs(each - near) for each in pair), default=None)

    @cached_property
    def _moved(self) -> dict[str, list[int]]:
        """By assumption, the difference at its best and worst. All in one pass."""
        self._ranges.costs(self.probes())
        return {name: self._at(self._alone(name)) for name in self._assumptions}

    def _alone(self, name: str) -> list[Values]:
        return [{name: value} for value in self._assumptions[name].plausible[:2]]

    def _specs(self, cases: Sequence[Values]) -> list[Spec]:
        return [self._ranges.assuming(side, values) for values in cases for side in self._sides]

    def _at(self, cases: Sequence[Values]) -> list[int]:
        costs = self._ranges.costs(self._specs(cases))
        return [head - base for base, head in zip(costs[::2], costs[1::2], strict=True)]
