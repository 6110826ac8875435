"""Settings that are assumptions about the agent and not choices, and the values to expect of each."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from sqz_sim.core.errors import InputError

if TYPE_CHECKING:
    from sqz_sim.layers.base import Layer

MAX_UNORDERED = 4
"""Each pair that does not say which end is the cheaper doubles the replays that a range takes."""


class Plausible(NamedTuple):
    """The values of an assumption that make the bill lowest and highest."""

    best: float
    worst: float
    meaning: str = ""
    """A noun phrase, for reports."""
    is_ordered: bool = True
    """If not, either may be the best, and ranges try both."""

    def around(self, value: float) -> "Plausible":
        """Widened to hold the value in use, and in whole numbers only if that is one."""
        low, high = min(self.best, self.worst, value), max(self.best, self.worst, value)
        if not all(isinstance(each, int) for each in (self.best, self.worst, value)):
            low, high = float(low), float(high)
        best, worst = (low, high) if self.best <= self.worst else (high, low)
        return self._replace(best=best, worst=worst)


def plausible_of(layer: "Layer", section: Mapping[str, Any]) -> dict[str, tuple[float, Plausible]]:
    """By setting: the value in use, and those to expect. Whatever a lossy layer declares, all may come back or none."""
    declared: dict[str, Any] = dict(layer.plausible())
    if not layer.lossless:
        meaning = f"the share of what `{layer.name}` removes that is fetched again"
        declared["returned_share"] = Plausible(0.0, 1.0, meaning)
    found = {}
    for key, pair in declared.items():
        value = section.get(key, getattr(layer, key, None))
        is_pair = isinstance(pair, tuple | list) and (isinstance(pair, Plausible) or len(pair) == 2)
        if not (is_pair and all(isinstance(each, int | float) for each in (value, *pair[:2]))):
            raise InputError(
                f"The layer `{layer.name}`: `plausible` must give two numbers for a numeric setting: `{key}`."
            )
        ends = pair if isinstance(pair, Plausible) else Plausible(pair[0], pair[1], is_ordered=False)
        found[key] = value, ends.around(value)
    return found
