"""A trace: its tables, and how traces are joined and cut."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from xxhash import xxh3_64, xxh3_64_intdigest

from sqz_sim.core.rules import ratios_for, rules_for
from sqz_sim.trace.schema import TABLES, columns, dtype
from sqz_sim.trace.table import Ints, Mask, Table

_BY_THREAD = [table for table in TABLES if "thread" in columns(table)]

T = TypeVar("T")
Stages = tuple[str, ...]
"""The keys of some text transforms, in the order in which they run."""


def is_unknown_model(name: str) -> bool:
    """Whether it stands for a model that the log does not name. `AGENT-unknown-model` keeps an agent's rules."""
    return name == "unknown" or name.endswith("-unknown-model")


def digest(text: str) -> int:
    """A stand-in for a name. The empty name is 0."""
    return xxh3_64_intdigest(text.encode("utf-8", "replace")) if text else 0


class PackedRows(NamedTuple):
    """A thread or a file's row on its way from the builder into a trace. Row numbers start at 0."""

    rows: Mapping[str, bytes]
    """By table, as `schema.pack` gives them."""
    names: Mapping[int, str] = {}
    items: Sequence[Any] = ()
    """What each block was made from, with its content."""


@dataclass
class Trace:
    files: Table
    threads: Table
    requests: Table
    blocks: Table
    tools: Table
    links: Table
    needs: Table
    totals: Table
    names: dict[int, str] = field(default_factory=dict)
    """The text of each digest that may be shown."""
    transformed: dict[Stages, Trace] = field(default_factory=dict)
    """For the text transforms that ran as its logs were read, just the columns that they change. Never stored."""

    def derived(self, work: Callable[..., T], *arguments: Hashable) -> T:
        """`work(trace, *arguments)`, done once. For what a layer needs again under each value of its settings."""
        if (work, arguments) not in self._derived:
            self._derived[work, arguments] = work(self, *arguments)
        return cast(T, self._derived[work, arguments])

    @cached_property
    def _derived(self) -> dict[Hashable, object]:
        return {}

    @classmethod
    def of(cls, packed: Sequence[PackedRows]) -> Trace:
        # numpy is slow to join thousands of small tables, so rows become columns once, for all together.
        data = {table: [each.rows.get(table, b"") for each in packed] for table in TABLES}
        tables = {table: Table.from_records(np.frombuffer(b"".join(data[table]), dtype(table))) for table in TABLES}
        sizes = {table: [len(rows) // dtype(table).itemsize for rows in data[table]] for table in TABLES}
        return cls._joined(tables, sizes, [each.names for each in packed])

    @classmethod
    def empty(cls) -> Trace:
        return cls.of(())

    @classmethod
    def concat(cls, traces: Sequence[Trace]) -> Trace:
        """Always a copy, so that the traces stay as they are whatever is done to it."""
        traces = traces or [cls.empty()]
        tables = {table: Table.concat([trace.table(table) for trace in traces]) for table in TABLES}
        sizes = {table: [len(trace.table(table)) for trace in traces] for table in TABLES}
        joined = cls._joined(tables, sizes, [trace.names for trace in traces])
        for stages in set.intersection(*(set(trace.transformed) for trace in traces)):
            joined.transformed[stages] = cls.concat([trace.transformed[stages] for trace in traces])
        return joined

    @classmethod
    def _joined(cls, tables: dict[str, Table], sizes: dict[str, list[int]], names: list[Mapping[int, str]]) -> Trace:
        """Row numbers, which started again in each of the runs that `sizes` gives, count through the whole."""
        for table in _BY_THREAD:
            for name, column in columns(table).items():
                if column.row_of and name in tables[table].columns:
                    starts = np.cumsum([0, *sizes[column.row_of]], dtype=np.int32)[:-1]
                    tables[table].columns[name] += starts.repeat(sizes[table])
        return cls(**tables, transformed={}, names={label: name for some in names for label, name in some.items()})

    def table(self, name: str) -> Table:
        table: Table = getattr(self, name)
        return table

    def name(self, label: int) -> str:
        return self.names.get(int(label), "")

    @cached_property
    def private_names(self) -> Mapping[int, str]:
        """Empty unless paths may be shown, since a branch or a folder can share its name with a public label."""
        paths = (path for table in (self.files, self.totals) for path in table["path"].tolist())
        return {} if self.names.keys().isdisjoint(paths) else self.names

    def name_unknown_model(self, model: str) -> None:
        unknown = np.array([label for label, name in self.names.items() if is_unknown_model(name)], np.uint64)
        self.names[digest(model)] = model
        for table in (self.table(name) for name in TABLES if "model" in columns(name)):
            labels = table["model"]
            table.columns["model"] = np.where(np.isin(labels, unknown), np.uint64(digest(model)), labels)

    def checksum(self) -> str:
        checksum = xxh3_64(ascii(sorted(self.names.items())).encode())
        for table in TABLES:
            for name, column in self.table(table).columns.items():
                checksum.update(name.encode() + column.tobytes())
        return checksum.hexdigest()

    @cached_property
    def thread_starts(self) -> Ints:
        """The first request of each thread, and then the number of requests."""
        return self.starts("requests")

    @cached_property
    def served(self) -> tuple[list[tuple[str, str]], Ints]:
        """The distinct pairs of model and variant, and each request's number among them."""
        models, variants = self.requests["model"], self.requests["variant"]
        _, firsts, numbers = np.unique(models ^ (variants >> 1), return_index=True, return_inverse=True)
        return [(self.name(models[first]), self.name(variants[first])) for first in firsts], numbers

    @cached_property
    def text_tokens(self) -> Ints:
        """For each tool result, its tokens less the framing, which stays however much of its text is cut."""
        served, numbers = self.served
        framing = np.array([ratios_for(rules_for(model).tokenizer).framing_tokens for model, _ in served], np.int64)
        return np.maximum(self.blocks["tokens"] - framing[numbers][self.blocks["first"]], 0)

    def starts(self, table: str) -> Ints:
        return np.searchsorted(self.table(table)["thread"], np.arange(len(self.threads) + 1))

    def only_threads(self, keep: Mask) -> Trace:
        """The same trace without the other threads. Files and totals stay whole."""
        removed = {"threads": np.cumsum(~keep)}
        for table in ("requests", "blocks"):
            removed[table] = np.cumsum(np.diff(self.starts(table)) * ~keep)
        tables = {table: self.table(table)[keep.take(self.table(table)["thread"])] for table in _BY_THREAD}
        for table, rows in tables.items():
            threads = rows["thread"].copy()
            for name, column in columns(table).items():
                if column.row_of and name in rows.columns:
                    rows.columns[name] -= removed[column.row_of].take(threads)
        transformed = {stages: each.only_threads(keep) for stages, each in self.transformed.items()}
        return replace(self, threads=self.threads[keep], names=self.names, transformed=transformed, **tables)

    def under(self, stages: Stages) -> Trace:
        """With its results as these text transforms left them. Requests keep their recorded sizes."""
        changes = self.transformed[stages]
        blocks = Table(**self.blocks.columns | changes.blocks.columns, recorded_tokens=self.blocks["tokens"])
        return replace(self, blocks=blocks, links=changes.links, needs=changes.needs, transformed={})
