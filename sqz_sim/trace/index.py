"""The one pass over all requests together, which decides those that are billed."""

from collections.abc import Sequence

import numpy as np

from sqz_sim.trace.outline import Outline
from sqz_sim.trace.reconcile import Reconciliation
from sqz_sim.trace.schema import Shows, ThreadKind
from sqz_sim.trace.selection import Selection
from sqz_sim.trace.table import Mask, Table


class Index:
    """Requests and threads are numbered through all the outlines, in order."""

    def __init__(self, outlines: Sequence[Outline], selection: Selection) -> None:
        import polars as pl

        from sqz_sim.trace.copies import billed_as

        self.outlines = outlines
        self.request_starts = np.cumsum([0, *(len(each.requests) for each in outlines)])
        self.thread_starts = np.cumsum([0, *(len(each.threads) for each in outlines)])
        self.files = Table.concat([each.files for each in outlines])
        self.threads = Table.concat([each.threads for each in outlines])
        self.lengths = np.concatenate([each.lengths for each in outlines])
        self.first_requests = self.lengths.cumsum() - self.lengths
        """By thread."""
        self.models = {model for each in outlines for model in each.models}
        self.names = {label: name for each in outlines for label, name in each.names.items()}
        thread = pl.Series("thread", np.arange(len(self.threads), dtype=np.uint32).repeat(self.lengths))
        of_threads = [pl.lit(column).gather(pl.col("thread")) for column in self.threads.frame()]
        self.columns = Table.concat([each.requests for each in outlines])
        self.requests = self.columns.frame().with_columns(thread).lazy().with_columns(of_threads)
        """The outlines' columns, with `thread` and the columns of that thread."""
        self.billed_as = billed_as(self.requests.with_columns(stored=False))
        """For each request, the row of its copy that is billed, which may be its own."""
        self.original: Mask = self.billed_as == np.arange(len(self.billed_as))
        selected = self.requests.with_columns(selected=selection.matches(self.names)).select("selected")
        self.filters = selection.described()
        self.billed: Mask = self.original & selected.collect().to_series().to_numpy()
        settled = Reconciliation(Table.concat([each.totals for each in outlines]), self.requests, self.billed_as)
        self.amendments = settled.amendments
        """What the stated totals change in each request. `reconcile.amend` applies them to a trace."""
        wanted = settled.unitemised.frame().with_columns(selected=selection.matches(self.names))["selected"]
        self.unitemised: Table = settled.unitemised[wanted.to_numpy()]
        """Billed amounts that are no request's: what totals state beyond the requests, and per-use fees."""

    def replayable(self) -> bool:
        """Whether the log of any billed request shows more than its bill."""
        return bool((self.billed & (self.threads["shows"] != Shows.BILL).repeat(self.lengths)).any())

    def skipped_usage(self) -> int:
        """Skipped lines that held usage, in files that no total covers."""
        covered = np.logical_and.reduceat(self.amendments["covered"], self.first_requests)
        paths = self.threads["path"]
        whole = np.setdiff1d(paths[covered], paths[~covered])
        return int(self.files["skipped_usage"][~np.isin(self.files["path"], whole)].sum())

    def skipped_lines(self) -> int:
        return int(self.files["skipped_lines"].sum())

    def missing_subagents(self) -> int:
        reported = [
            agent
            for each, start in zip(self.outlines, self.request_starts.tolist(), strict=False)
            for request, agent in each.delegations.tolist()
            if self.billed[start + request] and not self.amendments["covered"][start + request]
        ]
        logged = self.threads["subagent"][self.threads["kind"] == ThreadKind.SUBAGENT].tolist()
        named = set(reported) - {0}
        unclaimed = logged.count(0) + len(set(logged) - named - {0})
        return len(named - set(logged)) + max(0, reported.count(0) - unclaimed)
