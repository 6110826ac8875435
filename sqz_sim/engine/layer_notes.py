"""What each scenario's layers say of a partition: where they cannot work, and what they assume."""

from collections.abc import Hashable, Iterable

import polars as pl

from sqz_sim.core.plugins import blaming
from sqz_sim.layers.availability import lacking, unavailable
from sqz_sim.layers.base import Layer, Models, assumptions_of, identity_of
from sqz_sim.trace import Mask, Trace

_COLUMNS = {
    "scenario": pl.Int64(),
    "layer": pl.String(),
    "unavailable_requests": pl.Int64(),
    "unavailable_reasons": pl.List(pl.String),
    "assumptions": pl.List(pl.String),
}


class LayerNotes:
    """Equal layers are asked once."""

    def __init__(self, trace: Trace, billed: Mask) -> None:
        self._trace, self._billed = trace, billed
        self._of_trace: dict[Hashable, tuple[list[str], dict[str, Mask]]] = {}
        self._of_models: dict[Hashable, tuple[int, list[str]]] = {}
        self._rows: list[tuple[int, str, int, list[str], list[str]]] = []

    def add(self, scenario: int, layers: Iterable[Layer], models: Models) -> None:
        for layer in layers:
            with blaming(f"The layer `{layer.name}`"):
                self._add(scenario, layer, models)

    def _add(self, scenario: int, layer: Layer, models: Models) -> None:
        if (key := identity_of(layer)) not in self._of_trace:
            self._of_trace[key] = assumptions_of(layer, self._trace), lacking(layer, self._trace)
        assumptions, lacks = self._of_trace[key]
        if (key, models) not in self._of_models:
            self._of_models[key, models] = unavailable(layer, lacks, models, self._billed)
        self._rows.append((scenario, layer.name, *self._of_models[key, models], assumptions))

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(self._rows, _COLUMNS, orient="row")
