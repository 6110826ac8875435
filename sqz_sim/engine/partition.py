"""Replays one partition, a set of whole threads, under every spec. Work that specs have in common is done once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from sqz_sim.cache.chain import Chain, Windows
from sqz_sim.cache.earlier_pauses import EarlierPauses
from sqz_sim.cache.reads import Split, repeated
from sqz_sim.cache.recorded import recorded_split
from sqz_sim.engine import census
from sqz_sim.engine.amounts import AMOUNTS, BILL, billed_lines, priced_lines
from sqz_sim.engine.billing import Biller, billed_runs
from sqz_sim.engine.cache_replay import CacheReplay, Tokens
from sqz_sim.engine.causes import explain
from sqz_sim.engine.changes import largest_changes
from sqz_sim.engine.charges import Sending, charges
from sqz_sim.engine.layer_notes import LayerNotes
from sqz_sim.engine.modes import Modes
from sqz_sim.engine.plan import Plan
from sqz_sim.engine.provider import Provider, Recording
from sqz_sim.engine.spec import Spec
from sqz_sim.engine.sums import Sums
from sqz_sim.engine.tables import Tables, drawn_threads
from sqz_sim.pricing.tables import RECORDED, PriceTable
from sqz_sim.trace import Array, Ints, Mask, Table, Trace

T = TypeVar("T")


class Partition(NamedTuple):
    trace: Trace
    billed: Mask
    days: Array
    """Each request's local date."""
    earlier_pauses: EarlierPauses
    siblings: Table


class _Billers(NamedTuple):
    for_totals: Biller
    """Most scenarios need no more, and it takes far fewer lines."""
    by_slice: Biller


def replay_partition(partition: Partition, recorded: PriceTable, specs: Sequence[Spec]) -> Tables:
    """Requests are numbered from the partition's start."""
    return _Replay(partition, recorded, specs).tables()


