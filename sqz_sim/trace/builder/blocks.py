"""An item's place in a thread's prompts, and the row that it becomes."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from sqz_sim.trace.builder.conversation import Item
from sqz_sim.trace.schema import packer

Labels = Mapping[str, int]
"""Gives any name its digest."""

_pack = packer("blocks")


class Block(Struct, gc=False, eq=False):
    item: Item
    first: int
    tokens: int
    end: int = -1
    """Set as it leaves the prompt, or as the thread ends."""
    first_line: int = 0
    last_line: int = 0


def pack_blocks(blocks: Iterable[Block], public: Labels, private: Labels) -> bytes:
    """In the order of `BlockRow`. Blocks are too many to make one of those for each."""
    rows = []
    for block in blocks:
        item = block.item
        if (use := item.use) is None:
            row = _pack(
                0, block.first, block.end, item.kind, item.size, block.tokens,
                0, 0, 0, 0, 0, 0, 0, False, False, False, 0, item.instructions,
            )  # fmt: skip
        else:
            row = _pack(
                0, block.first, block.end, item.kind, item.size, block.tokens,
                public[use.tool], use.action, item.body_size, item.digest, private[use.path],
                block.first_line, block.last_line, item.failed, item.carried, False,
                public[use.command] if use.command else 0, False,
            )  # fmt: skip
        rows.append(row)
    return b"".join(rows)
