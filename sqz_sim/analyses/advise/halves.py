"""The earlier sessions, on which changes are chosen, and the later ones, on which their savings are measured."""

import polars as pl

from sqz_sim.analyses.advise.result import Estimate, Sample
from sqz_sim.analyses.intervals import MIN_SESSIONS, paired_interval
from sqz_sim.engine.threads import iso_time
from sqz_sim.pricing.schedule import usd
from sqz_sim.trace import Ints


class Half:
    def __init__(self, threads: pl.DataFrame) -> None:
        """Each thread has its `row` among all of them, and its cost `today`."""
        self._threads, self._rows = threads, threads["row"].to_numpy()
        self.sample = Sample(
            sessions=threads["session_key"].n_unique(),
            threads=len(threads),
            start=iso_time(min(threads["start_ms"], default=0)),
            usd=usd(sum(threads["today"])),
        )

    def threads(self, saved: Ints) -> pl.DataFrame:
        return self._threads.with_columns(saved=saved[self._rows])

    def usd(self, picodollars: Ints) -> float:
        return usd(sum(picodollars[self._rows].tolist()))

    def share(self, saved: Ints) -> float:
        return self.usd(saved) / self.sample.usd

    def bounds(self, saved: Ints) -> tuple[float, float]:
        rows = self.threads(saved)["session_key", "today", "saved"].rows()
        interval = paired_interval((str(session), usd(was), usd(was - less)) for session, was, less in rows)
        assert interval.low is not None and interval.high is not None
        return -interval.high, -interval.low


class Halves:
    """A session stays whole, since its subagents share its task."""

    def __init__(self, threads: pl.DataFrame, today: Ints) -> None:
        judged = threads.with_row_index("row").with_columns(today=today).filter("judged", pl.col("today") != 0)
        in_order = judged.sort("start_ms", "session_key")["session_key"].unique(maintain_order=True)
        first = pl.col("session_key").is_in(in_order[: len(in_order) // 2].implode())
        self.earlier, self.later = Half(judged.filter(first)), Half(judged.filter(~first))
        self.enough = self.earlier.sample.sessions >= MIN_SESSIONS

    def estimate(self, saved: Ints) -> Estimate:
        later = self.later
        low, high = later.bounds(saved)
        return Estimate(
            usd=later.usd(saved),
            share=later.share(saved),
            low_usd=low * later.sample.usd,
            high_usd=high * later.sample.usd,
            low_share=low,
            high_share=high,
            earlier_usd=self.earlier.usd(saved),
        )
