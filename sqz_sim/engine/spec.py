"""What the driver is asked to replay."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from sqz_sim.cache.policies import Policy
from sqz_sim.core.settings import Settings
from sqz_sim.engine.config_files import holds_objects
from sqz_sim.layers.base import Layer
from sqz_sim.pricing.tables import PriceTable


@dataclass(frozen=True, kw_only=True, eq=False)
class Spec:
    """One scenario. Its figures follow from these fields alone, whatever is replayed beside it.

    Specs share whatever work they can, so give equal layers and price tables as the same objects.
    """

    prices: PriceTable
    cache: str | Policy
    """A mode, or `recorded` for the usage in the logs, which nothing replays."""
    layers: tuple[Layer, ...] = ()
    settings: Settings = field(default_factory=Settings)
    """The cache's options, the gate and extra requests. The mode and the layers are those above."""
    blind: bool = False
    """Takes nothing from the recorded split but the windows."""

    by_slice: bool = False
    """Fills `Tables.bills`, from which any grouping of requests follows."""
    explained: bool = False
    """Fills `Tables.misses` and what goes with them. Only for a scenario without layers."""
    drawn: bool = False
    """Fills `Tables.splits` and `Tables.switches`, for timelines."""
    charged: Literal["", "thread", "slice"] = ""
    """Fills `Tables.charges`, by thread or by slice. Only for recorded prices."""
    repeated: bool = False
    """Fills `Amounts.repeat_cost`."""
    largest_changes: int = 0
    """Fills `Tables.changes` with so many for each partition. Only for one layer, at recorded prices."""
    noted: bool = True
    """Fills `Tables.layers`, and the items that are no part of the bill, such as re-bills and refetches."""

    def plain(self) -> "Spec":
        """The same scenario, for its bill alone."""
        return replace(self, by_slice=False, explained=False, drawn=False, charged="", repeated=False, noted=False)


def hold_objects(specs: Sequence[Spec]) -> bool:
    """Whether any needs code that exists only in this process."""
    has_policy = any(isinstance(spec.cache, Policy) for spec in specs)
    return has_policy or any(map(holds_objects, {spec.settings for spec in specs}))
