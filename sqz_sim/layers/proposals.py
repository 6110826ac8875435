"""Asks a layer for its proposals, and checks them. A slip would otherwise change another thread's prompt."""

import weakref
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from sqz_sim.core.errors import InputError
from sqz_sim.core.plugins import blaming
from sqz_sim.layers.availability import without_messages
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.trace import Mask, Trace

OWN_ROWS = "Take row numbers from the `trace` that `propose` is given."
_WHOLE_NUMBERS = (int, np.integer)

ByThread = dict[int, list[tuple[int, Callable[..., object], tuple[Any, ...], Layer | None]]]
"""Each proposal's fields, and the layer that made it."""


@dataclass(frozen=True, eq=False)
class Proposals:
    layer: Layer
    by_thread: ByThread
    removable: Mask
    models_read: dict[str, Any]
    """The columns of `Models` that the layer looked at."""

    def hold_for(self, models: Models) -> bool:
        return all(np.array_equal(getattr(models, name), column) for name, column in self.models_read.items())


def proposals_of(layer: Layer, trace: Trace, models: Models) -> Proposals:
    read: set[str] = set()
    watched = _watched(models, read)
    with blaming(f"The layer `{layer.name}`"):
        proposals, removable = list(layer.propose(trace, watched)), layer.may_remove(trace)
    still_held = weakref.ref(watched)
    del watched
    # A layer that keeps `models` may look at any of it later.
    columns = {each.name: getattr(models, each.name) for each in fields(models) if each.name in read or still_held()}

    threads, passed_over = trace.requests["thread"].copy().data, without_messages(trace).tolist()
    by_thread: ByThread = defaultdict(list)
    for proposal in proposals:
        if not isinstance(proposal, Proposal) or not isinstance(proposal.arguments, (tuple, list)):
            raise mistake(layer, "must yield `Proposal(request, function, arguments)`, with a tuple of arguments.")
        request, apply, arguments = proposal
        if not is_row(request, len(threads)):
            raise mistake(layer, f"proposed request {request!r}, which is not in its trace. {OWN_ROWS}")
        if not passed_over[threads[request]]:
            by_thread[threads[request]].append((int(request), apply, arguments, layer))
    return Proposals(layer, by_thread, removable, columns)


def _watched(models: Models, read: set[str]) -> Models:
    class Watched(Models):
        def __getattribute__(self, name: str) -> Any:
            read.update(vars(models) if name == "__dict__" else [name])
            return super().__getattribute__(name)

    return Watched(**vars(models))


def is_row(number: object, rows: int) -> bool:
    return isinstance(number, _WHOLE_NUMBERS) and bool(0 <= number < rows)


def mistake(layer: Layer | None, cause_and_fix: str) -> InputError:
    return InputError(f"The layer `{layer and layer.name}` {cause_and_fix}")
