"""What each provider's cache and tokenizer do, looked up by model id from `data/providers.toml`."""

import re
from datetime import date
from functools import cache, lru_cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from sqz_sim.core.datafiles import DATA, read_toml, validated

Tokenizer = Literal["claude", "claude-4.7", "o200k", "deepseek", "gemini"]
_Count = Annotated[int, Meta(ge=0, le=100_000_000)]
_Positive = Annotated[int, Meta(ge=1, le=100_000_000)]


class Rules(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """One model's cache mechanics. The defaults describe a cache with breakpoints, as Anthropic's is."""

    provider: str = "unknown"
    breakpoints: bool = True
    """Entries are written, and billed as writes, at marked points. Otherwise any prefix is cached for free."""
    short_s: _Count = 300
    long_s: _Count = 3600
    minimum_tokens: _Count = 1024
    granularity_tokens: _Positive = 1
    lookback_positions: _Positive = 20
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
    match: str
    source: str
    checked: date
    set: dict[str, Any]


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
    rules: list[RuleEntry]
    tokenizers: dict[Tokenizer, TokenRatios]


@cache
def _providers() -> _Providers:
    return read_toml(DATA / "providers.toml", _Providers)


def plain_model_id(model: str) -> str:
    """The maker's own id, without a gateway's route, a cloud's prefix or a context suffix."""
    name = model.strip().lower().rpartition("/")[2]
    name = re.sub(r"\[\w+\]$|-v\d+(:\d+)?$(?<!deepseek-v\d)", "", name)
    return re.sub(r"^(?:[a-z-]+\.)?(?:anthropic|openai)\.", "", name)


def rule_entries(model: str) -> list[RuleEntry]:
    """The entries that apply to a model, general ones first."""
    name = plain_model_id(model).replace(".", "-")
    return [entry for entry in _providers().rules if re.search(entry.match, name)]


@lru_cache(maxsize=1024)
def rules_for(model: str) -> Rules:
    merged = {key: value for entry in rule_entries(model) for key, value in entry.set.items()}
    return validated(merged, Rules, "providers.toml")


def rules_with(base: Rules, changes: dict[str, Any], where: str) -> Rules:
    return validated(msgspec.structs.asdict(base) | changes, Rules, where)


def ratios_for(tokenizer: Tokenizer) -> TokenRatios:
    return _providers().tokenizers[tokenizer]
