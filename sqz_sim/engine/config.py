"""Settings from a file, a dict or a value: checked, filled in, and changed key by key."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from sqz_sim.cache.own_policy import OWN_KEYS, checked_cache
from sqz_sim.core.datafiles import PathLike, as_path, read_toml, validated
from sqz_sim.core.errors import InputError
from sqz_sim.core.parameters import Keys, frozen
from sqz_sim.core.plugins import found_from
from sqz_sim.core.settings import CacheSettings, Settings
from sqz_sim.layers.choice import LayerChoice, LayersLike
from sqz_sim.layers.sections import CODE_KEYS, checked_sections, declared, is_own
from sqz_sim.layers.transform import Transform

SettingsLike = Settings | Mapping[str, Any] | PathLike | None
"""Settings, a dict laid out like the file, the file, or None for the defaults."""
Document = dict[str, Any]
"""Nested dicts, laid out like the file."""

_CODE_KEYS = (*CODE_KEYS, "policy")


def as_settings(given: SettingsLike = None, layers: LayersLike | None = None) -> Settings:
    """With `layers`, just those are enabled. A `Settings` is checked too, since its constructor takes any value."""
    if layers is None:
        return laid_over(Settings(), given)
    choice = LayerChoice(layers)
    # So that a section can hold the settings of a layer that only `layers` gives.
    settings = laid_over(Settings(layers={} if isinstance(given, Settings) else choice.own), given)
    return _chosen(settings, choice)


def laid_over(settings: Settings, given: SettingsLike) -> Settings:
    """`settings`, but for the keys that `given` spells out. New code does not inherit the old code's parameters."""
    from_file = not (given is None or isinstance(given, Settings | Mapping))
    under, over = as_document(settings), _read(as_path(given)) if from_file else as_document(given or {})  # type: ignore[arg-type]
    if isinstance(over.get("cache"), dict) and over["cache"].get("policy"):
        under["cache"] = {key: under["cache"][key] for key in OWN_KEYS if key != "mode"}
    for name, section in over["layers"].items() if isinstance(over.get("layers"), dict) else ():
        if isinstance(section, dict) and is_own(section):
            under["layers"][name] = {}
    return _checked(merged(under, over), str(given) if from_file else "settings")


def merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: merged(under.get(key), value) for key, value in over.items()}


def _read(path: Path) -> Document:
    """Files that it names are found from its own folder."""
    document = read_toml(path, Document)
    for section, key, value in own_entries(document):
        if key in _CODE_KEYS:
            section[key] = found_from(path.parent, value)
        elif is_file_key(key, value):
            section[key] = str(path.parent / value)
    if tables := validated({"prices": document.get("prices", {})}, Settings, str(path)).prices.tables:
        found = [str(path.parent / name) if name.lower().endswith(".toml") else name for name in tables]
        document["prices"]["tables"] = found
    return document


def own_entries(document: Document) -> Iterator[tuple[Document, str, Any]]:
    """Each key of the sections that can hold users' code and its parameters."""
    layers = document.get("layers")
    for section in (document.get("cache"), *(layers.values() if isinstance(layers, dict) else ())):
        if isinstance(section, dict):
            yield from ((section, key, value) for key, value in list(section.items()))


def is_file_key(key: str, value: object) -> bool:
    return key.endswith("_file") and isinstance(value, str) and bool(value)


def _checked(document: Document, where: str) -> Settings:
    if isinstance(document["cache"], dict):
        document["cache"] = checked_cache(document["cache"], where)
    settings = validated(document, Settings, where)
    cache = replace(settings.cache, parameters=Keys(settings.cache.parameters))
    layers = checked_sections(settings.layers, where)
    settings = replace(settings, cache=cache, layers=layers, agents=frozen(settings.agents))
    for key, model in asdict(settings.models).items():
        if model and not _has_price(model):
            raise InputError(f"{where}: no price is known for `models.{key} = {model}`. Give a model's id.")
    for agent in settings.agents:
        for_agent(settings, agent, f"{where} [agents.{agent}]")
    return settings


