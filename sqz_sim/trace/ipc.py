"""How a trace passes between processes: as compressed Arrow IPC, and only if it has to."""

from collections.abc import Iterable

import numpy as np

from sqz_sim.trace.schema import TABLES, columns, dtype
from sqz_sim.trace.table import Table
from sqz_sim.trace.trace import Stages, Trace

_Encoded = tuple[dict[str, bytes], dict[int, str], dict[Stages, "Parcel"]]


class Parcel:
    """A trace between being read and being replayed. It is encoded when it is pickled, and decoded when it is opened,
    so a process that only passes it on keeps it at a fifth of its size."""

    def __init__(self, content: Trace | _Encoded) -> None:
        self._content = content

    def __reduce__(self) -> tuple[type, tuple[object]]:
        if isinstance(trace := self._content, Trace):
            transformed = {stages: Parcel(each) for stages, each in trace.transformed.items()}
            self._content = {table: _encode(trace.table(table)) for table in TABLES}, trace.names, transformed
        return Parcel, (self._content,)

    def open(self) -> Trace:
        if isinstance(self._content, Trace):
            return self._content
        streams, names, transformed = self._content
        tables = {table: _decode(table, stream) for table, stream in streams.items()}
        return Trace(**tables, names=names, transformed={stages: each.open() for stages, each in transformed.items()})

    def result(self) -> "Parcel":
        """As a future on a cluster would give it."""
        return self

    def checksum(self) -> str:
        return self.open().checksum()


def joined(parcels: Iterable[Parcel]) -> Trace:
    return Trace.concat([parcel.open() for parcel in parcels])


def _encode(table: Table) -> bytes:
    # Buffers are handed over directly here and below: pyarrow's conversions import pandas wherever it is installed.
    import pyarrow as pa

    columns = [column.view(np.uint8) if column.dtype == bool else column for column in table.columns.values()]
    arrays = [pa.Array.from_buffers(pa.from_numpy_dtype(c.dtype), len(c), [None, pa.py_buffer(c)]) for c in columns]
    batch, sink = pa.RecordBatch.from_arrays(arrays, list(table.columns)), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())


def _decode(table: str, stream: bytes) -> Table:
    import pyarrow as pa

    batch = pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False)).read_next_batch()
    buffers = {name: batch[name].buffers()[1] or b"" for name in batch.schema.names}
    # The columns that a text transform adds are all counts.
    types = {name: dtype(table)[name] if name in columns(table) else np.int32 for name in buffers}
    return Table(**{name: np.frombuffer(data, types[name], len(batch)) for name, data in buffers.items()})
