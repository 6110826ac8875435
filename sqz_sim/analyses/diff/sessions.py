"""The sessions that two results do not share, or share at another cost."""

from functools import partial

import polars as pl

from sqz_sim.analyses.diff.saved import Saved
from sqz_sim.analyses.measures import SessionChange
from sqz_sim.analyses.sessions import Sums, picodollars, session_changes


def changed_sessions(before: Saved, after: Saved, names: tuple[str, str]) -> list[SessionChange]:
    """None can be named unless both results list their threads."""
    if not (before.threads and after.threads):
        return []
    return session_changes([_threads(before, "base"), _threads(after, "head")], partial(_cause, names))


def _threads(saved: Saved, side: str) -> pl.DataFrame:
    rows = [(thread.session, thread.start or None, thread.requests, 1) for thread in saved.threads]
    columns = {"session": pl.String, "start": pl.String, f"{side}_requests": pl.Int128, f"{side}_threads": pl.Int64}
    costs = picodollars([thread.recorded_usd for thread in saved.threads])
    return pl.DataFrame(rows, columns, orient="row").with_columns(costs.alias(side))


def _cause(names: tuple[str, str], sums: Sums) -> str:
    if not (sums["base_threads"] and sums["head_threads"]):
        return f"only in `{names[bool(sums['head_threads'])]}`"
    before, after, moved = sums["base_requests"], sums["head_requests"], sums["head"] - sums["base"]
    if before and sums["base"] * (after / before - 1) / moved >= 0.5:
        return f"{'more' if after > before else 'fewer'} requests"
    return f"{'dearer' if moved > 0 else 'cheaper'} requests"
