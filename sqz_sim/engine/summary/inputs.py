"""What was read, and what the logs lack."""

import polars as pl
import polars.selectors as cs

from sqz_sim.engine.result import Inputs, SkippedFile
from sqz_sim.engine.summary.threads import iso_time
from sqz_sim.readers.hints import hints
from sqz_sim.trace import FileStatus, Table
from sqz_sim.trace.index import Index

MAX_FILES_SHOWN = 50

_COUNTS = (
    "bill_only_requests",
    "estimated_requests",
    "spread_requests",
    "untimed_requests",
    "placeholder_outputs",
    "unlogged_calls",
)
_UNPRICED = pl.col("requests") - pl.col("priced_requests")


def inputs_of(slices: pl.DataFrame, index: Index) -> Inputs:
    files, status = index.files, index.files["status"]
    formats = files[status == FileStatus.READ].frame().group_by("source").len()
    start_ms = pl.col("start_ms").filter(pl.col("start_ms") > 0).min()
    counts = dict.fromkeys(_COUNTS, 0) | slices.select(
        cs.by_name(_COUNTS, require_all=False).sum(),
        unpriced_requests=_UNPRICED.sum(),
        start=start_ms,
        end=pl.col("end_ms").max(),
    ).row(0, named=True)
    counts["unlogged_calls"] += int(files["unlogged_calls"].sum())
    models = slices.group_by("model").agg(pl.col("requests").sum()).sort("requests", "model", descending=[True, False])
    return Inputs(
        files=dict(sorted((index.names[source], count) for source, count in formats.rows())),
        ignored_files=int((status == FileStatus.IGNORED).sum()),
        unreadable_files=int((status == FileStatus.UNREADABLE).sum()),
        skipped=_skipped(files, index.names),
        copied_requests=int((~index.original).sum()),
        unselected_requests=int((index.original & ~index.billed).sum()),
        missing_subagents=index.missing_subagents(),
        models=dict(models.filter(pl.col("requests") > 0).rows()),
        spread_output_tokens=int(index.amendments["added_output"][index.billed].sum()),
        skipped_usage=index.skipped_usage(),
        hints=hints(index),
        filters=index.filters,
        start=iso_time(counts.pop("start") or 0),
        end=iso_time(counts.pop("end")),
        **counts,
    )


def unpriced_models(slices: pl.DataFrame) -> list[str]:
    return sorted(slices["unpriced_model"].drop_nulls().unique())


def _skipped(files: Table, names: dict[int, str]) -> list[SkippedFile]:
    troubled = Table.concat([files[files["status"] == FileStatus.UNREADABLE], files[files["skipped_lines"] > 0]])
    rows = troubled[:MAX_FILES_SHOWN].select("path", "status", "source", "skipped_lines", "first_skipped_line")
    return [
        SkippedFile(
            file=names.get(path) or f"file {number}",
            unreadable=status == FileStatus.UNREADABLE,
            skipped_lines=lines,
            first_line=first,
            cause=names.get(source, "") if status == FileStatus.UNREADABLE else "",
        )
        for number, (path, status, source, lines, first) in enumerate(rows.tolist(), 1)
    ]