def _has_price(model: str) -> bool:
    from sqz_sim.pricing.tables import schedule_for

    return schedule_for(model) is not None


def for_agent(settings: Settings, agent: str | None, where: str = "settings") -> Settings:
    """What holds on this agent's threads."""
    own = as_document(settings.agents.get(agent or "", {}))
    for _, key, value in own_entries(own):
        if key in _CODE_KEYS or is_file_key(key, value):
            raise InputError(f"{where}: `{key}` cannot differ by agent. Move it out of `agents`.")
    return _checked(merged(as_document(settings), own) | {"agents": {}}, where)


def for_each_agent(settings: Settings) -> list[Settings]:
    return [for_agent(settings, agent) for agent in (None, *settings.agents)] if settings.agents else [settings]


def without_agents_keys(settings: Settings, section: str) -> Settings:
    kept = {agent: {key: own[key] for key in own if key != section} for agent, own in settings.agents.items()}
    return replace(settings, agents=frozen(kept))


def as_document(value: object, key: str = "") -> Any:
    """Paths and numpy's numbers are usual in a script. Anything else becomes text, and is refused by its key."""
    if key in _CODE_KEYS:
        return value
    if isinstance(value, Struct | Mapping):
        table = asdict(value) if isinstance(value, Struct) else dict(value)
        table |= table.pop("parameters") if isinstance(value, CacheSettings) else {}
        return {str(name): as_document(inner, name) for name, inner in table.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(as_document, value))
    if hasattr(value, "tolist"):
        return value.tolist()
    return value if value is None or isinstance(value, int | float) else str(value)


def with_values(settings: Settings, values: Mapping[str, Any], where: str = "settings") -> Settings:
    """`values` go by dotted names, such as `cache.mode`."""
    document = as_document(settings)
    for dotted, value in values.items():
        _put(document, dotted, as_document(value, dotted.rpartition(".")[2]))
    return _checked(document, where)


def _put(table: Document, dotted: str, value: object) -> None:
    # The name of a user's layer may hold a dot.
    key = next((key for key in table if dotted.startswith(f"{key}.")), dotted.partition(".")[0])
    if key == dotted:
        table[key] = value
    else:
        table[key] = table[key] if isinstance(table.get(key), dict) else {}
        _put(table[key], dotted[len(key) + 1 :], value)


def with_layers(settings: Settings, wanted: LayersLike | None) -> Settings:
    """With just these layers enabled. None changes nothing."""
    return settings if wanted is None else _chosen(settings, LayerChoice(wanted))


def _chosen(settings: Settings, choice: LayerChoice) -> Settings:
    """The choice holds for every agent, with each one's own parameters."""
    agents = as_document(settings.agents)
    for own in agents.values():
        for section in own.get("layers", {}).values():
            section.pop("enabled", None)
    return replace(settings, layers=choice.applied_to(settings.layers), agents=frozen(agents))


def every_choice(settings: Settings) -> list[Settings]:
    """For `load`, ahead of a search among the layers: all of them enabled, with each choice of text transforms."""
    optional = [name for name in settings.layers if declared(name, settings) is Transform]
    others = [name for name in settings.layers if name not in optional]
    choices = (chosen for size in range(len(optional) + 1) for chosen in combinations(optional, size))
    return [with_layers(settings, [*others, *chosen]) for chosen in choices]


def with_tools_file(settings: Settings, path: Path) -> Settings:
    """For every layer that takes one."""
    if str(path).encode(errors="replace").decode() != str(path):
        raise InputError(f"{path}: its name is not UTF-8, so a result or config file cannot hold it. Rename it.")
    names = [name for name, section in settings.layers.items() if "tools_file" in section]
    return with_values(settings, {f"layers.{name}.tools_file": path for name in names})
