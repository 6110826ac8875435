"""The `[layers.NAME]` sections of the settings, and the layers that they make.

A section holds `enabled`, `gated` if the layer clears history, `returned_share` if it is lossy, and the layer's own
settings. One that is not built in also holds `class`, `function` or `command`, which says where the layer comes from.
"""

from collections.abc import Mapping
from typing import Any

from sqz_sim.core.datafiles import nearest
from sqz_sim.core.errors import InputError
from sqz_sim.core.parameters import Keys, checked, made, parameters
from sqz_sim.core.plugins import Code, Given, blaming, code_of, installed, loaded_as, program_of
from sqz_sim.core.settings import Settings, Share
from sqz_sim.layers.base import Layer
from sqz_sim.layers.registry import LAYERS
from sqz_sim.layers.transform import Transform, checked_transform

GROUPS = ("all", "none")
CODE_KEYS = ("class", "function", "command")
"""The keys whose value is `Code`."""
_NEEDS_CODE = "A layer of your own needs a `class`, a `function` or a `command`."


def checked_sections(given: Mapping[str, Mapping[str, Any]], where: str) -> Keys:
    """Every built-in layer's section and then the user's, with the defaults filled in."""
    built_in = {name: given.get(name, {}) for name in LAYERS if not is_own(given.get(name, {}))}
    return Keys({name: _checked_section(name, own, where) for name, own in (built_in | dict(given)).items()})


def is_own(section: Mapping[str, Any]) -> bool:
    return any(key in section for key in CODE_KEYS)


def section_for(code: Code) -> dict[str, Code]:
    """Where no key says which it is."""
    return {"class" if isinstance(code.load(), type | Layer) else "function": code}


def _checked_section(name: str, given: Mapping[str, Any], where: str) -> Keys:
    code = {key: (program_of if key == "command" else code_of)(given[key], where) for key in CODE_KEYS if key in given}
    if len(code) > 1:
        raise InputError(f"{where}: `layers.{name}` has both `{'` and `'.join(code)}`. Keep one.")
    if not code and name not in LAYERS:
        if name not in (offered := installed("layers")):
            hint = nearest(name, [*LAYERS, *offered])
            raise InputError(f"{where}: unknown key `layers.{name}`. {hint} {_NEEDS_CODE}")
        code = section_for(offered[name])
    # A user's layer may stand in for one that runs only when it is named.
    if code and (name in GROUPS or (name in LAYERS and (LAYERS[name].in_all or LAYERS[name].cache_effect))):
        raise InputError(f"The layer name `{name}` is taken. Give your layer another.")
    own = {key: value for key, value in given.items() if key not in code}
    if transform := _transform_code(code):
        return Keys(code | checked_transform(transform, own, where, f"layers.{name}"))
    found = _found(name, code)
    switches = {"enabled": bool(code) or found.in_all, "gated": found.gated}
    returns = {} if found.lossless else {"returned_share": found.returned_share}
    kinds = dict.fromkeys(switches, bool) | dict.fromkeys(returns, Share)
    section = code | switches | returns | checked(found, own, kinds, where, f"layers.{name}")
    if not found.clears_history and section.pop("gated"):
        raise InputError(f"{where}: the layer `{name}` does not set `clears_history`, so it cannot be `gated`.")
    return Keys(section)


def enabled_layers(settings: Settings) -> list[Layer]:
    """In the order in which they act."""
    return [make_layer(name, section) for name, section in settings.layers.items() if enabled_for_some(name, settings)]


def enabled_for_some(name: str, settings: Settings) -> bool:
    """For all agents, or for any one."""
    own = (each.get("layers", {}).get(name, {}) for each in settings.agents.values())
    return any(section.get("enabled") for section in (settings.layers[name], *own))


def cache_effect_layers(settings: Settings) -> list[Layer]:
    """Those that have a row under the cache's effect: the enabled ones, and every built-in one."""
    wanted = (name for name, section in settings.layers.items() if section["enabled"] or not is_own(section))
    return [make_layer(name, settings.layers[name]) for name in wanted if declared(name, settings).cache_effect]


def declared(name: str, settings: Settings) -> Layer | type[Layer]:
    """What a layer says of itself, without making it."""
    return _found(name, settings.layers[name])


def _transform_code(section: Mapping[str, Any]) -> Code | None:
    return section.get("function") or section.get("command")


def _found(name: str, section: Mapping[str, Any]) -> Layer | type[Layer]:
    if _transform_code(section):
        return Transform
    found: Layer | type[Layer] = loaded_as(Layer, section["class"]) if "class" in section else LAYERS[name]
    return found


def make_layer(name: str, section: Mapping[str, Any]) -> Layer:
    if code := _transform_code(section):
        return Transform.of(name, code, section)
    found, gated = _found(name, section), section.get("gated", False)
    own = {key: value for key, value in section.items() if key not in (*CODE_KEYS, "enabled", "gated")}
    is_parameter = isinstance(found, type) and "returned_share" in parameters(found)
    share = found.returned_share if is_parameter else own.pop("returned_share", found.returned_share)
    # The caller's very object runs, so that it can keep notes for the caller.
    as_it_is = not own and (getattr(found, "name", None), found.gated, found.returned_share) == (name, gated, share)
    if as_it_is and isinstance(section.get("class"), Given) and isinstance(found, Layer):
        return found
    with blaming(f"The layer `{name}`"):
        layer: Layer = made(found, own)
    # Not by assignment, which a frozen dataclass would refuse.
    recipe = (make_layer, (name, section)) if is_own(section) else None
    vars(layer).update(name=name, gated=gated, made_from=(name, Keys(section, enabled=True)), _recipe=recipe)
    if share != found.returned_share:
        vars(layer).update(returned_share=share)
    return layer


def described(layer: Layer) -> str:
    """Equal in two runs only if a built-in layer does the same in both."""
    return repr((type(layer), {name: value for name, value in vars(layer).items() if not name.startswith("_")}))
