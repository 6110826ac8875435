"""The default mode. It keeps count of what the long window would have saved and cost so far, in this project.

It goes long only at a start or after a pause, when the prefix must be written anyway. Going back costs nothing.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from sqz_sim.cache.chain import Windows
from sqz_sim.cache.earlier_pauses import long_window_tokens
from sqz_sim.cache.policies import Policy, Work
from sqz_sim.core.settings import AutoSettings
from sqz_sim.trace.places import Floats

_START, _NO_PAUSE, _PAUSE, _EXPIRY = -1, 0, 1, 2


class Auto(Policy):
    name = "auto"

    def __init__(self, settings: AutoSettings) -> None:
        self.settings = settings

    def windows(self, work: Work) -> Windows:
        chain, prices, starts = work.chain, work.prices, work.thread_starts
        long, reasons = np.zeros(starts[-1], bool), {}
        costs_more = chain.rule("breakpoints") & (prices.write_long > prices.write_short)
        if costs_more.any():
            repaid = self._repaid(work)
            moments = chain.lapsed * (chain.prompts.previous >= 0)
            moments[starts[:-1]] = _START
            sinks = np.diff(repaid < self.settings.return_margin, prepend=False)
            at = np.flatnonzero(costs_more & ((moments != _NO_PAUSE) | sinks))
            rows = zip(
                *(column.tolist() for column in (chain.prompts.thread[at], at, moments[at], repaid[at])), strict=True
            )
            for thread, of_thread in groupby(rows, lambda row: row[0]):
                for request, goes_long, reason in self._switches(of_thread):
                    long[request : starts[thread + 1]], reasons[request] = goes_long, reason
        return Windows(np.ones(len(long), bool), long | ~costs_more, reasons)

    def _switches(self, moments: Iterable[tuple[int, int, int, float]]) -> Iterator[tuple[int, bool, str]]:
        settings = self.settings
        long, pauses, unread = False, 0, 0
        for _, request, moment, repaid in moments:
            pauses += moment == _PAUSE
            unread = 0 if moment == _PAUSE else unread + (long and moment == _EXPIRY)
            if long and unread >= settings.unread_expiries:
                reason = f"the long window ran out unread {unread} times in a row"
            elif long and repaid < settings.return_margin:
                reason = f"pauses have repaid only {repaid:.0%} of the long window's premium"
            elif long or repaid < settings.return_margin:
                continue
            elif moment == _START and repaid > settings.start_margin:
                reason = f"pauses in this project's earlier threads repaid the long window {repaid:.1f} times"
            elif moment == _PAUSE and repaid > settings.margin:
                reason = f"the pauses so far would have repaid the long window {repaid:.1f} times"
            elif moment == _PAUSE and pauses >= settings.pauses:
                reason = f"{pauses} pauses in this thread that only the long window outlasts"
            else:
                continue
            if long:
                pauses = unread = 0
            long = not long
            yield request, long, reason

    def _repaid(self, work: Work) -> Floats:
        """What the long window would have saved before each request is sent, over what it would have cost."""
        chain, prices = work.chain, work.prices
        short_s, long_s, thread = chain.rule("short_s"), chain.rule("long_s"), chain.prompts.thread
        kept, written = long_window_tokens(work.pauses, short_s, long_s)
        start = work.thread_starts[thread]
        # A request's own pause is known before it is sent; what it writes is not.
        all_kept, all_written = kept.cumsum(), written.cumsum() - written
        all_kept, all_written = all_kept - all_kept[start], all_written - all_written[start]
        for windows, earlier in work.earlier_pauses.items() if self.settings.use_earlier_threads else ():
            applies = (short_s == windows[0]) & (long_s == windows[1])
            all_kept += earlier[thread, 0] * applies
            all_written += earlier[thread, 1] * applies
        saved = all_kept * (prices.write_short - prices.read).astype(np.float64)
        repaid: Floats = saved / np.maximum(
            all_written * (prices.write_long - prices.write_short).astype(np.float64), 1
        )
        return repaid
