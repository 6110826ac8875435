"""`[agents.NAME]`: what a scenario comes to on one agent's threads."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from msgspec import structs

from sqz_sim.core.parameters import frozen
from sqz_sim.core.settings import Settings
from sqz_sim.engine.config import as_document, for_agent
from sqz_sim.engine.spec import Spec
from sqz_sim.layers.base import Layer
from sqz_sim.layers.sections import enabled_for_some, make_layer


def agents_specs(specs: Sequence[Spec], agent: str | None) -> list[Spec]:
    """None stands for the agents that have no section."""
    resolved = cache(for_agent)
    made: dict[Hashable, Layer] = {}

    def own_layer(layer: Layer, spec: Spec, own: Mapping[str, Any]) -> Layer:
        if not (layer.made_from and (changed := _changed(spec.settings.layers[layer.name], own))):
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


def without_agents_values(settings: Settings, names: Collection[str]) -> Settings:
    """A range moves an assumption for every agent. `names` are dotted. The same object if no agent has one."""
    if not settings.agents:
        return settings
    agents, dropped = as_document(settings.agents), []
    for own in agents.values():
        for layer, section in own.get("layers", {}).items():
            dropped += [section.pop(key) for key in list(section) if f"layers.{layer}.{key}" in names]
    return structs.replace(settings, agents=frozen(agents)) if dropped else settings


def _changed(shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in own.items() if key != "enabled" and value != shared[key]}
