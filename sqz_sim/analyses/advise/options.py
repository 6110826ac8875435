"""The changes that advice tries. Only choices are searched: no setting that stands for an assumption is touched."""

from typing import Any, NamedTuple

from sqz_sim.cache.own_policy import policy_name
from sqz_sim.core.settings import Settings
from sqz_sim.layers.base import Layer
from sqz_sim.layers.sections import declared, make_layer

Keys = dict[str, Any]
"""Settings by their dotted names, such as `cache.mode`."""

KEEP_ALIVE_MINUTES = (15, 30, 60, 120, 240, 480)

_WINDOWS = {"short": "the short cache window", "long": "the long cache window", "off": "no prompt cache"}


class Option(NamedTuple):
    title: str
    keys: Keys


class Knob(NamedTuple):
    """At most one of its options is advised. A tie goes to the first."""

    name: str
    options: list[Option]


def today(settings: Settings) -> Keys:
    """What the user has now: the recorded windows and no layers."""
    cache = {"cache.mode": "as-recorded", "cache.subagent_mode": "as-recorded", "cache.keep_alive_minutes": 0}
    return cache | {f"layers.{name}.enabled": False for name in settings.layers}


def window_knobs(subagents: bool) -> list[Knob]:
    """Fixed windows come first, since agents have settings for those. `auto` then has to do better."""
    sides = [("main", "main threads", "cache.mode"), *[("subagent", "subagents", "cache.subagent_mode")] * subagents]
    fixed = [
        Knob(f"{side}-window", [Option(f"Use {words} for {who}", {key: mode}) for mode, words in _WINDOWS.items()])
        for side, who, key in sides
    ]
    return fixed + [
        Knob(f"{side}-auto", [Option(f"Let `auto` pick each request's cache window for {who}", {key: "auto"})])
        for side, who, key in sides
    ]


def policy_knobs(settings: Settings) -> list[Knob]:
    names = [policy_name(settings.cache.policy)] if settings.cache.policy else []
    return [
        Knob("main-policy", [Option(f"Let `{name}` pick main threads' windows", {"cache.mode": name})])
        for name in names
    ]


def keep_alive_knob(mode: str) -> Knob:
    """Pings can make the other window the cheaper one, so the window is chosen again with them."""
    options = []
    for window in dict.fromkeys((mode, "short", "long")):
        for minutes in KEEP_ALIVE_MINUTES:
            title = f"Keep main threads' cache alive for up to {minutes} minutes of each pause"
            keys: Keys = {"cache.keep_alive_minutes": minutes}
            if window != mode:
                title, keys = f"{title}, and move them to {_WINDOWS[window]}", keys | {"cache.mode": window}
            options.append(Option(title, keys))
    return Knob("keep-alive", options)


def layer_knobs(settings: Settings, lossless: bool) -> list[Knob]:
    names = [name for name in settings.layers if declared(name, settings).lossless == lossless]
    return [_layer_knob(make_layer(name, settings.layers[name])) for name in names]


def _layer_knob(layer: Layer) -> Knob:
    options = [
        Option(title, {f"layers.{layer.name}.{key}": value for key, value in {"enabled": True, **own}.items()})
        for title, own in layer.worth_trying().items()
    ]
    return Knob(layer.name, options)
