"""How much of each block lies in front of given points in the prompts, without building any prompt.

Blocks that follow one another and leave the prompt together form a run, inside which nothing moves. A point is found
by halving its thread's runs, for all points at once, so time grows as n log n however often history changes.
"""

import numpy as np

from sqz_sim.engine.billing import run_starts
from sqz_sim.trace import Ints, Kind, Table


def weight_in_front(blocks: Table, threads: Ints, requests: Ints, offsets: Ints, weights: Ints) -> Ints:
    """For each row of `weights` and each block: the sum over points of the weight times the block's tokens before it.

    A point is a thread, one of its requests, and an offset from 1 to the size of that prompt. Every block must be
    carried by some request. One that a layer `resized` is a run of its own.
    """
    tokens = blocks["tokens"].astype(np.int64)
    before = np.append(0, tokens.cumsum())
    apart = np.where(blocks["resized"], np.arange(len(blocks)), -1)
    starts = run_starts(blocks["thread"], blocks["end"], blocks["kind"] > Kind.SYSTEM, apart)
    sizes = np.diff(before[starts], append=before[-1])
    # Only a prompt's last run can still be growing, and no point lies beyond it, so each counts at its final size.
    runs = blocks.select("thread", "first", "end")[starts].select("thread", "first", "end", tokens=sizes)
    run, inside, passed = _descend(runs, threads, requests, offsets, weights)

    positions = before[starts[run]] + inside
    block = before.searchsorted(positions) - 1
    steps = _binned(starts[run], weights, len(tokens)) - _binned(block, weights, len(tokens))
    whole = passed.repeat(np.diff(starts, append=len(tokens)), axis=1) + steps.cumsum(axis=1)
    found: Ints = whole * tokens + _binned(block, weights * (positions - before[block]), len(tokens))
    return found


def _descend(runs: Table, threads: Ints, requests: Ints, offsets: Ints, weights: Ints) -> tuple[Ints, Ints, Ints]:
    """Each point's run and its offset in that, and for each run the weight of the points beyond it."""
    first_run = runs["thread"].searchsorted(threads)
    choices = runs["thread"].searchsorted(threads, "right") - first_run
    rank = np.arange(len(runs)) - runs["thread"].searchsorted(runs["thread"])
    found, left = np.zeros_like(offsets), offsets.copy()
    passed = np.zeros((len(weights), len(runs)), np.int64)
    for level in reversed(range(int(rank.max()).bit_length())):
        # A key is a range of ranks and then a request, which also tells threads apart.
        lower = np.flatnonzero((rank >> level) % 2 == 0)
        keys = ((rank[lower] >> level << 32) + np.stack([runs["first"][lower], runs["end"][lower]])).ravel()
        order = np.argsort(keys)
        alive = np.append(0, np.append(runs["tokens"][lower], -runs["tokens"][lower])[order].cumsum())
        points = np.flatnonzero(choices > 1 << level)
        slots = keys[order].searchsorted((found[points] >> level << 32) + requests[points], "right")
        beyond = left[points] > alive[slots]
        points, slots = points[beyond], slots[beyond]
        found[points] += 1 << level
        left[points] -= alive[slots]
        arrival, departure = np.argsort(order).reshape(2, -1)
        so_far = _binned(slots, weights[:, points], len(keys) + 1).cumsum(axis=1)
        passed[:, lower] += so_far[:, departure] - so_far[:, arrival]
    return first_run + found, left, passed


def _binned(bins: Ints, weights: Ints, count: int) -> Ints:
    sums = np.zeros((len(weights), count), np.int64)
    for row, own in zip(sums, weights, strict=True):
        np.add.at(row, bins, own)
    return sums
