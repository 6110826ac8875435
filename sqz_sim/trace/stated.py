"""What each session is stated to have used, from totals that repeat, overlap and continue one another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqz_sim.trace.schema import TotalRow
from sqz_sim.trace.trace import digest

_UNKNOWN_MODEL = digest("unknown")


class Counts(NamedTuple):
    """Not every log gives writes by window, so `written` includes `written_long`."""

    uncached: int = 0
    read: int = 0
    written: int = 0
    written_long: int = 0
    output: int = 0
    searches: int = 0

    @classmethod
    def of(cls, uncached: int, read: int, short: int, long: int, output: int, searches: int) -> "Counts":
        return cls(uncached, read, short + long, long, output, searches)

    @property
    def prompt(self) -> int:
        return self.uncached + self.read + self.written

    def less(self, other: "Counts") -> "Counts":
        return Counts(*(max(0, count - part) for count, part in zip(self, other, strict=True)))


COUNT_COLUMNS = (
    "input_tokens",
    "cache_read_tokens",
    "cache_write_short_tokens",
    "cache_write_long_tokens",
    "output_tokens",
    "searches",
)


class Stated(NamedTuple):
    counts: Counts
    row: TotalRow
    """The largest total behind it, which gives its session and time."""


def added(counts: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(*counts, strict=True)))


def scope_of(row: TotalRow) -> int:
    """A log that names no session is one of its own."""
    return row.session or row.path


def once_each(rows: Iterable[TotalRow]) -> list[TotalRow]:
    """A total that names no model is read as that of `--model`, so a store and its log can hold it under two."""
    copies = defaultdict(list)
    for row in rows:
        # A complete total always names its models.
        copies[scope_of(row), row.counter, row.run, _stated(row).counts, row.complete and row.model].append(row)
    return [
        min(found, key=lambda row: (row.model == _UNKNOWN_MODEL, _rank(_stated(row)), row.model))
        for found in copies.values()
    ]


def families(rows: Iterable[TotalRow]) -> dict[int, int]:
    """A fork goes on with its parent's running total. Sessions that share a run get the least of their ids."""
    parent: dict[int, int] = {}
    first_with: dict[tuple[int, int], int] = {}

    def root(scope: int) -> int:
        while parent.setdefault(scope, scope) != scope:
            parent[scope] = parent[parent[scope]]
            scope = parent[scope]
        return scope

    for row in rows:
        own = root(scope_of(row))
        other = root(first_with.setdefault((row.counter, row.run), own)) if row.run else own
        parent[max(own, other)] = min(own, other)
    return {scope: root(scope) for scope in list(parent)}


def _by_family(rows: Iterable[TotalRow], family_of: dict[int, int]) -> dict[int, dict[int, Stated]]:
    """By model: the largest of each run's snapshots, added up over a counter's runs, and the largest counter."""
    snapshots, runs, counters = defaultdict(list), defaultdict(list), defaultdict(list)
    for row in rows:
        snapshots[family_of[scope_of(row)], row.model, row.counter, row.run].append(_stated(row))
    for (family, model, counter, _), found in snapshots.items():
        runs[family, model, counter].append(_largest(found))
    for (family, model, _), found in runs.items():
        counters[family, model].append(Stated(added(each.counts for each in found), _largest(found).row))
    stated: dict[int, dict[int, Stated]] = defaultdict(dict)
    for (family, model), found in sorted(counters.items()):
        stated[family][model] = _largest(found)
    return stated


def by_family(
    rows: Sequence[TotalRow], family_of: dict[int, int], logged: dict[tuple[int, int], Counts]
) -> dict[int, dict[int, Stated]]:
    """What is stated by model, less what a fork's total took over from a parent that no run links it to.

    Such a total exceeds the fork's own usage by exactly one of the parent's snapshots. Its own usage is what is
    `logged` for its family and model, or else what its partial counters state.
    """
    stated, partial = _by_family(rows, family_of), _by_family((row for row in rows if not row.complete), family_of)
    own = {(family, model): each.counts for family in partial for model, each in partial[family].items()} | logged
    snapshots = {}
    for counts, row in sorted(map(_stated, rows), key=_rank):
        # A title call has the same small size in many sessions, so only a conversation's own model is telling.
        if row.complete and counts.read + counts.written and (family_of[scope_of(row)], row.model) in own:
            snapshots[row.model, *counts[:3]] = family_of[scope_of(row)], counts
    settled = dict(stated)
    for (family, model), counts in sorted(own.items()):
        excess = stated[family][model].counts.less(counts) if model in stated[family] else Counts()
        parent, snapshot = snapshots.get((model, *excess[:3]), (family, excess))
        if parent != family:
            taken = {other: each.counts for other, each in stated[parent].items()} | {model: snapshot}
            settled[family] = {
                other: Stated(each.counts.less(taken.get(other, Counts())), each.row)
                for other, each in stated[family].items()
            }
    return settled


def apart(rows: Iterable[TotalRow]) -> list[Stated]:
    """Usage that belongs to no request and no counter, once however many logs repeat it."""
    copies = defaultdict(list)
    for row in rows:
        copies[row.run or scope_of(row), row.model].append(_stated(row))
    return [_largest(found) for _, found in sorted(copies.items())]


def _stated(row: TotalRow) -> Stated:
    return Stated(Counts.of(*(getattr(row, column) for column in COUNT_COLUMNS)), row)


def _largest(found: Sequence[Stated]) -> Stated:
    if len(found) == 1:
        return found[0]
    counts = Counts(*map(max, zip(*(each.counts for each in found), strict=True)))
    return Stated(counts, min(found, key=_rank).row)


def _rank(stated: Stated) -> tuple[int, ...]:
    """The first time at which the most was stated, whatever the order of the files."""
    counts, row = stated
    size = counts.prompt + counts.output
    return -size, not row.complete, not row.time_ms, row.time_ms, row.session, row.source, row.branch, row.project
