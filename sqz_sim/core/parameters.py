"""The settings of a class or function are its parameters. They are checked against its annotations."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

from msgspec import UNSET, Struct, convert, defstruct

from sqz_sim.core.datafiles import path_from_text, validated


class Keys(dict[str, Any]):
    """A table of settings that can be hashed, and so is never changed."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def frozen(value: Any) -> Any:
    if isinstance(value, Mapping):
        return Keys({key: frozen(inner) for key, inner in value.items()})
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value


def is_plain(value: object) -> bool:
    """Whether a settings file could hold it."""
    if isinstance(value, Mapping | list | tuple):
        return all(map(is_plain, value.values() if isinstance(value, Mapping) else value))
    return value is None or type(value) in (bool, int, float, str)


def parameters(cls: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(cls, eval_str=True).parameters)
    except NameError:  # An annotation that only type checkers can resolve.
        found = inspect.signature(cls).parameters
        return {name: parameter.replace(annotation=parameter.empty) for name, parameter in found.items()}


@lru_cache(maxsize=256)
def _defaults(cls: Callable[..., Any]) -> dict[str, Any]:
    found = {name: each.default for name, each in parameters(cls).items()}
    for each in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
        if each.init and each.default_factory is not dataclasses.MISSING:
            found[each.name] = each.default_factory()
    return {name: value for name, value in found.items() if is_plain(value)}


def checked(found: object, given: Mapping[str, Any], others: Mapping[str, Any], where: str, section: str) -> Keys:
    """The settings of a class or a `partial`, with its defaults, or those that an instance is to change.

    `others` gives the type of each key that the section takes besides the parameters.
    """
    cls = found if isinstance(found, type | partial) else type(found)
    usual = _defaults(cls) if found is cls else {}
    shape, takes_any = _shape(cls, Keys(others))
    known = {key: value for key, value in given.items() if key in shape.__struct_fields__ or not takes_any}
    # A default stands even if it is not of its declared type, as in `limit: int = None`.
    known = {key: value for key, value in known.items() if key not in usual or repr(usual[key]) != repr(value)}
    validated(_thawed(known), shape, where, section)
    return Keys(frozen(usual | dict(given)))


def made(found: Any, values: Mapping[str, Any]) -> Any:
    """A new instance of a class, or one like this instance, whose attributes give the parameters that stay."""
    if not (isinstance(found, type) or values):
        return copy.copy(found)
    cls = found if isinstance(found, type) else type(found)
    kept = {name: getattr(found, name) for name in parameters(cls) if found is not cls and hasattr(found, name)}
    return cls(**kept | as_arguments(cls, values))


def as_arguments(takes: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    declared = parameters(takes) if values else {}
    return {key: _as_declared(value, declared.get(key)) for key, value in values.items()}


def _as_declared(value: Any, parameter: inspect.Parameter | None) -> Any:
    """Settings hold only plain values. A constructor gets the list, tuple, set or path that it asks for."""
    if parameter and is_plain(parameter.default) and value == frozen(parameter.default):
        return copy.deepcopy(parameter.default)
    kind = Any if parameter is None or parameter.annotation is parameter.empty else parameter.annotation
    return convert(_thawed(value), kind, dec_hook=path_from_text)


def _thawed(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _thawed(inner) for key, inner in value.items()}
    return list(map(_thawed, value)) if isinstance(value, tuple) else value


@lru_cache(maxsize=256)
def _shape(cls: Callable[..., Any], others: Keys) -> tuple[type[Struct], bool]:
    found = parameters(cls).values()
    fields = {name: (name, kind, UNSET) for name, kind in others.items()} | {
        each.name: (each.name, Any if each.annotation is each.empty else each.annotation, UNSET)
        for each in found
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }
    return defstruct("Section", fields.values()), any(each.kind is each.VAR_KEYWORD for each in found)
