"""What a replay is asked for: modes, layers, price tables and which requests count."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sqz_sim.cache.policies import Policy
from sqz_sim.core.settings import Settings
from sqz_sim.layers.base import Layer
from sqz_sim.pricing.tables import RECORDED, PriceTable

GroupBy = Literal["session", "project", "day", "model", "source"]
Stack = tuple[str, ...]


class Key(NamedTuple):
    """Names one set of figures."""

    prices: str
    cache: str
    layers: Stack = ()
    variant: Literal["", "gate off", "other reading"] = ""


RECORDED_BILL = Key(RECORDED, RECORDED)


@dataclass(frozen=True)
class Job:
    settings: Settings
    mode: str
    modes: list[str]
    layers: list[Layer]
    cache_layers: list[Layer]
    """Those with a row under the cache's effect, whether they were chosen or not."""
    tables: list[PriceTable]
    """`recorded` comes first."""
    policies: dict[str, Policy] = field(default_factory=dict)
    by: GroupBy | None = None
    detail: bool = True
    """Without it, each mode is replayed only with no layers and with all, and nothing is broken down."""

    @property
    def chosen(self) -> Stack:
        return tuple(layer.name for layer in self.layers)

    @property
    def saving(self) -> Stack:
        """The layers that count towards the layers' saving."""
        return tuple(layer.name for layer in self.layers if not layer.cache_effect)

    def listed_stacks(self, prices: str) -> list[Stack]:
        return _stacks(self.chosen, parts=prices == RECORDED and self.detail)

    def stacks(self, prices: str) -> list[Stack]:
        parts = prices == RECORDED and self.detail
        own_rows = [(layer.name,) for layer in self.cache_layers] if parts and self.layers else []
        return list(dict.fromkeys([*self.listed_stacks(prices), *_stacks(self.saving, parts), *own_rows]))

    def layers_of(self, stack: Stack) -> list[Layer]:
        by_name = {layer.name: layer for layer in (*self.cache_layers, *self.layers)}
        return [by_name[name] for name in stack]


def without(stack: Stack, name: str) -> Stack:
    return tuple(other for other in stack if other != name)


def _stacks(stack: Stack, parts: bool) -> list[Stack]:
    alone, left_out = [(name,) for name in stack], [without(stack, name) for name in stack]
    return list(dict.fromkeys([(), *alone, stack, *left_out] if parts else [(), stack]))
