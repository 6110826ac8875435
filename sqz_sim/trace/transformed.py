"""A trace as it would have been if text transforms had changed its results: their sizes, digests and links.

The other layers then work on that trace, so a receipt, a diff or a cap sees just what the transforms left.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs
from xxhash import xxh3_64_intdigest

from sqz_sim.trace import Action, Array, Kind, PackedRows, PrefixChange, Table, Trace
from sqz_sim.trace.builder.blocks import Block
from sqz_sim.trace.builder.conversation import Item
from sqz_sim.trace.builder.links import find_links
from sqz_sim.trace.builder.sizes import sizer_for
from sqz_sim.trace.needs.table import text_of

Outputs = Mapping[int, bytes]
"""The new body of each result that has changed."""

# The tokens of a shorter result are mostly its framing, and say little about more text like it.
_TELLING_BYTES = 200


def added_column(transform: str) -> str:
    """The column of `blocks` with the tokens that this transform adds to what it is given."""
    return f"added by {transform}"


def differences(trace: Trace, items: Sequence[Item], stages: Mapping[str, Outputs]) -> Trace:
    """What `Trace.under` lays over the recorded trace. `stages` has the outputs after each transform in turn."""
    blocks, columns = trace.blocks, {}
    tokens, growth = blocks["tokens"], np.zeros_like(blocks["bytes"])
    outputs: Outputs = {}
    for transform, outputs in stages.items():
        growth = np.zeros_like(growth)
        growth[list(outputs)] = [len(output) - len(text_of(items[block])) for block, output in outputs.items()]
        growth = np.maximum(growth, -blocks["body_bytes"])
        before, tokens = tokens, blocks["tokens"] + _tokens_of(growth, trace)
        columns[added_column(transform)] = tokens - before
    changed, digests = np.zeros_like(growth), blocks["digest"].copy()
    changed[list(outputs)] = True
    for block in np.flatnonzero(changed & (digests != 0) & (blocks["action"] != Action.DELEGATE)).tolist():
        digests[block] = xxh3_64_intdigest(outputs[block])
    sizes = {"bytes": blocks["bytes"] + growth, "body_bytes": blocks["body_bytes"] + growth, "tokens": tokens}
    return replace(
        Trace.empty(),
        threads=trace.threads.select("kind"),
        requests=trace.requests.select("thread"),
        blocks=blocks.select("thread", **sizes, digest=digests, changed=changed, **columns),
        links=_links(trace, items, outputs),
    )


def _tokens_of(growth: Array, trace: Trace) -> Array:
    """At each result's own bytes a token, rounded as a cut by any other layer is."""
    blocks = trace.blocks
    tokens = -(-growth * trace.text_tokens // np.maximum(blocks["bytes"], 1))
    for block in np.flatnonzero((growth > 0) & ((blocks["bytes"] < _TELLING_BYTES) | (trace.text_tokens == 0))):
        sizer = sizer_for(trace.name(trace.requests["model"][blocks["first"][block]]))
        tokens[block] = sizer.text_tokens(Kind.TOOL_RESULT, int(growth[block]))
    found: Array = tokens.astype(np.int32)
    return found


def _links(trace: Trace, items: Sequence[Item], outputs: Outputs) -> Table:
    """Found again in the threads where a read or a search has changed."""
    threads = np.unique(trace.blocks["thread"][[block for block in outputs if items[block].view]])
    rows = b"".join(_links_in(thread, trace, items, outputs) for thread in threads.tolist())
    found = Trace.of([PackedRows({"links": rows})]).links
    links = Table.concat([trace.links[~np.isin(trace.links["thread"], threads)], found])
    return links[np.argsort(links["thread"], kind="stable")]


def _links_in(thread: int, trace: Trace, items: Sequence[Item], outputs: Outputs) -> bytes:
    blocks, (start, end) = trace.blocks, trace.thread_starts[thread : thread + 2].tolist()
    low, high = blocks["thread"].searchsorted([thread, thread + 1]).tolist()
    seen = [
        structs.replace(item, view=outputs[block]) if item.view and block in outputs else item
        for block, item in enumerate(items[low:high], low)
    ]
    placed = map(Block, seen, *(blocks[name][low:high].tolist() for name in ("first", "tokens", "end")))
    compactions = start + np.flatnonzero(trace.requests["history_change"][start:end] == PrefixChange.COMPACTION)
    return find_links(enumerate(placed, low), compactions.tolist(), end, thread)
