"""A trace as Arrow tables that people can read, and back again.

Labels and enums become text, times become UTC timestamps, and a table that others refer to gains its own row number.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from sqz_sim.trace.schema import TABLES, Column, columns, defaults, dtype
from sqz_sim.trace.table import Array, Table
from sqz_sim.trace.trace import Trace, digest

NAMES = "names"
"""The table that gives the text of paths, projects and branches, where the trace kept it."""
ROW_NUMBERS = {"threads": "thread", "requests": "request", "blocks": "block"}

_TIME = "time_ms"
_TIMESTAMP = pa.timestamp("ms", "UTC")


def arrow_name(name: str) -> str:
    return "time" if name == _TIME else name


def is_text(column: Column) -> bool:
    return column.labelled or column.enum is not None


def to_arrow(trace: Trace, table: str) -> pa.Table:
    """`table` is one of the schema's, or `names`. An empty label and an unknown time are null."""
    if table == NAMES:
        return _names(trace)
    rows = trace.table(table)
    arrays = {ROW_NUMBERS[table]: pa.array(np.arange(len(rows), dtype=np.int32))} if table in ROW_NUMBERS else {}
    for name, column in columns(table).items():
        values = rows[name]
        if is_text(column):
            arrays[name] = _text(trace, column, values)
        elif name == _TIME:
            arrays[arrow_name(name)] = pa.array(values, _TIMESTAMP, mask=values == 0)
        else:
            arrays[name] = pa.array(values)
    return pa.table(arrays)


def _text(trace: Trace, column: Column, values: Array) -> pa.Array:
    distinct, places = np.unique(values, return_inverse=True)
    words = [column.enum(value).name.lower() if column.enum else trace.name(value) for value in distinct.tolist()]
    indices = pa.array(places.astype(np.int32), mask=values == 0 if column.labelled else None)
    return pa.DictionaryArray.from_arrays(indices, pa.array(words, pa.string()))


def _names(trace: Trace) -> pa.Table:
    known = np.fromiter(trace.names, np.uint64)
    digests = [
        trace.table(table)[name]
        for table in TABLES
        for name, column in columns(table).items()
        if column.code == "Q" and not column.labelled
    ]
    used = np.intersect1d(known[known != 0], np.concatenate(digests))
    return pa.table({"digest": pa.array(used), "name": pa.array(map(trace.name, used.tolist()), pa.string())})


def from_arrow(tables: Mapping[str, pa.Table]) -> Trace:
    """The reverse of `to_arrow` on every table. Any table or column may be left out."""
    trace = Trace.empty()
    if NAMES in tables:
        trace.names.update(zip(tables[NAMES]["digest"].to_pylist(), tables[NAMES]["name"].to_pylist(), strict=True))
    for table in filter(tables.__contains__, TABLES):
        stored, rows = tables[table], {}
        for name, column in columns(table).items():
            if arrow_name(name) in stored.column_names:
                values = _values(stored[arrow_name(name)].combine_chunks(), column, trace.names)
            else:
                values = np.full(len(stored), defaults(table)[name])
            rows[name] = values.astype(dtype(table)[name], copy=False)
        setattr(trace, table, Table(**rows))
    return trace


def _values(array: pa.Array, column: Column, names: dict[int, str]) -> Any:
    if not is_text(column):
        return _filled(array.view(pa.int64()) if array.type == _TIMESTAMP else array, 0)
    words = array.dictionary.to_pylist()
    if column.enum:
        codes = [column.enum[word.upper()].value for word in words]
    else:
        codes = [digest(word) for word in words]
        names.update(zip(codes, words, strict=True))
    return np.array([*codes, 0], np.uint64)[_filled(array.indices, len(words))]


def _filled(array: pa.Array, missing: int) -> Any:
    """Like `fill_null`, without the slow import of `pyarrow.compute`."""
    values = array.to_numpy(zero_copy_only=False)
    return np.nan_to_num(values, nan=missing).astype(np.int64) if array.null_count else values
