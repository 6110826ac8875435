"""The results in which needs have to be looked for, given the settings that will be replayed."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from sqz_sim.core.settings import Settings
from sqz_sim.layers.base import Layer
from sqz_sim.layers.registry import LAYERS
from sqz_sim.layers.sections import described, enabled_layers
from sqz_sim.layers.transform import Transform
from sqz_sim.trace import Mask, Trace
from sqz_sim.trace.needs.table import Removable, every_result


def removable_under(settings: Iterable[Settings]) -> Removable:
    """Users' own layers are not sent to the processes that read, so one that is lossy stands for every result.

    A text transform adds none, since what it changes is known before the search.
    """
    lossy = [layer for each in settings for layer in enabled_layers(each) if not layer.lossless]
    lossy = [layer for layer in lossy if not isinstance(layer, Transform)]
    return partial(removable_by, lossy) if all(type(layer) in LAYERS.values() for layer in lossy) else every_result


def removable_by(layers: Sequence[Layer], trace: Trace) -> Mask:
    removable: Mask = np.zeros(len(trace.blocks), bool)
    for layer in layers:
        removable |= layer.may_remove(trace)
    return removable


def searched_by(removable: Removable) -> list[str] | None:
    """Equal for two results of `removable_under` only if they give the same blocks. None stands for every result."""
    return sorted(set(map(described, removable.args[0]))) if isinstance(removable, partial) else None
