"""What each provider's cache and tokenizer do, looked up by model id from `data/providers.toml`."""

from datetime import date
from functools import cache, lru_cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from sqz_sim.core.datafiles import DATA, read_toml, validated
from sqz_sim.core.model_ids import matches, serving_of

UNKNOWN = "unknown"
UNLIMITED = 100_000_000
Tokenizer = Literal["claude", "claude-4.7", "o200k", "deepseek", "gemini"]
_Count = Annotated[int, Meta(ge=0, le=100_000_000)]
_Positive = Annotated[int, Meta(ge=1, le=100_000_000)]


class Rules(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """One model's cache mechanics. The defaults describe a cache with breakpoints, as Anthropic's is."""

    provider: str = UNKNOWN
    breakpoints: bool = True
    """Entries are written, and billed as writes, at marked points. Otherwise any prefix is cached for free."""
    short_s: _Count = 300
    long_s: _Count = 3600
    minimum_tokens: _Count = 1024
    granularity_tokens: _Positive = 1
    lookback_positions: _Positive = 20
    lookback_requests: _Positive = UNLIMITED
    """The entries of only this many earlier requests are looked at."""
    default_window: Literal["short", "long"] = "short"
    """The window of a recording that does not name one."""
    upgrade_confirmed: bool = False
    """The provider says that going from short to long rewrites the prefix."""
    unread_tail_tokens: _Count = 0
    """A request that adds fewer tokens than this pays in full for as many of the old ones."""
    can_turn_off: bool = True
    inline_tools: bool = False
    """A tool definition can be loaded at the end of the prompt, which keeps the cache."""
    keeps_thinking: bool = True
    """Thinking stays in the prompt after the next user turn."""
    binds_thinking: bool = False
    """Rewriting earlier history voids later thinking blocks."""
    tokenizer: Tokenizer = "o200k"
    image_tokens: _Count = 1568

    def __post_init__(self) -> None:
        if self.long_s < self.short_s:
            raise ValueError("`long_s` must not be less than `short_s`")


class RuleEntry(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    checked: date
    set: dict[str, Any]
    match: str = ""
    hosts: list[str] | None = None


class TokenRatios(Struct, frozen=True, forbid_unknown_fields=True):
    """Bytes a token by kind of content, and the tokens that frame one block."""

    prose: float
    call: float
    read: float
    output: float
    definition: float
    framing_tokens: int
    overall: float
    """Bytes a token over a whole prompt, which scales sizes from one tokenizer to another."""
    source: str


class _Providers(Struct, forbid_unknown_fields=True):
    unknown: RuleEntry
    rules: list[RuleEntry]
    tokenizers: dict[Tokenizer, TokenRatios]


@cache
def _providers() -> _Providers:
    return read_toml(DATA / "providers.toml", _Providers)


def rule_entries(model: str, variant: str = "") -> list[RuleEntry]:
    """The entries that apply to a model at its host, general ones first."""
    host = serving_of(model, variant).host
    entries = [entry for entry in _providers().rules if entry.hosts is None or host in entry.hosts]
    return [entry for entry in entries if matches(entry.match, model)] or [_providers().unknown]


@lru_cache(maxsize=1024)
def rules_for(model: str, variant: str = "") -> Rules:
    merged = {key: value for entry in rule_entries(model, variant) for key, value in entry.set.items()}
    return validated(merged, Rules, "providers.toml")


def rules_with(base: Rules, changes: dict[str, Any], where: str) -> Rules:
    return validated(msgspec.structs.asdict(base) | changes, Rules, where)


def ratios_for(tokenizer: Tokenizer) -> TokenRatios:
    return _providers().tokenizers[tokenizer]
