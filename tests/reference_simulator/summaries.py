"""The `compact` layer: a summary in place of all that the last request sent."""

from dataclasses import dataclass

from reference_simulator.prompts import Block
from sqz_sim.trace import Kind


@dataclass(eq=False)
class Summary:
    replaces: list[Block]
    """It stands where the last of these did, for as long as no rewind goes back beyond that."""
    tokens: int
    carries: list[Block]


class Summaries:
    def __init__(self, settings, seen):
        self.settings, self.seen, self.made = settings, seen, []

    @property
    def current(self):
        return self.made[-1] if self.made else Summary([], 0, [])

    def follow(self, request):
        standing = [each for each in self.made if each.replaces[-1] in request.history]
        self.seen["summary rewound"] += len(standing) < len(self.made) and not request.compacted
        self.made = standing

    def make(self, request, tokens_of, fetched_tokens):
        """Returns whether that made the prompt smaller, and so was done."""
        settings, last = self.settings, self.current
        old = [block for block in request.history if block.first < request.number]
        since = [block for block in old if block not in last.replaces]
        tokens = settings.summary_tokens + settings.carried_tokens + settings.reread_tokens
        if not since or sum(map(tokens_of, since)) + last.tokens + fetched_tokens <= tokens:
            return False
        carries = []
        for block in reversed(since):
            fits = sum(each.tokens for each in (*carries, block)) <= settings.carried_tokens
            carries += [block] * (block.kind is Kind.TOOL_RESULT and fits)
        self.made.append(Summary(old, tokens, carries))
        self.seen["summary of a summary" if last.replaces else "summary"] += 1
        return True
