"""Makes a store's new part from old parts and what was just read, so that no request is lost."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_hexdigest

from sqz_sim.store.layout import ListedPart
from sqz_sim.trace import Mask, Table, Trace
from sqz_sim.trace.ipc import Parcel
from sqz_sim.trace.outline import outline
from sqz_sim.trace.stated import COUNT_COLUMNS


class Merged(NamedTuple):
    name: str
    requests: int
    paths: list[int]
    files: dict[str, bytes]


def merge(
    store: Path,
    old: Sequence[ListedPart],
    rereads: Mapping[int, Table],
    restated: Table,
    new: Sequence[Parcel],
    show_paths: bool,
) -> Merged:
    """`rereads` has the records that each log holds now, by the digest of its path, and `restated` their totals."""
    from sqz_sim.store.parquet import encode_part, read_part

    kept = Trace.concat([read_part(store, entry, show_paths) for entry in old])
    if len(kept.threads) and (rereads or kept.requests["estimated"].any()):
        kept = kept.only_threads(~_replaced(kept, rereads))
    kept.files = kept.files[~np.isin(kept.files["path"], np.fromiter(rereads, np.uint64))]
    kept.totals = kept.totals[~_outgrown(kept.totals, restated)]
    trace = Trace.concat([kept, *(parcel.open() for parcel in new)])
    trace.totals = trace.totals[sorted({row: at for at, row in enumerate(trace.totals.tolist())}.values())]
    name = xxh3_64_hexdigest(f"{trace.checksum()} {show_paths}".encode())
    paths = np.concatenate([table["path"] for table in (trace.files, trace.threads, trace.totals)]).tolist()
    return Merged(name, len(trace.requests), list(dict.fromkeys(paths)), encode_part(trace, name, show_paths))


def _outgrown(stored: Table, restated: Table) -> Mask:
    """A run's totals go only if its log now states no less for it, since a log may lose totals as it may requests.
    Their models may differ: a log can name one late, and `--model` can change."""

    def largest(totals: Table) -> tuple[list[tuple[int, ...]], dict[tuple[int, ...], int]]:
        runs = totals.select("path", "session", "counter", "run").tolist()
        sizes = np.sum([totals[name] for name in COUNT_COLUMNS], axis=0).tolist()
        return runs, dict(sorted(zip(runs, sizes, strict=True)))

    (runs, before), (_, now) = largest(stored), largest(restated)
    return np.array([now.get(run, -1) >= before[run] for run in runs], bool)


def _replaced(trace: Trace, rereads: Mapping[int, Table]) -> Mask:
    """A thread goes only if its log still holds every one of its requests, with no less output.

    An estimate also goes once its session has usage in that log, whether or not its own reply ever got any.
    """
    import polars as pl

    from sqz_sim.trace.copies import billed_as

    paths = sorted(rereads.keys() & set(trace.threads["path"].tolist()))
    fresh = [rereads[path].frame().with_columns(path=pl.lit(path, pl.UInt64), stored=False) for path in paths]
    records = pl.concat([outline(trace).records().frame().with_columns(stored=True), *fresh])
    records = records.with_columns(request=billed_as(records.lazy()))
    estimated, output, is_fresh = pl.col("estimated"), pl.col("output_tokens"), ~pl.col("stored")
    output_now = pl.when(is_fresh).then(output).max().over("request", "path")
    is_held = output_now >= pl.when(estimated).then(0).otherwise(output)
    is_outdated = estimated & (~estimated).any().over("path", "session", "kind", "subagent")
    goes = records.select(is_held.fill_null(False) | is_outdated).to_series().to_numpy()
    replaced: Mask = np.logical_and.reduceat(goes[: len(trace.requests)], trace.thread_starts[:-1])
    return replaced
