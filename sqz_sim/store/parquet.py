"""One part of a store to and from Parquet."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sqz_sim.store.layout import FOLDERS, ListedPart, checked_files, damaged, part_files
from sqz_sim.trace import Trace
from sqz_sim.trace.arrow import NAMES, ROW_NUMBERS, arrow_name, from_arrow, to_arrow
from sqz_sim.trace.schema import TABLES, columns

PART = "part"
"""The first column of every table. Row numbers count within a part."""

_ZSTD_LEVEL = 3


def encode_part(trace: Trace, name: str, show_paths: bool) -> dict[str, bytes]:
    files = {}
    for table in FOLDERS:
        rows = to_arrow(trace if show_paths or table != NAMES else Trace.empty(), table)
        part = pa.DictionaryArray.from_arrays(np.zeros(rows.num_rows, np.int32), pa.array([name]))
        files[table] = _encode(table, rows.add_column(0, PART, part))
    return files


def _encode(table: str, rows: pa.Table) -> bytes:
    declared = columns(table) if table in TABLES else {}
    rising = [arrow_name(name) for name, column in declared.items() if column.row_of or arrow_name(name) != name]
    rising += [ROW_NUMBERS[table]] if table in ROW_NUMBERS else []
    sink = pa.BufferOutputStream()
    pq.write_table(
        rows,
        sink,
        compression="zstd",
        compression_level=_ZSTD_LEVEL,
        use_dictionary=[field.name for field in rows.schema if pa.types.is_dictionary(field.type)],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
        write_statistics=[PART, "time"],
        # Without Arrow's own schema, every reader sees text as plain strings.
        store_schema=False,
    )
    return bytes(sink.getvalue())


def read_part(store: Path, entry: ListedPart, show_paths: bool) -> Trace:
    files = checked_files(store, entry)
    try:
        tables = {table: _decode(table, files[table]) for table in TABLES if table in files}
        if show_paths:
            tables[NAMES] = pq.ParquetFile(pa.BufferReader(files[NAMES])).read(use_threads=False)
        return from_arrow(tables)
    except (pa.ArrowException, KeyError):
        raise damaged(store, f"part {entry.name} does not have the columns of its format version") from None


def has_every_column(store: Path, entry: ListedPart) -> bool:
    paths = part_files(store, entry.name)
    return all(
        table in entry.checksums and set(map(arrow_name, columns(table))) <= set(_names(paths[table]))
        for table in TABLES
    )


def _names(path: Path) -> list[str]:
    with path.open("rb") as file:
        return list(pq.read_metadata(file).schema.names)


def _decode(table: str, data: bytes) -> pa.Table:
    metadata = pq.read_metadata(pa.BufferReader(data))
    text = [column.name for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
    return pq.ParquetFile(pa.BufferReader(data), metadata=metadata, read_dictionary=text).read(use_threads=False)
