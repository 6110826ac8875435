"""A class's settings are the parameters of its constructor. They are checked against its annotations."""

import inspect
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec import UNSET, Struct, defstruct

from sqz_sim.core.datafiles import validated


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


def parameters(cls: type) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(cls, eval_str=True).parameters)
    except NameError:  # An annotation that only type checkers can resolve.
        found = inspect.signature(cls).parameters
        return {name: parameter.replace(annotation=parameter.empty) for name, parameter in found.items()}


def defaults(cls: type) -> dict[str, Any]:
    return {name: each.default for name, each in parameters(cls).items() if is_plain(each.default)}


def checked(cls: type, given: Mapping[str, Any], switches: tuple[str, ...], where: str, section: str) -> Keys:
    """`switches` are true-or-false keys that the section takes besides the class's parameters."""
    shape, takes_any = _shape(cls, switches)
    known = {key: value for key, value in given.items() if key in shape.__struct_fields__ or not takes_any}
    values = validated(known, shape, where, section)
    return Keys(frozen({key: getattr(values, key, value) for key, value in given.items()}))


@lru_cache(maxsize=256)
def _shape(cls: type, switches: tuple[str, ...]) -> tuple[type[Struct], bool]:
    found = parameters(cls).values()
    fields = {name: (name, bool, UNSET) for name in switches} | {
        each.name: (each.name, Any if each.annotation is each.empty else each.annotation, UNSET)
        for each in found
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }
    return defstruct(cls.__name__, fields.values()), any(each.kind is each.VAR_KEYWORD for each in found)
