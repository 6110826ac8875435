"""The changes that advice tries. Only choices are searched: no setting that stands for an assumption is touched."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from sqz_sim.analyses.advise.controls import Control, Value, controls_of
from sqz_sim.analyses.advise.result import Risk
from sqz_sim.analyses.advise.work import Workload
from sqz_sim.cache.own_policy import policy_name
from sqz_sim.core.settings import Settings
from sqz_sim.layers.sections import declared, is_own, make_layer

DottedKeys = dict[str, Any]
"""Settings by their dotted names, such as `cache.mode`."""


class _Words(NamedTuple):
    subject: str
    change: str
    """With a place for the value."""


_WORDS = {
    "window": _Words("another cache window", "Use the {} cache window"),
    "main-window": _Words("another cache window for main threads", "Use the {} cache window for main threads"),
    "subagent-window": _Words("another cache window for subagents", "Use the {} cache window for subagents"),
    "keep-alive": _Words("keeping the cache alive", "Keep the cache alive for up to {} minutes of a pause"),
    "deferral": _Words("loading tools on demand", "Load tool definitions only when they are needed"),
    "compaction": _Words("compacting sooner", "Compact the context at {:,} tokens"),
    "result-cap": _Words("capping tool results", "Cap each tool result at {:,} bytes"),
    "shell-cap": _Words("capping commands' output", "Cap each command's output at {:,} bytes"),
    "mcp-cap": _Words("capping MCP results", "Cap each MCP result at {:,} bytes"),
    "subagent-model": _Words("another model for subagents", "Run subagents on {}"),
    "main-model": _Words("another model for main threads", "Run main threads on {}"),
}


class Option(NamedTuple):
    change: str
    keys: DottedKeys
    control: Control | None = None
    setting: str | None = None
    notes: tuple[str, ...] = ()


class Knob(NamedTuple):
    """At most one of its options is advised. A tie goes to the first, which is the mildest."""

    name: str
    options: list[Option]
    """None, if the agent has the setting but it would not work on these models."""
    risk: Risk = "none"
    layer: str = ""
    needs_version: str = ""
    """Set if the agent is too old for it."""

    @property
    def subject(self) -> str:
        """What it is about, in a few words."""
        if self.name in _WORDS and self.name != self.layer:
            return _WORDS[self.name].subject
        return f"the layer {self.layer}" if self.layer else "your own cache policy"


def today_keys(settings: Settings) -> DottedKeys:
    """What the user has now: the recorded windows and models, and no layers."""
    keys: DottedKeys = {
        "cache.mode": "as-recorded",
        "cache.subagent_mode": "as-recorded",
        "cache.keep_alive_minutes": 0,
    }
    keys |= {f"models.{role}": "" for role in settings.models.__struct_fields__} | {"agents": {}}
    # Agents' caps are put in one tool at a time, so the config's own would come on with them.
    keys |= {
        f"layers.{name}.by_tool": {} for name, own in settings.layers.items() if "by_tool" in own and not is_own(own)
    }
    return keys | {f"layers.{name}.enabled": False for name in settings.layers}


def agents_knobs(work: Workload, settings: Settings) -> list[Knob]:
    """The agent's own settings, and then the user's policy and layers."""
    by_name = defaultdict(list)
    for control in controls_of(work.agent).settings:
        if not is_own(settings.layers.get(_layer_of(control), {})):
            by_name[control.name].append(control)
    knobs = []
    for name, controls in by_name.items():
        now = [each for each in controls if each.is_in(work.version)]
        newest = [each for each in controls if each.is_newer_than(work.version) and not each.until]
        if usable := now or newest:
            options = [option for each in usable for option in _options(each, work)]
            layer, key = _layer_of(usable[0]), usable[0].keys[0]
            risk = "other-model" if key.startswith("models.") else _risk(layer, settings)
            knobs.append(Knob(name, options, risk, layer, "" if now else usable[0].since))
    if settings.cache.policy:
        name = policy_name(settings.cache.policy)
        knobs.append(Knob("main-policy", [Option(f"Let {name} pick main threads' windows", {"cache.mode": name})]))
    return knobs + [layer_knob(name, settings) for name, section in settings.layers.items() if is_own(section)]


def builders_knobs(settings: Settings, own: list[Knob]) -> list[Knob]:
    """What the agent's `own` knobs do not cover."""
    covered = {each for knob in own if knob.options for each in (knob.layer, *knob.options[0].keys)}
    windows = [Option(_WORDS["window"].change.format(mode), _everywhere(mode)) for mode in ("short", "long")]
    pings = [
        Option(
            f"{_WORDS['keep-alive'].change.format(minutes)}, on the {mode} window",
            {"cache.keep_alive_minutes": minutes, "cache.mode": mode},
        )
        for mode, minutes in (("short", 15), ("short", 45), ("long", 120))
    ]
    knobs = [Knob("auto", [Option("Pick each request's cache window from the pauses so far", _everywhere("auto"))])]
    knobs += [Knob("window", windows)] * ("cache.mode" not in covered)
    knobs += [Knob("keep-alive", pings)] * ("cache.keep_alive_minutes" not in covered)
    return knobs + [layer_knob(name, settings) for name in settings.layers if name not in covered]


def layer_knob(name: str, settings: Settings) -> Knob:
    options = [
        Option(change, {f"layers.{name}.{key}": value for key, value in {"enabled": True, **own}.items()})
        for change, own in make_layer(name, settings.layers[name]).worth_trying().items()
    ]
    return Knob(name, options, _risk(name, settings), name)


def _options(control: Control, work: Workload) -> Iterator[Option]:
    # No choice of window turns on a cache that a gateway has turned off.
    needs_cache = control.keys[0].startswith("cache.")
    if not work.is_mostly_on(control.models) or (needs_cache and not work.is_mostly(pl.col("cached"))):
        return
    windows = sorted({control.window_of(*model) for model in work.main_models()}) or [0]
    for value in control.values:
        notes = [control.note, f"It needs version {control.since} or later." * bool(control.since and not work.version)]
        if control.below_window:
            if int(value) >= windows[0]:
                continue
            notes.append(f"That is a context window of {windows[0]:,} tokens less the threshold.")
            notes += [f"Give models with {each:,} their own value of {each - int(value)}." for each in windows[1:]]
        change, line = _WORDS[control.name].change.format(value), control.line_for(value, windows[0])
        yield Option(change, _keys(control, value), control, line, tuple(filter(None, notes)))


def _keys(control: Control, value: Value) -> DottedKeys:
    enabled = {f"layers.{layer}.enabled": True} if (layer := _layer_of(control)) else {}
    return enabled | dict.fromkeys(control.keys, value) | control.also


def _layer_of(control: Control) -> str:
    section, name, *_ = control.keys[0].split(".")
    return name if section == "layers" else ""


def _risk(layer: str, settings: Settings) -> Risk:
    return "lossy" if layer and not declared(layer, settings).lossless else "none"


def _everywhere(mode: str) -> DottedKeys:
    return {"cache.mode": mode, "cache.subagent_mode": mode}
