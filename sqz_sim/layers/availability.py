"""Where a layer cannot be replayed, and why. That is shown as unavailable, never as a saving of zero."""

import numpy as np

from sqz_sim.layers.base import Layer, Models
from sqz_sim.trace import Mask, Shows, Trace

_NO_MESSAGES = "the logs hold no messages"
_BOUND_HISTORY = "the model's history may not be rewritten"


def without_messages(trace: Trace) -> Mask:
    """The threads in which no layer has anything to work on."""
    return np.asarray(trace.threads["shows"] != Shows.MESSAGES)


def lacking(layer: Layer, trace: Trace) -> dict[str, Mask]:
    """By reason, the requests whose log lacks what the layer needs."""
    by_thread = {_NO_MESSAGES: without_messages(trace), **layer.lacks(trace)}
    return {reason: threads[trace.requests["thread"]] for reason, threads in by_thread.items()}


def unavailable(layer: Layer, lacks: dict[str, Mask], models: Models, billed: Mask) -> tuple[int, list[str]]:
    """How many billed requests the layer cannot work at, and the first reason for each of them."""
    barred = layer.unavailable(models)
    left, reasons = billed, []
    for reason, requests in (lacks if barred is None else lacks | {_BOUND_HISTORY: barred}).items():
        reasons += [reason] * bool((left & requests).any())
        left = left & ~requests
    return int(billed.sum() - left.sum()), reasons
