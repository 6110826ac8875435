"""The `usage` object of OpenAI's Chat and Responses APIs, whose input count includes cache reads and writes."""

from msgspec import Struct

from sqz_sim.readers.anthropic_usage import AnthropicUsage
from sqz_sim.readers.counts import up_to_total, usage_within
from sqz_sim.readers.source import Tokens
from sqz_sim.trace.builder.conversation import Usage


class _Windows(Struct, gc=False):
    ttl_30m_tokens: Tokens | None = 0
    ttl_12h_tokens: Tokens | None = 0
    ephemeral_5m_input_tokens: Tokens | None = 0
    ephemeral_1h_input_tokens: Tokens | None = 0


class _Details(Struct, gc=False):
    cached_tokens: Tokens | None = 0
    cache_write_tokens: Tokens | None = 0
    cache_creation_tokens: Tokens | None = 0
    cache_creation_input_tokens: Tokens | None = 0
    cache_write_tokens_details: _Windows | None = None
    cache_creation_token_details: _Windows | None = None
    web_search_requests: Tokens | None = 0

    def writes(self) -> tuple[int, int]:
        """All of them, and those to the long window. Some hosts give only the count for each window."""
        windows = self.cache_write_tokens_details or self.cache_creation_token_details or _Windows()
        short = windows.ttl_30m_tokens or windows.ephemeral_5m_input_tokens or 0
        long = windows.ttl_12h_tokens or windows.ephemeral_1h_input_tokens or 0
        stated = self.cache_write_tokens or self.cache_creation_tokens or self.cache_creation_input_tokens
        return stated or short + long, long


class AnyUsage(AnthropicUsage):
    """OpenAI's, Anthropic's, or the mix of the two that a gateway such as LiteLLM returns."""

    prompt_tokens: Tokens | None = None
    completion_tokens: Tokens | None = None
    total_tokens: Tokens | None = 0
    prompt_tokens_details: _Details | None = None
    input_tokens_details: _Details | None = None
    prompt_cache_hit_tokens: Tokens | None = 0
    cached_tokens: Tokens | None = 0
    cached_input_tokens: Tokens | None = 0

    def counts(self) -> Usage:
        anthropic, total = super().counts(), self.total_tokens or 0
        if self.prompt_tokens is None and self.input_tokens_details is None and not self.cached_input_tokens:
            return up_to_total(anthropic, total)
        details = self.prompt_tokens_details or self.input_tokens_details or _Details()
        prompt, output = self.prompt_tokens or anthropic.input, self.completion_tokens or anthropic.output
        read = details.cached_tokens or self.prompt_cache_hit_tokens or self.cached_tokens or self.cached_input_tokens
        read = read or anthropic.read
        written, long = details.writes()
        written, long = max(written, anthropic.write_short + anthropic.write_long), long or anthropic.write_long
        if total - prompt - output in (read, written, read + written):
            # The total shows that the prompt's count leaves these out.
            prompt = total - output
        return up_to_total(usage_within(prompt, read, output, written, long), total)

    def searches(self) -> int:
        return super().searches() or (self.prompt_tokens_details or _Details()).web_search_requests or 0
