"""Adds threads up by session, for `compare` and `diff`. It imports polars, so they import it late."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from sqz_sim.analyses.measures import SessionChange, change
from sqz_sim.pricing.schedule import PICO_PER_USD, usd

Sums = dict[str, Any]
"""One session's, by column."""


def picodollars(dollars: Sequence[float | None]) -> pl.Series:
    """Whole numbers add up to the same in any order. No price counts as nothing."""
    return (pl.Series(dollars, dtype=pl.Float64).fill_null(0) * PICO_PER_USD).round().cast(pl.Int128)


def session_changes(threads: Sequence[pl.DataFrame], cause_of: Callable[[Sums], str]) -> list[SessionChange]:
    """Largest first. Between them, the frames have each `session`'s `start`, `base`, `head` and more to add up."""
    sessions = pl.concat(threads, how="diagonal_relaxed").group_by("session")
    found = [
        SessionChange(session=sums["session"], start=sums["start"], change=moved, cause=cause_of(sums))
        for sums in sessions.agg(pl.col("start").min(), pl.exclude("start").sum()).iter_rows(named=True)
        if (moved := change(usd(sums["base"]), usd(sums["head"]))).usd
    ]
    return sorted(found, key=lambda each: (-abs(each.change.usd or 0), each.session))
