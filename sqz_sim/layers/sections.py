"""The `[layers.NAME]` sections of the settings, and the layers that they make.

A section holds `enabled`, `gated` if the layer clears history, and the layer's own settings. One that is not built in
also holds `class`, which says where the layer comes from.
"""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from sqz_sim.core.datafiles import nearest
from sqz_sim.core.errors import InputError
from sqz_sim.core.parameters import Keys, checked, defaults, frozen, parameters
from sqz_sim.core.plugins import Given
from sqz_sim.core.settings import Settings
from sqz_sim.layers.base import Layer
from sqz_sim.layers.registry import LAYERS

_GROUPS = ("all", "none")


def checked_sections(given: Mapping[str, Mapping[str, Any]], where: str) -> Keys:
    """Every built-in layer's section and then the user's, with the defaults filled in."""
    sections: dict[str, Mapping[str, Any]] = {name: {} for name in LAYERS} | dict(given)
    return Keys({name: _checked_section(name, section, where) for name, section in sections.items()})


def _checked_section(name: str, given: Mapping[str, Any], where: str) -> Keys:
    given = dict(given)
    code = given.pop("class", None)
    if code is None and name not in LAYERS:
        raise InputError(f"{where}: unknown key `layers.{name}`. {nearest(name, list(LAYERS))}")
    if code is not None and name in (*_GROUPS, *LAYERS):
        raise InputError(f"The layer name `{name}` is taken. Give your layer another.")
    found = code.load() if code else LAYERS[name]
    switches = {"enabled": bool(code) or found.in_all} | ({"gated": found.gated} if found.clears_history else {})
    cls, usual = (found, defaults(found)) if isinstance(found, type) else (type(found), {})
    own = checked(cls, given, tuple(switches), where, f"layers.{name}")
    return Keys(({"class": code} if code else {}) | frozen(usual | switches) | own)


def choose(wanted: Iterable[str | Layer], sections: Mapping[str, dict[str, Any]]) -> Keys:
    """The sections with just these layers enabled. Layers of the caller's own act after the others."""
    names: set[str] = set()
    own: dict[str, dict[str, Any]] = {}
    for each in wanted:
        if isinstance(each, str):
            if each not in (*_GROUPS, *sections):
                raise InputError(f"Unknown layer `{each}`. {nearest(each, [*_GROUPS, *sections])}")
            names |= {name for name, layer in LAYERS.items() if layer.in_all} if each == "all" else {each}
        elif not isinstance(each, Layer):
            raise InputError(f"{each!r} is not a layer. Give a name, or an instance of a subclass of `Layer`.")
        elif not isinstance(getattr(each, "name", None), str):
            raise InputError(f'`{type(each).__name__}` has no name. Put `name = "my-layer"` in its class.')
        elif each.name in own:
            raise InputError("Two layers have the same name. Give each its own.")
        else:
            own[each.name] = {"class": Given(each)}
    switched = {name: section | {"enabled": name in names} for name, section in sections.items()}
    return checked_sections(switched | own, "layers")


def enabled_layers(settings: Settings) -> list[Layer]:
    """In the order in which they act."""
    return [make_layer(name, section) for name, section in settings.layers.items() if section["enabled"]]


def cache_effect_layers(settings: Settings) -> list[Layer]:
    """Those that have a row under the cache's effect: the enabled ones, and every built-in one."""
    wanted = (name for name, own in settings.layers.items() if own["enabled"] or name in LAYERS)
    return [make_layer(name, settings.layers[name]) for name in wanted if declared(name, settings).cache_effect]


def declared(name: str, settings: Settings) -> Layer | type[Layer]:
    """What a layer says of itself, without making it."""
    return _found(name, settings.layers[name])


def _found(name: str, section: Mapping[str, Any]) -> Layer | type[Layer]:
    found: Layer | type[Layer] = section["class"].load() if "class" in section else LAYERS[name]
    return found


def make_layer(name: str, section: Mapping[str, Any]) -> Layer:
    found = _found(name, section)
    own = {key: value for key, value in section.items() if key not in ("class", "enabled", "gated")}
    gated = section.get("gated", False)
    if isinstance(found, type):
        layer = found(**own)
    elif own:
        as_given = {key: getattr(found, key) for key in parameters(type(found)) if hasattr(found, key)}
        layer = type(found)(**as_given | own)
    elif (found.name, found.gated) == (name, gated):
        return found
    else:
        layer = copy.copy(found)
    # Not by assignment, which a frozen dataclass would refuse.
    vars(layer).update(name=name, gated=gated, made_from=(name, Keys(section, enabled=True)))
    return layer
