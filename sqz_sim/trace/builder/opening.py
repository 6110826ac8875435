"""The front of a thread's prompts: tool definitions, system text, and whatever the log does not show."""

from collections import Counter
from itertools import takewhile
from operator import eq
from os.path import commonprefix

from sqz_sim.trace import Kind, PrefixChange
from sqz_sim.trace.builder.blocks import Block, Labels
from sqz_sim.trace.builder.conversation import Item, Opening, utf8_size
from sqz_sim.trace.builder.sizes import PLAUSIBLE_GROWTH, Sizer
from sqz_sim.trace.schema import ToolRow


class OpeningBlocks:
    def __init__(self, labels: Labels) -> None:
        self.blocks: list[Block] = []
        self.tools: list[ToolRow] = []
        self.tokens = 0
        self.shown = Opening()
        self._labels = labels
        self.live: list[Block] = []
        self._unseen_tokens = 0
        self._scale = 1.0

    def estimate(self, shown: Opening, sizer: Sizer) -> int:
        return sum(sizer.text_tokens(kind, size) for kind, size in _sizes(shown).items())

    def fit(self, request: int, shown: Opening, tokens: int, sizer: Sizer) -> None:
        """Make the opening exactly `tokens` long."""
        estimate = self.estimate(shown, sizer)
        all_shown = bool(shown.tools) and tokens <= estimate * PLAUSIBLE_GROWTH
        self._scale = tokens / estimate if estimate and (all_shown or tokens < estimate) else 1.0
        self._replace(request, shown, sizer, tokens)

    def change(self, request: int, shown: Opening, sizer: Sizer) -> tuple[PrefixChange, int, int]:
        """Move to another opening. Returns the kind of change, the leading tokens kept and the tokens that differ."""
        old, old_tokens = self.shown, self.tokens
        self._replace(request, shown, sizer)
        if old.tools != shown.tools:
            kept = sum(takewhile(bool, map(eq, old.tools, shown.tools)))
            kept_bytes = sum(tool.size for tool in old.tools[:kept])
            shared = int(sizer.text_tokens(Kind.TOOL_DEFINITIONS, kept_bytes) * self._scale)
            if Counter(old.tools) != Counter(shown.tools):
                return PrefixChange.TOOLS, min(old_tokens, shared), 0
        else:
            rest = utf8_size(old.system) - utf8_size(commonprefix([old.system, shown.system]))  # noqa: RUF071
            shared = old_tokens - int(sizer.text_tokens(Kind.SYSTEM, rest) * self._scale)
        before, after = Counter(old.system.split("\n")), Counter(shown.system.split("\n"))
        if before == after:
            return PrefixChange.REORDERED, max(0, min(old_tokens, shared)), 0
        moved = max(sum(utf8_size(line) + 1 for line in lines.elements()) for lines in (before - after, after - before))
        volatile = int(sizer.text_tokens(Kind.SYSTEM, moved) * self._scale)
        return PrefixChange.SYSTEM_TEXT, max(0, min(old_tokens, shared)), max(1, volatile)

    def _replace(self, request: int, shown: Opening, sizer: Sizer, total: int | None = None) -> None:
        """Without a `total`, what the log does not show keeps its size."""
        for block in self.live:
            block.end = request
        sizes = _sizes(shown)
        tokens = {kind: int(sizer.text_tokens(kind, size) * self._scale) for kind, size in sizes.items()}
        if total is not None:
            self._unseen_tokens = total - sum(tokens.values())
        tokens[Kind.UNSEEN_OPENING] = self._unseen_tokens
        self.tools += [
            ToolRow(0, len(self.blocks), self._labels[tool.name], tool.size, tool.menu_size) for tool in shown.tools
        ]
        self.live = [
            Block(Item(kind, sizes.get(kind, 0)), request, tokens[kind])
            for kind in sorted(tokens)
            if tokens[kind] or sizes.get(kind)
        ]
        self.blocks += self.live
        self.shown, self.tokens = shown, sum(tokens.values())


def _sizes(shown: Opening) -> dict[Kind, int]:
    return {Kind.TOOL_DEFINITIONS: sum(tool.size for tool in shown.tools), Kind.SYSTEM: utf8_size(shown.system)}
