"""Settings from a file, a dict or a value: checked, filled in, changed key by key, and shown without local paths."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace
from xxhash import xxh3_64_hexdigest

from sqz_sim.core.datafiles import PathLike, as_path, read_toml, validated
from sqz_sim.core.errors import InputError
from sqz_sim.core.plugins import Given
from sqz_sim.core.settings import Settings
from sqz_sim.layers.base import Layer
from sqz_sim.layers.sections import checked_sections, choose

SettingsLike = Settings | Mapping[str, Any] | PathLike | None
"""Settings, a dict laid out like the file, the file, or None for the defaults."""
Document = dict[str, Any]
"""Nested dicts, laid out like the file."""


def as_settings(given: SettingsLike = None) -> Settings:
    """A `Settings` is checked too, since its constructor takes any value."""
    return laid_over(Settings(), given)


def laid_over(settings: Settings, given: SettingsLike) -> Settings:
    """`settings`, but for the keys that `given` spells out."""
    document = _merged(as_document(settings), _written_in(given))
    return _checked(document, "settings" if _is_value(given) else str(given))


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: _merged(under.get(key), value) for key, value in over.items()}


def _written_in(given: SettingsLike) -> Document:
    """Files that a file names are found from its own folder."""
    if _is_value(given):
        return dict(as_document({} if given is None else given))
    path = as_path(given)  # type: ignore[arg-type]
    document = read_toml(path, Document)
    shape = validated(document, Settings, str(path))
    for name, key, file in _layers_files(shape):
        document["layers"][name][key] = str(path.parent / file)
    if tables := shape.prices.tables:
        document["prices"]["tables"] = [str(path.parent / each) if _is_toml(each) else each for each in tables]
    return document


def _is_value(given: SettingsLike) -> bool:
    return given is None or isinstance(given, Settings | Mapping)


def _is_toml(name: str) -> bool:
    return name.lower().endswith(".toml")


def _checked(document: Document, where: str) -> Settings:
    settings = validated(document, Settings, where)
    return replace(settings, layers=checked_sections(settings.layers, where))


def as_document(settings: object) -> Any:
    """Paths and numpy's numbers are usual in a script. Anything else becomes text, and is refused by its key."""
    if isinstance(settings, Struct | Mapping):
        table = asdict(settings) if isinstance(settings, Struct) else settings
        return {str(key): as_document(value) for key, value in table.items()}
    if isinstance(settings, list | tuple | set | frozenset):
        return list(map(as_document, settings))
    if hasattr(settings, "tolist"):
        return settings.tolist()
    return settings if settings is None or isinstance(settings, int | float | Given) else str(settings)


def with_values(settings: Settings, values: Mapping[str, Any], where: str = "settings") -> Settings:
    """`values` go by dotted names, such as `cache.mode`."""
    document = as_document(settings)
    for dotted, value in values.items():
        _put(document, dotted, as_document(value))
    return _checked(document, where)


def _put(table: Document, dotted: str, value: object) -> None:
    # The name of a user's layer may hold a dot.
    key = next((key for key in table if dotted.startswith(f"{key}.")), dotted.partition(".")[0])
    if key == dotted:
        table[key] = value
    else:
        table[key] = table[key] if isinstance(table.get(key), dict) else {}
        _put(table[key], dotted[len(key) + 1 :], value)


def with_layers(settings: Settings, wanted: Iterable[str | Layer] | Layer | None) -> Settings:
    """With just these layers enabled. None changes nothing, and a string is a comma-separated list."""
    if wanted is None:
        return settings
    if isinstance(wanted, str):
        wanted = [name.strip() for name in wanted.split(",") if name.strip()]
    return replace(settings, layers=choose(wanted if isinstance(wanted, Iterable) else [wanted], settings.layers))


def with_tools_file(settings: Settings, path: Path) -> Settings:
    """For every layer that takes one."""
    if str(path).encode(errors="replace").decode() != str(path):
        raise InputError(f"{path}: its name is not UTF-8, so a result or config file cannot hold it. Rename it.")
    names = [name for name, section in settings.layers.items() if "tools_file" in section]
    return with_values(settings, {f"layers.{name}.tools_file": path for name in names})


def _layers_files(settings: Settings) -> Iterator[tuple[str, str, str]]:
    for name, section in settings.layers.items():
        for key, value in section.items():
            if key.endswith("_file") and value and isinstance(value, str):
                yield name, key, value


def files_named_in(settings: Settings) -> list[str]:
    return [*(file for *_, file in _layers_files(settings)), *(settings.prices.tables or ())]


def portable(settings: Settings) -> Document:
    """As a file that means the same in any folder."""
    document: Document = as_document(settings)
    for name, key, file in _layers_files(settings):
        document["layers"][name][key] = str(Path(file).absolute())
    return document


def shown(settings: Settings, by_content: bool = False) -> Document:
    """For a result, which holds no local path: a file goes by its name, or by its content."""
    document: Document = as_document(settings)
    for name, key, file in _layers_files(settings):
        section = document["layers"][name]
        section[key] = Path(file).name
        if by_content and Path(file).is_file():
            section[key] = f"file {xxh3_64_hexdigest(Path(file).read_bytes())[:8]}" if section["enabled"] else "unused"
    for section in document["layers"].values():
        if "class" in section:
            section["class"] = str(section["class"])
    return document
