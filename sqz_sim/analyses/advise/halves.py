"""The earlier sessions, on which changes are chosen, and the later ones, on which their savings are measured."""

from collections.abc import Sequence

import numpy as np

from sqz_sim.analyses.advise.result import Estimate, Sample
from sqz_sim.analyses.advise.trials import ThreadFacts
from sqz_sim.analyses.intervals import MIN_SESSIONS, paired_interval
from sqz_sim.engine.timelines import iso_time
from sqz_sim.pricing.schedule import usd
from sqz_sim.trace import Ints


class Half:
    def __init__(self, threads: Sequence[ThreadFacts], rows: list[int], today: Ints) -> None:
        self.threads, self._rows = [threads[row] for row in rows], np.array(rows, np.int64)
        self._today = today
        self.sample = Sample(
            sessions=len({thread.session for thread in self.threads}),
            threads=len(rows),
            start=iso_time(min((thread.start_ms for thread in self.threads), default=0)),
            usd=self.usd(today),
        )

    def each(self, picodollars: Ints) -> list[int]:
        values: list[int] = picodollars[self._rows].tolist()
        return values

    def usd(self, picodollars: Ints) -> float:
        return usd(sum(self.each(picodollars)))

    def share(self, saved: Ints) -> float:
        return self.usd(saved) / self.sample.usd

    def bounds(self, saved: Ints) -> tuple[float, float]:
        rows = zip(self.threads, self.each(self._today), self.each(saved), strict=True)
        interval = paired_interval((str(thread.session), usd(was), usd(was - less)) for thread, was, less in rows)
        assert interval.low is not None and interval.high is not None
        return -interval.high, -interval.low


class Halves:
    """A session stays whole, since its subagents share its task."""

    def __init__(self, threads: Sequence[ThreadFacts], today: Ints) -> None:
        judged = [row for row, thread in enumerate(threads) if thread.judged and today[row]]
        in_order = list(dict.fromkeys(thread.session for thread in sorted(threads[row] for row in judged)))
        first = set(in_order[: len(in_order) // 2])
        self.earlier = Half(threads, [row for row in judged if threads[row].session in first], today)
        self.later = Half(threads, [row for row in judged if threads[row].session not in first], today)
        self.enough = len(first) >= MIN_SESSIONS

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
