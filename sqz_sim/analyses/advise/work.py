"""One agent's sessions: how much each counts in a choice, and what each costs under any settings."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from sqz_sim.analyses.advise.result import AgentWork
from sqz_sim.core.model_ids import matches
from sqz_sim.core.settings import Settings
from sqz_sim.engine.amounts import Amounts
from sqz_sim.engine.driver import Driver
from sqz_sim.engine.ranges import Ranges
from sqz_sim.engine.spec import Spec
from sqz_sim.engine.tables import LayerFacts
from sqz_sim.layers.sections import enabled_layers
from sqz_sim.pricing.schedule import usd
from sqz_sim.readers.agents import version_numbers
from sqz_sim.trace.places import Floats

HALF_LIFE_MS = 30 * 86_400_000
LEAST_WEIGHT = 0.1
NEARLY_ALL = 0.95


class Trial(NamedTuple):
    spec: Spec
    amounts: Amounts
    by_session: Floats
    """Picodollars, of the threads that can be judged."""
    layers: dict[str, LayerFacts]


def spec_of(driver: Driver, settings: Settings) -> Spec:
    layers = tuple(enabled_layers(settings))
    return Spec(prices=driver.recorded, cache=settings.cache.mode, layers=layers, settings=settings, by_slice=True)


def judged_slices(driver: Driver, slices: pl.DataFrame) -> pl.DataFrame:
    """Without usage, times and a price, a thread cannot show what a change would have saved."""
    if "complete_requests" not in slices.columns:
        return pl.DataFrame(schema={"agent": pl.String, "thread": pl.Int64, "session_key": pl.UInt64})
    index, slices = driver.index, slices.filter(pl.col("complete_requests").sum().over("thread") > 0)
    threads = index.threads[index.lengths.cumsum().searchsorted(slices["thread"].to_numpy(), "right")]
    windows = {model: each.context_tokens or 0 for (model, _), each in driver.recorded.schedules.items() if each}
    return slices.with_columns(
        version=pl.Series([index.names.get(label, "") for label in threads["version"].tolist()], dtype=pl.String),
        defers_tools=threads["defers_tools"],
        window_tokens=pl.col("model").replace_strict(windows, default=0, return_dtype=pl.Int64),
    ).filter(pl.col("today").sum().over("agent", "session_key") > 0)


class Workload:
    def __init__(self, driver: Driver, slices: pl.DataFrame) -> None:
        """`slices` are the agent's judged ones, each with its cost `today`."""
        self.agent: str = slices["agent"][0]
        self.version: str = max(slices["version"].unique().sort(), key=version_numbers)
        self.ranges = Ranges(driver.only(self.agent))
        self.sessions = _weighed_sessions(slices)
        self.weights, self.today = self.sessions["weight"].to_numpy(), self.sessions["today"].to_numpy()
        self.slices = slices.join(self.sessions.select("session_key", "weight", "place"), "session_key")
        self._trials: dict[Settings, Trial] = {}

    def trials(self, candidates: Iterable[Settings]) -> list[Trial]:
        """Those that are new are priced in one pass."""
        wanted = list(candidates)
        if new := [each for each in dict.fromkeys(wanted) if each not in self._trials]:
            specs = [spec_of(self.ranges.driver, each) for each in new]
            tables = self.ranges.run(specs)
            totals, facts = tables.totals(), tables.layer_facts()
            bills = tables.beside({str(number): number for number in range(len(specs))})
            bills = bills.join(self.slices.select("slice", "place"), "slice", maintain_order="left")
            for number, spec in enumerate(specs):
                layers = {layer.name: facts[number, layer.name] for layer in spec.layers}
                costs = np.bincount(bills["place"], bills[str(number)], len(self.sessions)).astype(np.float64)
                self._trials[spec.settings] = Trial(spec, totals[number], costs, layers)
        return [self._trials[each] for each in wanted]

    def is_mostly_on(self, pattern: str) -> bool:
        return self.is_mostly(pl.col("model").is_in([m for m in self.slices["model"].unique() if matches(pattern, m)]))

    def is_mostly(self, condition: pl.Expr) -> bool:
        """Whether that holds for nearly all of the bill."""
        return bool(self.slices.select(_WEIGHED.filter(condition).sum() >= NEARLY_ALL * _WEIGHED.sum()).item())

    def main_models(self) -> list[tuple[str, int]]:
        """Each that has a real part of the bill, with its context window."""
        models = self.slices.select("model", "window_tokens").unique().sort("model").rows()
        return [(model, window) for model, window in models if not self.is_mostly(pl.col("model") != model)]

    def described(self, has_settings: bool) -> AgentWork:
        return AgentWork(
            agent=self.agent,
            version=self.version,
            sessions=len(self.sessions),
            older_sessions=int((self.weights < 1).sum()),
            usd=usd(sum(self.slices["today"])),
            has_settings=has_settings,
        )


_WEIGHED = pl.col("today").cast(pl.Float64) * pl.col("weight")


def _weighed_sessions(slices: pl.DataFrame) -> pl.DataFrame:
    """In order of time. One whose set-up is not that of the latest counts for less as it gets older."""
    release = pl.col("version").str.extract(r"^\D*(\d+\.\d+)").fill_null("")
    set_up = pl.struct(release, "defers_tools", "window_tokens").sort_by("today", "slice").last()
    sessions = slices.group_by("session_key").agg(
        pl.col("end_ms").max(), pl.col("today").sum().cast(pl.Float64), set_up=set_up
    )
    faded = (0.5 ** ((pl.col("end_ms").max() - pl.col("end_ms")) / HALF_LIFE_MS)).clip(LEAST_WEIGHT)
    weight = pl.when(pl.col("set_up") == pl.col("set_up").last()).then(1.0).otherwise(faded)
    return sessions.sort("end_ms", "session_key").with_columns(weight=weight).with_row_index("place")
