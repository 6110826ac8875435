"""A table as columns in Arrow's memory layout, which numpy, polars and pyarrow all use without a copy.

Flags are the exception: they take a byte each here, and polars packs them into bits.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

Array = NDArray[Any]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


class Table:
    """Indexed as a numpy record array is: a name gives a column, a number a record, and anything else a table."""

    def __init__(self, **columns: Array) -> None:
        self.columns = columns

    @classmethod
    def from_records(cls, records: Array) -> Table:
        return cls(**{name: records[name].copy() for name in records.dtype.names or ()})

    @classmethod
    def concat(cls, tables: Sequence[Table]) -> Table:
        return cls(**{name: np.concatenate([table[name] for table in tables]) for name in tables[0].columns})

    def frame(self) -> pl.DataFrame:
        """The same memory as a polars frame. polars is slow to import, so reading logs does without it."""
        import polars as pl

        return pl.DataFrame(self.columns)

    def select(self, *names: str, **more: Array) -> Table:
        return Table(**{name: self.columns[name] for name in names}, **more)

    @overload
    def __getitem__(self, key: str) -> Array: ...
    @overload
    def __getitem__(self, key: int | np.integer[Any]) -> np.void: ...
    @overload
    def __getitem__(self, key: Array | slice | list[int] | list[str]) -> Table: ...
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self.columns[key]
        if isinstance(key, int | np.integer):
            return np.array(tuple(column[key] for column in self.columns.values()), self.dtype)[()]
        if isinstance(key, list) and key and isinstance(key[0], str):
            return self.select(*key)
        # A mask is turned into row numbers once, not for each column.
        rows = key if isinstance(key, slice) or getattr(key, "dtype", None) == np.int64 else np.arange(len(self))[key]
        return Table(**{name: column[rows] for name, column in self.columns.items()})

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __iter__(self) -> Iterator[np.void]:
        return iter(np.asarray(self))

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return np.rec.fromarrays(list(self.columns.values()), self.dtype)

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        return np.dtype([(name, column.dtype) for name, column in self.columns.items()])

    def __repr__(self) -> str:
        return repr(self.frame())

    def tolist(self) -> list[tuple[Any, ...]]:
        return list(zip(*(column.tolist() for column in self.columns.values()), strict=True))
