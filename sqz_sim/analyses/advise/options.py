"""The changes that advice tries. Only choices are searched: no setting that stands for an assumption is touched."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from sqz_sim.core.settings import Settings
from sqz_sim.layers.registry import LAYERS

Keys = dict[str, Any]
"""Settings by their dotted names, such as `cache.mode`."""

TODAY: Keys = {"cache.mode": "as-recorded", "cache.subagent_mode": "as-recorded", "cache.keep_alive_minutes": 0} | {
    f"layers.{name}.enabled": False for name in LAYERS
}
KEEP_ALIVE_MINUTES = (15, 30, 60, 120, 240, 480)
# The real compactions that the layer is fitted on came at 98,000 tokens or more.
COMPACT_AT_TOKENS = (100_000, 150_000, 200_000, 400_000)

_WINDOWS = {"short": "the short cache window", "long": "the long cache window", "off": "no prompt cache"}


class Option(NamedTuple):
    title: str
    keys: Keys


class Knob(NamedTuple):
    """At most one of its options is advised. A tie goes to the first."""

    name: str
    options: list[Option]


def applied(settings: Settings, keys: Mapping[str, Any]) -> Settings:
    document = msgspec.to_builtins(settings)
    for dotted, value in keys.items():
        *sections, key = dotted.split(".")
        table = document
        for section in sections:
            table = table[section]
        table[key] = value
    return msgspec.convert(document, Settings)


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


def layer_knobs(settings: Settings) -> list[Knob]:
    # With the share that comes back held fixed, a smaller cap always looks better, while hiding more from the model.
    caps = [settings.layers.step_cap.cap_bytes * times for times in (1, 2, 4)]
    spans = [
        _layer("stale-spans", f"Clear edited-away text from all but a file's newest {kept} views", keep_recent=kept)
        if kept
        else _layer("stale-spans", "Clear edited-away text from every view of a file", keep_recent=0)
        for kept in dict.fromkeys((settings.layers.stale_spans.keep_recent, 2, 0))
    ]
    farther = {"gate.horizon": settings.gate.horizon * 2}
    options = {
        "stable-prefix": [_layer("stable-prefix", "Keep the opening of the prompt stable")],
        "deferred-tools": [_layer("deferred-tools", "Load tool definitions only when they are needed")],
        "receipts": [_layer("receipts", "Answer a repeated read or search with a receipt")],
        "diff-reads": [_layer("diff-reads", "Answer a re-read with only the lines that changed")],
        "step-cap": [
            _layer("step-cap", f"Cap each step's tool output at {cap:,} bytes", cap_bytes=cap) for cap in caps
        ],
        "stale-spans": [*spans, *(Option(title, keys | farther) for title, keys in spans)],
    }
    return [Knob(*knob) for knob in options.items()]


def lossy_knobs(settings: Settings) -> list[Knob]:
    trim = [
        _layer("trim", f"Clear old tool results from {share:.0%} of the context window", window_share=share)
        for share in dict.fromkeys((settings.layers.trim.window_share, 0.2, 0.6))
    ]
    compact = [_layer("compact", f"Compact the context at {at:,} tokens", at_tokens=at) for at in COMPACT_AT_TOKENS]
    return [Knob("trim", trim), Knob("compact", compact)]


def _layer(name: str, title: str, **thresholds: float) -> Option:
    return Option(title, {f"layers.{name}.{key}": value for key, value in {"enabled": True, **thresholds}.items()})
