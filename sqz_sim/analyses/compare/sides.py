"""The settings of each side of a comparison: what both share, with the side's own mode or file laid over it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from sqz_sim.core.datafiles import PathLike, as_path, nearest, read_toml
from sqz_sim.core.errors import InputError
from sqz_sim.core.settings import MODES, Settings, SettingsLike, as_document, as_settings, read_settings
from sqz_sim.layers.base import Layer
from sqz_sim.layers.registry import choose_layers

Side = PathLike | Mapping[str, Any] | Settings
"""A mode's name, a config file or a dict like one, or whole settings, which take nothing from the shared ones."""

# These describe all of the work, so a shared subagent mode or keep-alive would make them something else.
_WHOLE_MODES = ("off", "as-recorded")


def both_sides(
    base: Side, head: Side, settings: SettingsLike, layers: Sequence[str] | None
) -> tuple[Settings, Settings]:
    """Against a config file, `as-recorded` is what the user has today, so it has no layers unless some are named."""
    shared = _shared_settings(settings, layers)
    against_file = layers is None and not (base in MODES and head in MODES)
    today = _shared_settings(settings, ["none"]) if against_file else shared
    before, after = (_side_settings(side, today if side == "as-recorded" else shared) for side in (base, head))
    return before, after


def _shared_settings(settings: SettingsLike, layers: Sequence[str] | None) -> Settings:
    settings = as_settings(settings)
    if isinstance(layers, str):
        layers = layers.replace(",", " ").split()
    if isinstance(layers, Layer) or not all(isinstance(layer, str) for layer in layers or ()):
        raise InputError("A comparison takes built-in layers by name. Use `replay` for a layer of your own.")
    chosen = {layer.name for layer in choose_layers(layers, settings.layers)}
    document = as_document(settings)
    for name, section in document["layers"].items():
        section["enabled"] = name in chosen
    return msgspec.convert(document, Settings)


def _side_settings(side: Side, shared: Settings) -> Settings:
    if isinstance(side, Settings):
        return as_settings(side)
    document = as_document(shared)
    if side in MODES:
        document["cache"]["mode"] = side
        if side in _WHOLE_MODES:
            document["cache"] |= {"subagent_mode": None, "keep_alive_minutes": 0}
    elif isinstance(side, Mapping):
        _lay_over(document, as_document(as_settings(side)), side)
    elif not isinstance(side, str | os.PathLike):
        raise InputError("A side is a cache mode's name or settings. Use `replay` for a policy of your own.")
    else:
        path = as_path(side)
        if not (path.suffix or len(path.parts) > 1 or os.path.lexists(path)):
            raise InputError(f"`{side}` is neither a cache mode nor a config file. {nearest(str(side), list(MODES))}")
        _lay_over(document, as_document(read_settings(path)), read_toml(path, dict[str, Any]))
    return msgspec.convert(document, Settings)


def _lay_over(document: dict[str, Any], values: dict[str, Any], written: Mapping[str, Any]) -> None:
    """Only the keys that the file spells out are its own."""
    for key, inner in written.items():
        if isinstance(inner, Mapping):
            _lay_over(document[key], values[key], inner)
        else:
            document[key] = values[key]
