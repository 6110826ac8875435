"""The built-in layers, in the order in which they act on one request."""

from collections.abc import Callable, Sequence
from typing import Any

from sqz_sim.core.datafiles import nearest
from sqz_sim.core.errors import InputError
from sqz_sim.core.settings import LayerSettings
from sqz_sim.layers.base import Layer
from sqz_sim.layers.compact import Compact
from sqz_sim.layers.custom import CustomLayer
from sqz_sim.layers.deferred_tools import DeferredTools
from sqz_sim.layers.diff_reads import DiffReads
from sqz_sim.layers.receipts import Receipts
from sqz_sim.layers.stable_prefix import StablePrefix
from sqz_sim.layers.stale_spans import StaleSpans
from sqz_sim.layers.step_cap import StepCap
from sqz_sim.layers.trim import Trim

LAYERS: dict[str, Callable[[Any], Layer]] = {
    layer.name: layer
    for layer in (StablePrefix, Compact, DeferredTools, Receipts, DiffReads, StepCap, StaleSpans, Trim)
}


def section(settings: LayerSettings, name: str) -> Any:
    return getattr(settings, name.replace("-", "_"))


def enabled(settings: LayerSettings) -> list[str]:
    return [name for name in LAYERS if section(settings, name).enabled]


def make_layer(name: str, settings: LayerSettings) -> Layer:
    return LAYERS[name](section(settings, name))


def choose_layers(wanted: Sequence[str | Layer] | None, settings: LayerSettings) -> list[Layer]:
    """None means those that the settings enable. Layers of the caller's own act after the built-in ones."""
    names = set(enabled(settings) if wanted is None else ())
    for name in wanted or ():
        if name == "all":
            names.update(enabled(LayerSettings()))
        elif isinstance(name, str) and name in LAYERS:
            names.add(name)
        elif isinstance(name, str) and name != "none":
            raise InputError(f"Unknown layer `{name}`. {nearest(name, ['all', 'none', *LAYERS])}")
    layers = [make_layer(name, settings) for name in LAYERS if name in names]
    own = [CustomLayer(layer) for layer in wanted or () if not isinstance(layer, str)]
    if taken := sorted({layer.name for layer in own} & {"all", "none", *LAYERS}):
        raise InputError(f"The layer name `{taken[0]}` is taken. Give your layer another.")
    layers += own
    if len({layer.name for layer in layers}) < len(layers):
        raise InputError("Two layers have the same name. Give each its own.")
    return layers
