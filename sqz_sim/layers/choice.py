"""`--layers` and `layers=`: names, groups, `file.py:Name`, installed layers, functions and objects."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sqz_sim.core.datafiles import nearest
from sqz_sim.core.errors import InputError
from sqz_sim.core.parameters import Keys
from sqz_sim.core.plugins import Given, code_of, installed, is_reference, name_in
from sqz_sim.layers.base import Layer
from sqz_sim.layers.registry import LAYERS
from sqz_sim.layers.sections import GROUPS, checked_sections, section_for

Chosen = Layer | Callable[..., str]
"""A layer, or the function of a text transform."""
LayersLike = Iterable[str | Chosen] | Chosen
"""A string is a comma-separated list."""


class LayerChoice:
    def __init__(self, wanted: LayersLike) -> None:
        if isinstance(wanted, str):
            wanted = [name.strip() for name in wanted.split(",") if name.strip()]
        self._names: list[str] = []
        self.own: dict[str, dict[str, Any]] = {}
        """A section for each layer that is given as code."""
        for each in wanted if isinstance(wanted, Iterable) else [wanted]:
            if isinstance(each, str) and not is_reference(each):
                self._names.append(each)
                continue
            code = code_of(each, "--layers") if isinstance(each, str) else _given(each)
            name = name_in(code)
            if name == "lambda" and name in self.own:
                name = f"lambda-{sum(other.startswith(name) for other in self.own) + 1}"
            if name in self.own:
                raise InputError(_SAME_NAME)
            self.own[name] = section_for(code)
        if self.own.keys() & self._names:
            raise InputError(_SAME_NAME)

    def applied_to(self, sections: Mapping[str, dict[str, Any]]) -> Keys:
        """The sections with just these layers enabled. A section keeps its settings unless other code replaces it."""
        added = {name: own for name, own in self.own.items() if not own.items() <= sections.get(name, {}).items()}
        for name in self._names:
            if name not in (*GROUPS, *sections):
                if name not in (offered := installed("layers")):
                    hint = nearest(name, [*GROUPS, *sections, *offered])
                    raise InputError(f"Unknown layer `{name}`. {hint} Give a layer of your own as `file.py:Name`.")
                added[name] = {}
        names = {*self._names, *self.own, *(name for name in LAYERS if LAYERS[name].in_all and "all" in self._names)}
        switched = {name: section | {"enabled": name in names} for name, section in (dict(sections) | added).items()}
        return checked_sections(switched, "--layers")


_SAME_NAME = "Two layers have the same name. Give each its own."


def _given(layer: object) -> Given:
    if isinstance(layer, type) or not (isinstance(layer, Layer) or callable(layer)):
        raise InputError(f"{layer!r} is not a layer. Give a name, a function, or an instance of a subclass of `Layer`.")
    if isinstance(layer, Layer) and not isinstance(getattr(layer, "name", None), str):
        raise InputError(f'`{type(layer).__name__}` has no name. Put `name = "my-layer"` in its class.')
    return Given(layer)
