"""A step's token counts. Cache writes have no field of their own, so converters put them in `extra`."""

import re
from typing import Any

from msgspec import Struct

from sqz_sim.readers.counts import reasoning_is_on_top, usage_within
from sqz_sim.readers.openai_usage import AnyUsage
from sqz_sim.readers.source import Tokens, TokenSum
from sqz_sim.trace.builder.conversation import Usage

# Harbor passes on these agents' own counts, whose output lacks the reasoning and whose prompt lacks the writes.
_REASONING_OUTSIDE = ("opencode", "opencode-v2", "mimo")
_WRITES_OUTSIDE = (*_REASONING_OUTSIDE, "openclaw", "rovodev-cli")
_WRITES = re.compile(r"(?:total_)?cache_(?:write|creation)(?:_input)?_tokens")


class Extra(AnyUsage):
    cache_write_tokens: Tokens | None = 0
    cache_write_input_tokens: Tokens | None = 0
    input_cache_creation: Tokens | None = 0
    reasoning_tokens: Tokens | None = 0

    def writes(self) -> tuple[int, int]:
        """All of them, and those to the long window."""
        if self.prompt_tokens_details:
            return self.prompt_tokens_details.writes()
        counts = self.counts()
        stated = self.cache_write_tokens or self.cache_write_input_tokens or self.input_cache_creation
        return stated or counts.write_short + counts.write_long, counts.write_long


class Metrics(Struct, gc=False):
    prompt_tokens: Tokens | None = 0
    cached_tokens: Tokens | None = 0
    completion_tokens: Tokens | None = 0
    extra: Extra | None = None

    def usage(self, agent: str, version: str) -> Usage:
        extra, prompt, output = self.extra or Extra(), self.prompt_tokens or 0, self.completion_tokens or 0
        written, long = extra.writes()
        if agent in _WRITES_OUTSIDE:
            prompt += written
        reasoning = extra.reasoning_tokens or 0
        if agent in _REASONING_OUTSIDE and reasoning_is_on_top(version * (agent == "opencode"), output, reasoning):
            output += reasoning
        return usage_within(prompt, self.cached_tokens or extra.counts().read, output, written, long)


class FinalMetrics(Struct, gc=False):
    total_prompt_tokens: TokenSum | None = 0
    total_cached_tokens: TokenSum | None = 0
    total_completion_tokens: TokenSum | None = 0
    extra: dict[str, Any] | None = None

    def usage(self) -> Usage:
        counts = (count for name, count in (self.extra or {}).items() if _WRITES.fullmatch(name))
        prompt = self.total_prompt_tokens or 0
        written = next((count for count in counts if isinstance(count, int) and 0 < count <= prompt), 0)
        return usage_within(prompt, self.total_cached_tokens, self.total_completion_tokens, written)
