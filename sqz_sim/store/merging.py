"""Makes a store's new part from old parts and what was just read, so that no request is lost."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_hexdigest

from sqz_sim.store.layout import Entry
from sqz_sim.trace import Array, Trace
from sqz_sim.trace.ipc import Parcel


class Reread(NamedTuple):
    """The requests that a log holds now."""

    keys: Array
    outputs: Array


class Merged(NamedTuple):
    name: str
    requests: int
    paths: list[int]
    files: dict[str, bytes]


def merge(
    store: Path, old: Sequence[Entry], rereads: Mapping[int, Reread], new: Sequence[Parcel], show_paths: bool
) -> Merged:
    """`rereads` is by the digest of a log's path."""
    from sqz_sim.store.parquet import encode_part, read_part

    kept = [_without_replaced(read_part(store, entry, show_paths), rereads) for entry in old]
    trace = Trace.concat([*kept, *(parcel.open() for parcel in new)])
    # A log may lose totals as it may requests, so the old ones stay, and only exact repeats go.
    trace.totals = trace.totals[sorted({row: at for at, row in enumerate(trace.totals.tolist())}.values())]
    name = xxh3_64_hexdigest(f"{trace.checksum()} {show_paths}".encode())
    paths = list(
        dict.fromkeys(trace.files["path"].tolist() + trace.threads["path"].tolist() + trace.totals["path"].tolist())
    )
    return Merged(name, len(trace.requests), paths, encode_part(trace, name, show_paths))


def _without_replaced(trace: Trace, rereads: Mapping[int, Reread]) -> Trace:
    """A thread goes only if its log still holds every one of its requests, with no less output."""
    keep = np.ones(len(trace.threads), bool)
    outputs_of: dict[int, dict[int, int]] = {}
    for thread, path in enumerate(trace.threads["path"].tolist()):
        if path not in rereads:
            continue
        if path not in outputs_of:
            # Sorted, so that the largest output of a repeated key is the one that stays.
            outputs_of[path] = dict(sorted(zip(*(column.tolist() for column in rereads[path]), strict=True)))
        requests = trace.requests[trace.thread_starts[thread] : trace.thread_starts[thread + 1]]
        recorded = requests["output_tokens"] * ~requests["estimated"]
        pairs = zip(requests["key"].tolist(), recorded.tolist(), strict=True)
        keep[thread] = any(outputs_of[path].get(key, -1) < output for key, output in pairs)
    trace = trace.only_threads(keep)
    trace.files = trace.files[~np.isin(trace.files["path"], np.fromiter(rereads, np.uint64))]
    return trace
