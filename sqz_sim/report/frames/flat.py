"""Structs as flat frames. Types come from the structs' annotations, so an empty or unpriced frame has the same ones."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec.inspect as shapes
import polars as pl
from msgspec import Struct

_TYPES: dict[type[shapes.Type], type[pl.DataType]] = {
    shapes.BoolType: pl.Boolean,
    shapes.IntType: pl.Int64,
    shapes.FloatType: pl.Float64,
    shapes.StrType: pl.String,
    shapes.LiteralType: pl.String,
}
_TIMES = ("time", "start")


def flat(shape: type[Struct], rows: Iterable[Struct | None]) -> pl.DataFrame:
    """An inner struct's fields take its name as a prefix. A range gives two columns, which end in `_low` and `_high`.

    Lists and dicts are left out, and None is a row of nulls.
    """
    return pl.DataFrame(list(_columns(shapes.type_info(shape), list(rows), "")))


def labelled(frame: pl.DataFrame, **labels: Iterable[str]) -> pl.DataFrame:
    """With text columns in front."""
    return frame.select(*(pl.Series(name, list(texts), pl.String) for name, texts in labels.items()), pl.all())


def _columns(shape: shapes.Type, values: list[Any], name: str) -> Iterator[pl.Series]:
    if isinstance(shape, shapes.UnionType):
        shape = next(member for member in shape.types if not isinstance(member, shapes.NoneType))
    if isinstance(shape, shapes.StructType):
        for field in shape.fields:
            inner = [None if value is None else getattr(value, field.name) for value in values]
            yield from _columns(field.type, inner, f"{name}_{field.name}".lstrip("_"))
    elif name.endswith("_range"):
        for place, end in enumerate(("low", "high")):
            yield pl.Series(name.removesuffix("range") + end, [pair and pair[place] for pair in values], pl.Float64)
    elif type(shape) in _TYPES:
        column = pl.Series(name, values, _TYPES[type(shape)])
        yield column.str.to_datetime("%+", time_unit="ms", time_zone="UTC") if name in _TIMES else column
