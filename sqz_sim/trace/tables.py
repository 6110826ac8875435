"""A trace: its tables as numpy record arrays, and how traces are joined and cut."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from sqz_sim.trace.schema import TABLES, columns, dtype

Table = NDArray[Any]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

_BY_THREAD = [table for table in TABLES if "thread" in columns(table)]


def digest(text: str) -> int:
    """A stand-in for a name. The empty name is 0."""
    return xxh3_64_intdigest(text.encode("utf-8", "replace")) if text else 0


class Piece(NamedTuple):
    """Whole threads or files on their way into a trace. Row numbers start at 0."""

    rows: Mapping[str, bytes | memoryview]
    """By table, as `schema.pack` gives them."""
    names: Mapping[int, str] = {}


@dataclass
class Trace:
    files: Table
    threads: Table
    requests: Table
    blocks: Table
    tools: Table
    links: Table
    names: dict[int, str] = field(default_factory=dict)
    """The text of each digest that may be shown."""

    @classmethod
    def of(cls, pieces: Sequence[Piece]) -> Trace:
        # numpy is slow to join thousands of small tables, so they are joined as bytes.
        data = {table: [piece.rows.get(table, b"") for piece in pieces] for table in TABLES}
        sizes = {table: np.array(list(map(len, data[table])), np.int64) // dtype(table).itemsize for table in TABLES}
        tables = {table: np.frombuffer(bytearray().join(data[table]), dtype(table)) for table in TABLES}
        for table in _BY_THREAD:
            for name, column in columns(table).items():
                if column.row_of:
                    offsets = np.cumsum(sizes[column.row_of]) - sizes[column.row_of]
                    tables[table][name] += np.repeat(offsets, sizes[table])
        return cls(**tables, names={label: name for piece in pieces for label, name in piece.names.items()})

    @classmethod
    def empty(cls) -> Trace:
        return cls.of(())

    @classmethod
    def concat(cls, parts: Sequence[Trace]) -> Trace:
        return cls.of([part.as_piece() for part in parts])

    def as_piece(self) -> Piece:
        return Piece({table: self.table(table).tobytes() for table in TABLES}, self.names)

    def table(self, name: str) -> Table:
        table: Table = getattr(self, name)
        return table

    def name(self, label: int) -> str:
        return self.names.get(int(label), "")

    @cached_property
    def thread_starts(self) -> Ints:
        """The first request of each thread, and then the number of requests."""
        return self.starts("requests")

    def starts(self, table: str) -> Ints:
        return np.searchsorted(self.table(table)["thread"], np.arange(len(self.threads) + 1))

    def only_threads(self, keep: Mask) -> Trace:
        """The same trace without the other threads. The list of files stays whole."""
        removed = {"threads": np.cumsum(~keep)}
        for table in ("requests", "blocks"):
            removed[table] = np.cumsum(np.diff(self.starts(table)) * ~keep)
        tables = {table: self.table(table).compress(keep.take(self.table(table)["thread"])) for table in _BY_THREAD}
        for table, rows in tables.items():
            threads = rows["thread"].copy()
            for name, column in columns(table).items():
                if column.row_of:
                    rows[name] -= removed[column.row_of].take(threads)
        return Trace(files=self.files, threads=self.threads[keep], names=self.names, **tables)
