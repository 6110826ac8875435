"""Polars frames of a trace and of a result. Columns and their types never depend on the data."""

from sqz_sim.analyses.load.frames import table
from sqz_sim.report.frames.of_result import (
    causes,
    groups,
    miss_causes,
    misses,
    savings,
    scenarios,
    spending,
    switches,
    threads,
    tokens,
)
from sqz_sim.report.frames.of_sweep import points

__all__ = [
    "causes",
    "groups",
    "miss_causes",
    "misses",
    "points",
    "savings",
    "scenarios",
    "spending",
    "switches",
    "table",
    "threads",
    "tokens",
]
