"""Settings that are assumptions about the agent and not choices, and the values to expect of each."""

from typing import NamedTuple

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
