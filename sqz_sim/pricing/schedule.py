"""A model's rates over time and prompt size, as plain data.

Money is counted in whole picodollars, so that a total is the same however the work was split up.
"""

from typing import SupportsFloat

import numpy as np
from msgspec import Struct

from sqz_sim.core.rates import Rates
from sqz_sim.trace import Ints

PICO_PER_USD = 10**12
MINUTES_A_WEEK = 7 * 24 * 60
# 1 January 1970 was a Thursday.
_EPOCH_MINUTE_OF_WEEK = 3 * 24 * 60


Tariff = tuple[tuple[int, Rates[int]], ...]
"""Size tiers, smallest first: the rates of a whole request whose prompt is above that many tokens."""


class Schedule(Struct, frozen=True):
    tariffs: tuple[tuple[Tariff, ...], ...]
    """By period, then by slot of the week."""
    period_starts_ms: tuple[int, ...] = (0,)
    slot_starts_minute: tuple[int, ...] = (0,)
    """Minutes since Monday 00:00 UTC."""
    context_tokens: int | None = None
    source: str = ""
    fees: dict[str, int] = {}
    """Picodollars for one use of a server's tool, such as `web_search`."""

    def tariff_numbers(self, dates_ms: Ints, times_ms: Ints) -> Ints:
        """Positions in the flattened `tariffs`."""
        period = np.searchsorted(self.period_starts_ms, dates_ms, side="right") - 1
        minute = (times_ms // 60_000 + _EPOCH_MINUTE_OF_WEEK) % MINUTES_A_WEEK
        numbers: Ints = (
            period * len(self.slot_starts_minute) + np.searchsorted(self.slot_starts_minute, minute, "right") - 1
        )
        return numbers


FREE = Schedule(((((0, Rates(0, 0, 0, 0, 0)),),),), source="free, or run locally")


def per_token(usd_per_million: SupportsFloat) -> int:
    return round(float(usd_per_million) * 1e6)


def usd(picodollars: int) -> float:
    return picodollars / PICO_PER_USD
