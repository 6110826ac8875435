"""Every parameter of a replay, as the one TOML file that users write. Defaults are Squeezy's."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from sqz_sim.core.parameters import Keys

MODES = ("off", "short", "long", "auto", "as-recorded", "optimal")
DEFAULT_MODES = MODES[:-1]
WHOLE_MODES = ("off", "as-recorded")
"""These describe all of the work, so they take a subagent mode or keep-alive only as the configured mode."""

Count = Annotated[int, Meta(ge=0, le=1_000_000_000)]
Size = Annotated[int, Meta(ge=0, le=1_000_000)]
PromptTokens = Annotated[int, Meta(ge=1, le=100_000_000)]
Share = Annotated[float, Meta(ge=0, le=1)]


class SettingsSection(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class AutoSettings(SettingsSection, frozen=True, kw_only=True):
    use_earlier_threads: bool = True
    margin: Annotated[float, Meta(ge=0, le=1000)] = 1.0
    """How many times over the pauses seen must have repaid the long window's premium."""
    start_margin: Annotated[float, Meta(ge=0, le=1000)] = 1.5
    """The same, for a thread to start long on the strength of earlier ones."""
    return_margin: Annotated[float, Meta(ge=0, le=1000)] = 0.3
    """Below this, a thread goes back to short."""
    pauses: Annotated[int, Meta(ge=1, le=1_000_000)] = 2
    """This many pauses in one thread go long unless they have repaid less than `return_margin`."""
    unread_expiries: Annotated[int, Meta(ge=1, le=1_000_000)] = 2


class CacheSettings(SettingsSection, frozen=True, kw_only=True):
    mode: str = "auto"
    """One of `MODES`, or the name of `policy`."""
    subagent_mode: str | None = None
    short_to_long: Literal["rewrite", "extend"] = "rewrite"
    keep_alive_minutes: Annotated[float, Meta(ge=0, le=1440)] = 0.0
    auto: AutoSettings = field(default_factory=AutoSettings)
    policy: Any = None
    """The `Code` of the user's own."""
    parameters: dict[str, Any] = field(default_factory=Keys)
    """The policy's. In a file they are the section's other keys."""


class GateSettings(SettingsSection, frozen=True, kw_only=True):
    enabled: bool = True
    horizon: Annotated[float, Meta(ge=0, le=1000)] = 1.0
    """Requests still to come, as a multiple of those that this context has had."""
    rewrite_bound_thinking: bool = False


class ExtraRequestSettings(SettingsSection, frozen=True, kw_only=True):
    output_tokens: Size = 100


class PriceSettings(SettingsSection, frozen=True, kw_only=True):
    tables: tuple[str, ...] | None = None


class ModelSettings(SettingsSection, frozen=True, kw_only=True):
    """The model that takes over each part of the work. The empty id leaves it on the logs' own."""

    main: str = ""
    subagents: str = ""
    summaries: str = ""


class Settings(SettingsSection, frozen=True, kw_only=True, cache_hash=True):
    cache: CacheSettings = field(default_factory=CacheSettings)
    layers: dict[str, dict[str, Any]] = field(default_factory=Keys)
    """Each layer's section, by its name. The layers declare their own keys."""
    gate: GateSettings = field(default_factory=GateSettings)
    extra_request: ExtraRequestSettings = field(default_factory=ExtraRequestSettings)
    prices: PriceSettings = field(default_factory=PriceSettings)
    models: ModelSettings = field(default_factory=ModelSettings)
    agents: dict[str, dict[Literal["cache", "layers", "models"], dict[str, Any]]] = field(default_factory=Keys)
    """By an agent's name, the keys that differ on its threads."""
