"""The `usage` object of OpenAI's Chat and Responses APIs, whose input count includes cache reads and writes."""

from msgspec import Struct

from sqz_sim.readers.anthropic_usage import AnthropicUsage
from sqz_sim.readers.source import Tokens
from sqz_sim.trace.builder.conversation import Usage


class _Windows(Struct, gc=False):
    ttl_12h_tokens: Tokens | None = 0
    ephemeral_1h_input_tokens: Tokens | None = 0


class _Details(Struct, gc=False):
    cached_tokens: Tokens | None = 0
    cache_write_tokens: Tokens | None = 0
    cache_write_tokens_details: _Windows | None = None
    cache_creation_token_details: _Windows | None = None


class AnyUsage(AnthropicUsage):
    """OpenAI's, Anthropic's, or the mix of the two that a gateway such as LiteLLM returns."""

    prompt_tokens: Tokens | None = None
    completion_tokens: Tokens | None = None
    prompt_tokens_details: _Details | None = None
    input_tokens_details: _Details | None = None
    prompt_cache_hit_tokens: Tokens | None = 0

    def counts(self) -> Usage:
        anthropic = super().counts()
        if self.prompt_tokens is None and self.input_tokens_details is None:
            return anthropic
        details = self.prompt_tokens_details or self.input_tokens_details or _Details()
        windows = details.cache_write_tokens_details or details.cache_creation_token_details or _Windows()
        return disjoint_usage(
            self.prompt_tokens or anthropic.input,
            details.cached_tokens or self.prompt_cache_hit_tokens or anthropic.read,
            details.cache_write_tokens or anthropic.write_short + anthropic.write_long,
            windows.ttl_12h_tokens or windows.ephemeral_1h_input_tokens or anthropic.write_long,
            self.completion_tokens or anthropic.output,
        )


def disjoint_usage(prompt: int, read: int, written: int, written_long: int, output: int) -> Usage:
    """A gateway may leave reads or writes out of the prompt's count, which shows when they do not fit in it."""
    uncached = prompt - read if read <= prompt else prompt
    uncached -= written if written <= uncached else 0
    long = min(written, written_long)
    return Usage(uncached, read, written - long, long, output)


def tier_variant(service_tier: str | None) -> str:
    """A service tier in the form that `Step.variant` takes."""
    return f"service_tier={service_tier}" if service_tier in ("flex", "priority", "fast", "ultrafast") else ""
