"""Shares a prompt's recorded growth among its new blocks."""

import re
from collections.abc import Sequence
from functools import cache

from sqz_sim.core.rules import Tokenizer, ratios_for, rules_for
from sqz_sim.trace import Action, Kind
from sqz_sim.trace.builder.conversation import Item, Step

# Growth past this multiple of what the bytes suggest is put down to text that the log does not show.
PLAUSIBLE_GROWTH = 1.35
_NO_LIMIT = 2**31
# A local server names a model by its file, and Bedrock by an ARN that holds the account's number.
_PRIVATE_PART = re.compile(r"^(?=[/\\~.]|[A-Za-z]:[/\\]|arn:).*[/\\](?=.)")
_READ, _THINKING, _IMAGE, _DOCUMENT = Action.READ, Kind.THINKING, Kind.IMAGE, Kind.DOCUMENT
_OPAQUE = (_IMAGE, _THINKING, _DOCUMENT)


class Sizer:
    """Estimates tokens for one model."""

    def __init__(self, model: str) -> None:
        self.model = _PRIVATE_PART.sub("", model)
        rules = rules_for(self.model)
        ratios = ratios_for(rules.tokenizer)
        self.tokenizer: Tokenizer = rules.tokenizer
        self.keeps_thinking = rules.keeps_thinking
        self.bytes_a_token = ratios.overall
        self._image_tokens = rules.image_tokens
        self._framing = ratios.framing_tokens
        self._read = 1 / ratios.read
        special = {Kind.TOOL_CALL: ratios.call, Kind.TOOL_RESULT: ratios.output}
        special[Kind.TOOL_DEFINITIONS] = ratios.definition
        self._a_byte = {kind: 1 / special.get(kind, ratios.prose) for kind in Kind}
        self._a_shown_byte = self._a_byte | dict.fromkeys(_OPAQUE, 0.0)

    def text_tokens(self, kind: Kind, size: int) -> int:
        return round(size * self._a_byte[kind])

    def estimates(self, items: Sequence[Item]) -> list[float]:
        """Tokens from bytes; 0 for thinking, images and documents, whose bytes say nothing."""
        found = []
        for item in items:
            if item.use is None:
                found.append(item.size * self._a_shown_byte[item.kind])
            elif item.use.action is _READ and item.view:
                found.append(item.size * self._read + self._framing)
            else:
                found.append(item.size * self._a_byte[item.kind] + self._framing)
        return found

    def without_usage(self, items: Sequence[Item], estimates: list[float]) -> int:
        """The growth to assume where nothing was recorded."""
        tokens = round(sum(estimates))
        for item in items:
            if item.kind in _OPAQUE:
                tokens += self.text_tokens(_THINKING, item.size) if item.kind is _THINKING else self._image_tokens
        return tokens

    def reply_tokens(self, step: Step) -> int:
        return self.without_usage(step.reply, self.estimates(step.reply))

    def share(self, growth: int, items: Sequence[Item], estimates: list[float], parent: Step | None) -> list[int]:
        """Tokens for each item. They add up to at most `growth`; the rest is unseen."""
        visible = sum(estimates)
        if not all(estimates):
            if 0 < (counted := sum([item.tokens for item in items])) <= growth:
                rest = [place for place, item in enumerate(items) if not item.tokens]
                others = [items[at] for at in rest], [estimates[at] for at in rest]
                shares = self.share(growth - counted, *others, parent)
                return [item.tokens or shares.pop() for item in reversed(items)][::-1]
            if growth > visible:
                estimates = self._with_opaque(growth - visible, items, estimates, parent)
                visible = sum(estimates)
        if not visible:
            return [0] * len(items)
        scale = growth / visible if growth <= visible * PLAUSIBLE_GROWTH else 1.0
        tokens, exact, given = [], 0.0, 0
        for estimate in estimates:
            exact += estimate * scale
            so_far = round(exact)
            tokens.append(so_far - given)
            given = so_far
        return tokens

    def _with_opaque(
        self, spare: float, items: Sequence[Item], estimates: list[float], parent: Step | None
    ) -> list[float]:
        """Give what the visible text leaves over to thinking, images and documents, each up to its own limit."""
        thinking_limit: float = _NO_LIMIT
        if parent and parent.usage and not parent.output_is_floor:
            thinking_limit = max(0.0, parent.usage.output - sum(self.estimates(parent.reply)))
        estimates, kinds = estimates.copy(), [item.kind for item in items]
        for kind, limit in ((_IMAGE, self._image_tokens), (_THINKING, thinking_limit), (_DOCUMENT, _NO_LIMIT)):
            if kind in kinds:
                count, place = kinds.count(kind), -1
                taken = min(spare, limit * count if kind is _IMAGE else limit)
                spare -= taken
                for _ in range(count):
                    place = kinds.index(kind, place + 1)
                    estimates[place] = taken / count
        return estimates


sizer_for = cache(Sizer)
