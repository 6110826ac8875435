"""What a replay is asked for: modes, layers, price tables and which requests count."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec.structs import replace

from sqz_sim.cache.policies import Policy
from sqz_sim.core.parameters import Keys
from sqz_sim.core.settings import WHOLE_MODES, Settings
from sqz_sim.engine.other_models import named_models, on_own_models
from sqz_sim.engine.spec import Spec
from sqz_sim.layers.base import Layer
from sqz_sim.pricing.tables import RECORDED, PriceTable

THREAD_KEYS = ("session", "project", "input", "source")
TIME_KEYS = ("day", "week", "month")
BLOCK_KEYS = ("kind", "tool", "server", "command", "file")
GROUP_KEYS = (*THREAD_KEYS, *TIME_KEYS, "model", "branch", *BLOCK_KEYS)
SPENDING_KEYS = (*BLOCK_KEYS, "week", "model")
"""Those that every result with detail is grouped by."""

Stack = tuple[str, ...]


class Key(NamedTuple):
    """Names one of a job's scenarios."""

    prices: str
    cache: str
    layers: Stack = ()
    variant: Literal["", "gate off", "other reading", "blind", "observed", "charged", "own models"] = ""
    without_part: str = ""
    """A part that its one layer goes without."""

    @property
    def is_plain(self) -> bool:
        return not (self.variant or self.without_part)


RECORDED_BILL = Key(RECORDED, RECORDED)
BLIND, OBSERVED = Key(RECORDED, "as-recorded", (), "blind"), Key(RECORDED, "as-recorded", (), "observed")
"""The two replays of the back-test."""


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
    by: tuple[str, ...] = ()
    detail: bool = True
    """Without it, each mode is replayed only with no layers and with all, and nothing is broken down."""
    names_assumption: bool = True
    """With detail, the assumption that moves the headline saving most is looked for."""

    @property
    def chosen(self) -> Stack:
        return tuple(layer.name for layer in self.layers)

    @property
    def saving(self) -> Stack:
        """The layers that count towards the layers' saving."""
        return tuple(layer.name for layer in self.layers if not layer.cache_effect)

    @property
    def other_reading(self) -> str:
        return "extend" if self.settings.cache.short_to_long == "rewrite" else "rewrite"

    @cached_property
    def layers_in_part(self) -> dict[tuple[str, str], Layer]:
        """By a layer's name and a part of it, the layer without that part."""
        return {(layer.name, part): rest for layer in self.layers for part, rest in layer.without_parts().items()}

    def has_all_parts(self, bare: Key) -> bool:
        """Whether this mode and table are also replayed with each layer left out, and with the gate off."""
        return self.detail and bare.prices == RECORDED

    def has_each_alone(self, bare: Key) -> bool:
        return self.has_all_parts(bare) or (self.detail and bare.cache == self.mode)

    def is_billed_by_thread(self, key: Key) -> bool:
        is_alone = self.detail and key.cache == self.mode and len(key.layers) == 1
        is_plain = key.is_plain and (self.detail or key.prices == RECORDED)
        return is_plain and (is_alone or key.layers in ((), self.chosen))

    def stacks(self, bare: Key, whole: Stack) -> list[Stack]:
        alone = [(name,) for name in whole] * self.has_each_alone(bare)
        left_out = [without(whole, name) for name in whole] * self.has_all_parts(bare)
        return list(dict.fromkeys([(), *alone, whole, *left_out]))

    @cached_property
    def specs(self) -> dict[Key, Spec]:
        """Every scenario that the result needs."""
        keys = [RECORDED_BILL]
        for bare in (Key(table.name, mode) for table in self.tables for mode in self.modes):
            parts = self.has_all_parts(bare)
            own_rows = [(layer.name,) for layer in self.cache_layers] if parts and self.layers else []
            stacks = (*self.stacks(bare, self.chosen), *self.stacks(bare, self.saving), *own_rows)
            keys += [bare._replace(layers=stack) for stack in stacks]
            if self.has_each_alone(bare):
                keys += [bare._replace(layers=(name,), without_part=part) for name, part in self.layers_in_part]
            if parts and any(layer.gated for layer in self.layers):
                keys.append(bare._replace(layers=self.saving, variant="gate off"))
        if self.detail:
            keys += [BLIND, OBSERVED, Key(RECORDED, self.mode, (), "other reading")]
        if self.modes and named_models(self.settings):
            keys.append(Key(RECORDED, self.mode, self.chosen, "own models"))
        if set(self.by) & set(BLOCK_KEYS):
            keys.append(RECORDED_BILL._replace(variant="charged"))
            keys += [Key(RECORDED, mode, stack, "charged") for mode in self.modes for stack in ((), self.chosen)]
        return {key: self._spec(key) for key in dict.fromkeys(keys)}

    def _spec(self, key: Key) -> Spec:
        cache, gate = self.settings.cache, self.settings.gate
        if (key.cache in WHOLE_MODES and key.cache != cache.mode) or key in (BLIND, OBSERVED):
            cache = replace(cache, subagent_mode=None, keep_alive_minutes=0)
        if key.variant == "other reading":
            cache = replace(cache, short_to_long=self.other_reading)
        if key.variant == "gate off":
            gate = replace(gate, enabled=False)
        settings = replace(self.settings, cache=cache, gate=gate)
        if key.cache == RECORDED or key in (BLIND, OBSERVED):
            settings = replace(on_own_models(settings), agents=Keys())
        if key.variant == "own models":
            settings = on_own_models(settings)
        part = key.without_part
        bare, recorded = not (key.layers or key.variant), key.prices == RECORDED
        return Spec(
            prices=next(table for table in self.tables if table.name == key.prices),
            cache=self.policies.get(key.cache, key.cache),
            layers=(self.layers_in_part[key.layers[0], part],) if part else self.layers_of(key.layers),
            settings=settings,
            blind=key == BLIND,
            by_slice=key.variant in ("blind", "observed", "charged") or self.is_billed_by_thread(key),
            explained=bare and self.detail,
            drawn=bare and recorded,
            charged=self._charged(key),
            repeated=bool(key.layers) and key.layers == self.saving and key.is_plain,
        )

    def _charged(self, key: Key) -> Literal["", "thread", "slice"]:
        if key.variant == "charged":
            return "thread" if set(self.by) <= {*THREAD_KEYS, *BLOCK_KEYS} else "slice"
        return "thread" if key == RECORDED_BILL and self.detail else ""

    def layers_of(self, stack: Stack) -> tuple[Layer, ...]:
        by_name = {layer.name: layer for layer in (*self.cache_layers, *self.layers)}
        return tuple(by_name[name] for name in stack)


def without(stack: Stack, name: str) -> Stack:
    return tuple(other for other in stack if other != name)
