"""Reads again just the logs that hold the largest changes, for the line and the text of each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from sqz_sim.analyses.load.files import Unit, find, read_with_text
from sqz_sim.analyses.load.transcripts import Transcripts
from sqz_sim.core.programs import Sharing
from sqz_sim.engine.changes import new_blocks
from sqz_sim.layers.base import Layer
from sqz_sim.layers.transform import Transform
from sqz_sim.layers.transforming import Transforming
from sqz_sim.readers.calls import call_of
from sqz_sim.readers.files import Reading
from sqz_sim.readers.locate import locate
from sqz_sim.trace import digest
from sqz_sim.trace.builder.conversation import Item
from sqz_sim.trace.needs.table import text_of

EXCERPT_CHARACTERS = 160
_TEXT, _COUNT, _USD = pl.String(), pl.Int64(), pl.Float64()
COLUMNS = {
    "layer": _TEXT, "file": _TEXT, "line": _COUNT, "column": _COUNT, "kind": _TEXT, "tool": _TEXT, "call": _TEXT,
    "bytes_before": _COUNT, "bytes_after": _COUNT, "tokens_before": _COUNT, "tokens_after": _COUNT,
    "gross_usd": _USD, "net_usd": _USD, "removed": _TEXT, "added": _TEXT, "refetched": pl.Boolean(),
    "needed": _TEXT, "needed_by_line": _COUNT, "needed_by_tool": _TEXT, "needed_by_call": _TEXT,
}  # fmt: skip


def with_excerpts(changes: pl.DataFrame, top: int, logs: Transcripts, layers: Sequence[Layer]) -> pl.DataFrame:
    order = ["weight", (pl.col("tokens_after") - pl.col("tokens_before")).abs()]
    rows = changes.sort(order, descending=True, maintain_order=True).head(top).to_dicts()
    units = find([path for path in logs.paths if path.exists()]).units
    for unit in units:
        digests = {digest(str(path.absolute())) for path in unit.paths}
        if own := [row for row in rows if row["path"] in digests]:
            log = _Log(unit, logs.reading)
            for row in own:
                row |= log.described(row, next(layer for layer in layers if layer.name == row["layer"]))
    return pl.DataFrame([row | {"refetched": row["call_key"] is not None} for row in rows], COLUMNS)


class _Log:
    def __init__(self, unit: Unit, reading: Reading) -> None:
        self._paths = unit.paths
        self._trace, self._items = read_with_text([unit], reading)

    def described(self, row: dict[str, Any], layer: Layer) -> dict[str, Any]:
        """Only the file, if the block is no longer there as it was loaded."""
        block = self._block(row["key"], row["number"])
        if block is None or self._items[block].size != row["bytes_before"]:
            return {"file": _printable(self._paths[0])}
        place, text = locate(self._items[block], self._items, self._paths), text_of(self._items[block])
        found = {
            "file": _printable(place.path),
            "line": place.line,
            "column": place.column,
            "call": _summary_of(self._items[block]),
        }
        if isinstance(layer, Transform):
            output = Transforming(self._trace, self._items, self._paths, Sharing(), [block]).outputs([layer])
            found |= {"removed": _lines_not_in(output.get(block, text), text)}
            found |= {"added": _lines_not_in(text, output.get(block, text))}
        elif row["tokens_after"] < row["tokens_before"]:
            found["removed"] = _excerpt(text[row["removed_at"] :])
        if (call := self._block(row["call_key"], row["call_number"])) is not None:
            needed, calls = text[row["needed_start"] : row["needed_end"]], self._items[call].last_calls
            by = max(calls, key=lambda each: needed.partition(b"\n")[0] in text_of(each), default=self._items[call])
            found["needed"], found["needed_by_line"] = (
                _excerpt(needed),
                locate(by, [*self._items, *calls], self._paths).line,
            )
            found["needed_by_tool"], found["needed_by_call"] = call_of(by).tool, _summary_of(by)
        return found

    def _block(self, key: int | None, number: int) -> int | None:
        requests = [] if key is None else np.flatnonzero(self._trace.requests["key"] == np.uint64(key)).tolist()
        return next((block for request in requests for block in new_blocks(self._trace, request)[number:]), None)


def _summary_of(item: Item) -> str | None:
    call = call_of(item)
    words = (value for value in call.arguments.values() if isinstance(value, str))
    return _excerpt((call.command or call.path or next(words, "")).encode())


def _lines_not_in(other: bytes, text: bytes) -> str | None:
    known = set(other.splitlines())
    return _excerpt(b"\n".join(line for line in text.splitlines() if line not in known))


def _excerpt(data: bytes) -> str | None:
    text = data.strip()[: 4 * EXCERPT_CHARACTERS + 4].decode(errors="ignore")
    return text[:EXCERPT_CHARACTERS] + "..." * (len(text) > EXCERPT_CHARACTERS) or None


def _printable(path: object) -> str:
    return str(path).encode(errors="replace").decode()
