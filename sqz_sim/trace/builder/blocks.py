"""An item's place in a thread's prompts, and the row that it becomes."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from sqz_sim.trace.builder.conversation import Item
from sqz_sim.trace.schema import BlockRow

Labels = Mapping[str, int]
"""Gives any name its digest."""


class Block(Struct, gc=False, eq=False):
    item: Item
    first: int
    tokens: int
    end: int = -1
    """Set as it leaves the prompt, or as the thread ends."""
    first_line: int = 0
    last_line: int = 0


def block_rows(blocks: Iterable[Block], public: Labels, private: Labels) -> Iterator[BlockRow]:
    for block in blocks:
        item = block.item
        row = BlockRow(thread=0, first=block.first, end=block.end, kind=item.kind, bytes=item.size, tokens=block.tokens)
        if use := item.use:
            row.tool, row.action, row.file = public[use.tool], use.action, private[use.path]
            row.body_bytes, row.digest, row.failed, row.carried = item.body_size, item.digest, item.failed, item.carried
            row.first_line, row.last_line = block.first_line, block.last_line
            row.command = public[use.command] if use.command else 0
        else:
            row.instructions = item.instructions
        yield row
