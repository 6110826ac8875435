"""`[agents.NAME]`: what a scenario comes to on one agent's threads."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from msgspec import structs

from sqz_sim.engine.config import for_agent
from sqz_sim.engine.spec import Spec
from sqz_sim.layers.base import Layer
from sqz_sim.layers.sections import enabled_for_some, make_layer


def agents_specs(specs: Sequence[Spec], agent: str | None) -> list[Spec]:
    """None stands for the agents that have no section."""
    resolved = cache(for_agent)
    made: dict[Hashable, Layer] = {}

    def own_layer(layer: Layer, spec: Spec, own: Mapping[str, Any]) -> Layer:
        if not (layer.made_from and (changed := _changed(layer.made_from[1], spec.settings.layers[layer.name], own))):
            return layer
        if (key := (layer.made_from, *changed.items())) not in made:
            made[key] = make_layer(layer.name, {**layer.made_from[1], **changed})
        return made[key]

    def own_spec(spec: Spec) -> Spec:
        shared, own = spec.settings, resolved(spec.settings, agent)
        layers = tuple(
            own_layer(layer, spec, own.layers[layer.name])
            for layer in spec.layers
            # One that nothing enables is replayed for a row of its own.
            if own.layers[layer.name]["enabled"] or not enabled_for_some(layer.name, shared)
        )
        if spec.cache != shared.cache.mode:
            return replace(spec, layers=layers, settings=structs.replace(own, cache=shared.cache))
        return replace(spec, layers=layers, settings=own, cache=own.cache.mode)

    return [own_spec(spec) if spec.settings.agents else spec for spec in specs]


def _changed(in_use: Mapping[str, Any], shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """The agent's own values, but for an assumption that a range has moved to one of its ends."""
    return {key: value for key, value in own.items() if key != "enabled" and value != shared[key] == in_use[key]}
