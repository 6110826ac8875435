"""What the model needs of earlier results, and the text that it fetches again, which goes at the end of the prompt."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from reference_simulator.prompts import Block
from sqz_sim.trace import Kind
from sqz_sim.trace.needs.find import MAX_COPIES


def needs(request, requests):
    """Each text that the reply to this request quotes from results alone, with those results, the newest first."""
    is_rewound = any(later.cut and not later.compacted for later in requests[request.number + 1 :][:1])
    start = max(each.number for each in requests[: request.number + 1] if each.compacted)
    earlier = [block for each in requests[start : request.number + 1] for block in each.new]
    for call in (block for block in request.reply if block.kind is Kind.TOOL_CALL and not is_rewound):
        words = " ".join(map(str, call.arguments.values())).split()
        files = [PurePosixPath(word).name for word in words if word.endswith(".py")]
        for quote in (*call.arguments.get("old_string", "").splitlines(), *files):
            holders = [block for block in earlier if quote in block.text]
            is_commonplace = quote in files and len(holders) > MAX_COPIES
            if not is_commonplace and all(block.kind is Kind.TOOL_RESULT for block in holders):
                yield quote, [block for block in holders[::-1][:MAX_COPIES] if block in request.history]


@dataclass(eq=False)
class Fetch:
    block: Block
    request: int
    behind: Block
    tokens: int
    whole: bool
    since: object
    """The summary that had replaced the block, if one had."""
    summarised: object = None


class Fetches:
    def __init__(self, summaries):
        self.summaries, self._all, self.request = summaries, [], None
        self.prepaid_tokens = self.prepaid_requests = 0
        self._asked = False

    @property
    def live(self):
        history, made = self.request.history, self.summaries.made
        standing = (each for each in self._all if each.since in (None, *made) and each.summarised not in made)
        return [each for each in standing if each.block in history and each.behind in history]

    def is_whole(self, block):
        return any(each.block is block and each.whole for each in self.live)

    def add(self, block, tokens, whole=True, asks=True):
        tokens = min(tokens, block.tokens - sum(each.tokens for each in self.live if each.block is block))
        prepaid = min(tokens, self.prepaid_tokens)
        self.prepaid_tokens -= prepaid
        since = self.summaries.current if block in self.summaries.current.replaces else None
        self._all.append(Fetch(block, self.request.number, self.request.history[-1], tokens - prepaid, whole, since))
        self._asked |= asks

    def drop(self, blocks):
        """Returns whether that changes what was already sent."""
        sent = any(each.block in blocks and each.tokens and each.request < self.request.number for each in self.live)
        self._all = [each for each in self._all if each.block not in blocks]
        return sent

    def extra_requests(self):
        """One request fetches all that this step needs."""
        asked, self._asked = self._asked, False
        prepaid = asked and self.prepaid_requests > 0
        self.prepaid_requests -= prepaid
        return int(asked and not prepaid)