def _grouped(values: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return list(groups.values())


def _extends(spec: Spec) -> bool:
    return spec.settings.cache.short_to_long == "extend"


class _Replay:
    """Specs that come to the same windows and the same plan are replayed as one."""

    def __init__(self, partition: Partition, recorded: PriceTable, specs: Sequence[Spec]) -> None:
        self.trace, self.billed, self.days, self.earlier_pauses, siblings = partition
        self.slice_of = census.slice_of_requests(self.trace, self.billed, self.days)
        self.recording = lru_cache(partial(Recording, self.trace, siblings))
        self.own = self.recording(_extends(specs[0])).provider(recorded)
        self.numbers = {spec: number for number, spec in enumerate(specs)}
        self.sums = Sums(~self.own.recording.in_main)
        self.rows: dict[str, list[tuple[int, Table]]] = defaultdict(list)
        """For some of the tables, each scenario's rows."""
        self.charges: list[pl.DataFrame] = []
        self.changes: list[pl.DataFrame] = []
        self.layers = LayerNotes(self.trace, self.billed)

    def tables(self) -> Tables:
        own, specs = self.own, list(self.numbers)
        lines = billed_lines(list(Biller(own, self.slice_of).recorded(recorded_split(self.trace))))
        recorded = priced_lines(lines, own.rates.by_card).group_by("slice").agg(AMOUNTS[name] for name in BILL)
        slices = census.slices(own, self.slice_of, self.days).join(recorded.collect(), "slice", maintain_order="left")
        threads = self.trace.requests["thread"]
        self.drawn = np.flatnonzero(self.billed & np.isin(threads, threads[drawn_threads(slices).to_numpy()]))
        for alike in _grouped(specs, lambda spec: (id(spec.prices), _extends(spec), spec.settings.models)):
            self._replay_table(alike)
        items, bills = self.sums.items_and_bills()
        described = any(spec.drawn or spec.explained for spec in specs)
        return Tables(
            slices=slices,
            items=items,
            bills=bills,
            layers=self.layers.frame(),
            **{name: _stacked(self.rows[name]) for name in ("misses", "new_content", "switches", "splits")},
            requests=census.requests(own.recording, self.slice_of) if described else pl.DataFrame(),
            charges=pl.concat(self.charges or [pl.DataFrame()]),
            changes=pl.concat(self.changes or [pl.DataFrame()]),
        )

    def _replay_table(self, specs: list[Spec]) -> None:
        """For specs that share a provider."""
        provider = self.recording(_extends(specs[0])).provider(specs[0].prices, specs[0].settings.models)
        self.sums.priced_by(provider.rates)
        billers = _Billers(
            for_totals=Biller(provider, billed_runs(self.billed, provider.recording.in_main)),
            by_slice=Biller(provider, self.slice_of),
        )
        modes = Modes(provider, self.earlier_pauses)
        for alike in _grouped(specs, lambda spec: spec.cache == RECORDED or modes.likeness(spec)):
            if alike[0].cache == RECORDED:
                self._as_logged(alike, provider, billers.by_slice)
            else:
                self._replay_plans(alike, modes.cache_replay(alike[0]), billers)
        for spec in specs:
            if spec.noted:
                self.layers.add(self.numbers[spec], spec.layers, provider.models(spec.settings.gate))
            if spec.drawn and spec.cache != RECORDED:
                self._note([spec], switches=self._switches(modes.windows(spec)))

    def _bill(self, specs: list[Spec], lines: Iterable[Ints]) -> None:
        self.sums.add({self.numbers[spec]: spec.by_slice for spec in specs}, lines)

    def _as_logged(self, specs: list[Spec], provider: Provider, biller: Biller) -> None:
        split, windows = recorded_split(self.trace), provider.recording.windows
        self._describe(specs, provider, provider.chain.after(windows.lapses), windows, split)
        self._charge(specs, provider, lambda: [(split, self.billed * 1)], None)
        self._bill(specs, biller.recorded(split))

    def _replay_plans(self, specs: list[Spec], cache: CacheReplay, billers: _Billers) -> None:
        self.changes += [largest_changes(cache, spec, self.billed) for spec in specs if spec.largest_changes]
        plans = {spec: cache.plan(spec.layers, spec.settings.gate) for spec in specs}
        for alike in _grouped(specs, plans.__getitem__):
            tokens = cache.tokens(plan := plans[alike[0]])
            has_extra = len(plan.extra_requests) or any(spec.repeated for spec in alike)
            for same in _grouped(alike, lambda spec: spec.settings.extra_request) if has_extra else [alike]:
                extra_output = same[0].settings.extra_request.output_tokens
                biller = billers.by_slice if any(spec.by_slice for spec in same) else billers.for_totals
                lines = list(biller.replayed(cache, plan, tokens, extra_output))
                if any(spec.noted for spec in same):
                    lines += billers.for_totals.noted(cache, plan, tokens)
                if any(spec.repeated for spec in same):
                    lines.append(billers.for_totals.repeats(cache, tokens.sizes, extra_output))
                self._bill(same, lines)
            self._describe(alike, cache.provider, cache.chain, cache.windows, tokens.split)
            self._charge(alike, cache.provider, partial(_sendings, cache, tokens), plan)

    def _describe(self, specs: list[Spec], provider: Provider, chain: Chain, windows: Windows, split: Split) -> None:
        if explained := [spec for spec in specs if spec.explained]:
            self._note(explained, **explain(provider, chain, windows, split, self.billed)._asdict())
        if drawn := [spec for spec in specs if spec.drawn]:
            uncached, read, short, long = (part[self.drawn] for part in split)
            self._note(drawn, splits=Table(request=self.drawn, read=read, written=short + long, uncached=uncached))

    def _charge(
        self, specs: list[Spec], provider: Provider, sendings: Callable[[], list[Sending]], plan: Plan | None
    ) -> None:
        for alike in _grouped((spec for spec in specs if spec.charged), lambda spec: spec.charged):
            slices = census.first_alike(self.trace, self.slice_of, self.days if alike[0].charged == "slice" else None)
            found = charges(provider, slices, sendings(), plan)
            self.charges += [found.with_columns(scenario=pl.lit(self.numbers[spec], pl.Int64)) for spec in alike]

    def _switches(self, windows: Windows) -> Table:
        at = np.array(sorted(windows.reasons), np.int64)
        reasons = np.array([windows.reasons[request] for request in at.tolist()], str)
        return Table(request=at, long=windows.long[at], reason=reasons)[self.billed[at]]

    def _note(self, specs: list[Spec], **tables: Table) -> None:
        for name, rows in tables.items():
            self.rows[name] += [(self.numbers[spec], rows) for spec in specs]


def _sendings(cache: CacheReplay, tokens: Tokens) -> list[Sending]:
    times = np.ones_like(tokens.split.read)
    times[tokens.unsent] = 0
    once = (tokens.split, times)
    if cache.pings is None:
        return [once]
    return [once, (repeated(cache.chain, tokens.sizes, cache.windows, slice(None)), cache.pings)]


def _stacked(rows: list[tuple[int, Table]]) -> pl.DataFrame:
    numbered = [table.select(*table.columns, scenario=np.full(len(table), number)) for number, table in rows]
    return Table.concat(numbered).frame() if rows else pl.DataFrame()
