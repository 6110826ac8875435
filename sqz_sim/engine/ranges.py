"""A scenario under other values of its assumptions, and the range that its cost has over them."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from msgspec import structs

from sqz_sim.core.errors import InputError
from sqz_sim.core.settings import ExtraRequestSettings
from sqz_sim.engine.agents import without_agents_values
from sqz_sim.engine.amounts import AMOUNTS
from sqz_sim.engine.driver import Driver
from sqz_sim.engine.spec import Spec
from sqz_sim.engine.tables import Tables
from sqz_sim.layers.base import Layer, identity_of, plausible_of
from sqz_sim.layers.plausible import MAX_UNORDERED, Plausible
from sqz_sim.layers.sections import make_layer

Values = Mapping[str, float]
"""By the settings' dotted names."""

_EXTRA_OUTPUT = "extra_request.output_tokens"
# The quartiles of real requests that only load a tool.
_EXTRA_OUTPUTS = Plausible(78, 355, "the output tokens of each extra request")


class Assumption(NamedTuple):
    value: float
    plausible: Plausible


class Ranges:
    """Remembers each spec that it made and each cost that it saw, so that nothing is replayed twice.

    For the usual case: `tables = ranges.run(specs, ranged=specs)`, and then `ranges.range_of(spec)`.
    """

    def __init__(self, driver: Driver, fixed: Collection[str] = ()) -> None:
        """`fixed` names assumptions that keep each spec's own value."""
        self.driver, self._fixed = driver, fixed
        self._costs: dict[Spec, int] = {}
        self._ends: dict[Spec, list[Spec]] = {}
        self._specs: dict[Hashable, Spec] = {}
        self._layers: dict[Hashable, Layer] = {}
        self._of_layers: dict[Hashable, dict[str, Assumption]] = {}

    def run(self, specs: Sequence[Spec], ranged: Iterable[Spec] = (), also: Iterable[Spec] = ()) -> Tables:
        """One pass, in which `specs` are numbered first. It also costs the ends of `ranged`, and `also`."""
        ends = [end for spec in ranged for end in self.ends(spec)]
        every = list(dict.fromkeys([*specs, *(spec for spec in (*ends, *also) if spec not in self._costs)]))
        tables = self.driver.run(every)
        costs = dict(tables.items.group_by("scenario").agg(AMOUNTS["cost"]).rows())
        self._costs |= {spec: costs.get(number, 0) for number, spec in enumerate(every)}
        return tables

    def costs(self, specs: Sequence[Spec]) -> list[int]:
        """In picodollars. It takes another pass if any has not been run."""
        if missing := [spec for spec in specs if spec not in self._costs]:
            self.run([], also=missing)
        return [self._costs[spec] for spec in specs]

    def range_of(self, spec: Spec) -> tuple[int, int]:
        """The lowest and highest cost, in picodollars. The spec's own lies between them."""
        costs = self.costs([spec, *self.ends(spec)])
        return min(costs), max(costs)

    def ends(self, spec: Spec) -> list[Spec]:
        """The best case first and the worst last. One that changes nothing is the spec itself."""
        if spec not in self._ends:
            self._ends[spec] = [self.assuming(spec, values) for values in self.corners(spec)]
        return self._ends[spec]

    def corners(self, *specs: Spec) -> list[Values]:
        """All the assumptions at their best, and all at their worst. Unordered ones take both values in each case."""
        found = {name: each.plausible for name, each in self.assumptions(*specs).items()}
        unordered = {name: each[:2] for name, each in found.items() if not each.is_ordered}
        if len(unordered) > MAX_UNORDERED:
            raise InputError(
                f"At most {MAX_UNORDERED} assumptions can be plain pairs, and there are {len(unordered)}: "
                f"{', '.join(unordered)}. Give them as `sqz.Plausible(best, worst)`."
            )
        cases = {name: each.best for name, each in found.items()}, {name: each.worst for name, each in found.items()}
        return [case | dict(zip(unordered, own, strict=True)) for case in cases for own in product(*unordered.values())]

    def assumptions(self, *specs: Spec) -> dict[str, Assumption]:
        """Where specs differ in one, it has the last one's value, and its plausible values hold all of theirs."""
        found: dict[str, Assumption] = {}
        for spec in specs:
            for name, (value, plausible) in self._own(spec).items():
                if name in found and found[name].plausible is not plausible:
                    plausible = found[name].plausible.around(plausible.best).around(plausible.worst)
                found[name] = Assumption(value, plausible)
        return {name: each for name, each in found.items() if name not in self._fixed}

    def assuming(self, spec: Spec, values: Values) -> Spec:
        """For its cost alone. Values that the spec has no use for are passed over."""
        own, settings = self._own(spec), without_agents_values(spec.settings, values)
        changed = {name: values[name] for name, each in own.items() if values.get(name, each[0]) != each[0]}
        if not changed and settings is spec.settings:
            return spec
        if (key := (spec, settings.agents, *changed.items())) not in self._specs:
            if _EXTRA_OUTPUT in changed:
                extra = ExtraRequestSettings(output_tokens=round(changed[_EXTRA_OUTPUT]))
                settings = structs.replace(settings, extra_request=extra)
            layers = tuple(self._changed(layer, spec, changed) for layer in spec.layers)
            self._specs[key] = replace(spec.plain(), layers=layers, settings=settings)
        return self._specs[key]

    def _own(self, spec: Spec) -> dict[str, Assumption]:
        found: dict[str, Assumption] = {}
        for layer in spec.layers:
            if (key := identity_of(layer)) not in self._of_layers:
                own = plausible_of(layer, _section(layer, spec))
                self._of_layers[key] = {f"layers.{layer.name}.{name}": Assumption(*each) for name, each in own.items()}
            found |= self._of_layers[key]
        output = spec.settings.extra_request.output_tokens
        return found | {_EXTRA_OUTPUT: Assumption(output, _EXTRA_OUTPUTS.around(output))} if spec.layers else {}

    def _changed(self, layer: Layer, spec: Spec, values: Values) -> Layer:
        own = {name.rpartition(".")[2]: values[name] for name in self._of_layers[identity_of(layer)] if name in values}
        if own and (key := (identity_of(layer), *own.items())) not in self._layers:
            self._layers[key] = make_layer(layer.name, {**_section(layer, spec), **own})
        return self._layers[key] if own else layer


def _section(layer: Layer, spec: Spec) -> Mapping[str, object]:
    return layer.made_from[1] if layer.made_from else spec.settings.layers[layer.name]
