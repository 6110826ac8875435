"""Every parameter of a replay, as the one TOML file that users write. Defaults are Squeezy's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct, field, to_builtins
from msgspec.structs import replace

from sqz_sim.core.datafiles import PathLike, as_path, read_toml, validated
from sqz_sim.core.errors import InputError

Mode = Literal["off", "short", "long", "auto", "as-recorded", "optimal"]
MODES: tuple[str, ...] = get_args(Mode)
DEFAULT_MODES = MODES[:-1]

Count = Annotated[int, Meta(ge=0, le=1_000_000_000)]
Share = Annotated[float, Meta(ge=0, le=1)]


class Section(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class AutoSettings(Section, frozen=True, kw_only=True):
    use_earlier_threads: bool = True
    margin: Annotated[float, Meta(ge=0, le=1000)] = 1.0
    """How many times over the pauses seen must have repaid the long window's premium."""
    start_margin: Annotated[float, Meta(ge=0, le=1000)] = 1.5
    """The same, for a thread to start long on the strength of earlier ones."""
    return_margin: Annotated[float, Meta(ge=0, le=1000)] = 0.3
    """Below this, a thread goes back to short."""
    pauses: Annotated[int, Meta(ge=1, le=1_000_000)] = 2
    """This many pauses in one thread go long unless the tally is below `return_margin`."""
    unread_expiries: Annotated[int, Meta(ge=1, le=1_000_000)] = 2


class CacheSettings(Section, frozen=True, kw_only=True):
    mode: Mode = "auto"
    subagent_mode: Mode | None = None
    short_to_long: Literal["rewrite", "extend"] = "rewrite"
    keep_alive_minutes: Annotated[float, Meta(ge=0, le=1440)] = 0.0
    auto: AutoSettings = field(default_factory=AutoSettings)


class StablePrefixSettings(Section, frozen=True, kw_only=True):
    enabled: bool = False
    moved_tokens: Count = 200
    """Assumed where a log names a change of system text without showing it."""


class DeferredToolsSettings(Section, frozen=True, kw_only=True):
    enabled: bool = True
    load: Literal["inline", "tool-list"] = "inline"
    core: tuple[str, ...] = ()
    """Tools that stay loaded, besides those that read, search, edit, write or run a shell."""
    loader_bytes: Count = 474
    """The definition of the tool that loads the others, and the menu's heading."""
    tools_file: str | None = None


class ReceiptsSettings(Section, frozen=True, kw_only=True):
    enabled: bool = True
    receipt_bytes: Count = 200


class DiffReadsSettings(Section, frozen=True, kw_only=True):
    enabled: bool = True
    header_bytes: Count = 200
    range_bytes: Count = 40


class StepCapSettings(Section, frozen=True, kw_only=True):
    enabled: bool = True
    cap_bytes: Count = 50_000
    stub_bytes: Count = 272
    returned_share: Share = 0.5


class StaleSpansSettings(Section, frozen=True, kw_only=True):
    enabled: bool = True
    keep_recent: Count = 5
    note_bytes: Count = 110
    tail_bytes: Annotated[int, Meta(ge=0, le=1_000_000)] = 0


class TrimSettings(Section, frozen=True, kw_only=True):
    enabled: bool = False
    keep_recent: Count = 5
    note_bytes: Count = 104
    window_share: Share = 0.4
    window_tokens: Annotated[int, Meta(ge=1, le=100_000_000)] | None = None


class CompactSettings(Section, frozen=True, kw_only=True):
    """All but the threshold are means over real compactions, rounded up: see docs/advice.md."""

    enabled: bool = False
    at_tokens: Annotated[int, Meta(ge=1, le=100_000_000)] = 100_000
    summary_tokens: Annotated[int, Meta(ge=0, le=1_000_000)] = 4600
    carried_tokens: Annotated[int, Meta(ge=0, le=1_000_000)] = 12_100
    """What the agent puts back beside the summary, such as recent files and messages."""
    reread_tokens: Annotated[int, Meta(ge=0, le=1_000_000)] = 5300
    reread_requests: Annotated[int, Meta(ge=0, le=100)] = 2


class LayerSettings(Section, frozen=True, kw_only=True, rename="kebab"):
    stable_prefix: StablePrefixSettings = field(default_factory=StablePrefixSettings)
    deferred_tools: DeferredToolsSettings = field(default_factory=DeferredToolsSettings)
    receipts: ReceiptsSettings = field(default_factory=ReceiptsSettings)
    diff_reads: DiffReadsSettings = field(default_factory=DiffReadsSettings)
    step_cap: StepCapSettings = field(default_factory=StepCapSettings)
    stale_spans: StaleSpansSettings = field(default_factory=StaleSpansSettings)
    trim: TrimSettings = field(default_factory=TrimSettings)
    compact: CompactSettings = field(default_factory=CompactSettings)


class GateSettings(Section, frozen=True, kw_only=True):
    enabled: bool = True
    horizon: Annotated[float, Meta(ge=0, le=1000)] = 1.0
    """Requests still to come, as a multiple of those that this context has had."""
    rewrite_bound_thinking: bool = False


class ExtraRequestSettings(Section, frozen=True, kw_only=True):
    output_tokens: Annotated[int, Meta(ge=0, le=1_000_000)] = 100


class PriceSettings(Section, frozen=True, kw_only=True):
    tables: tuple[str, ...] | None = None


class Settings(Section, frozen=True, kw_only=True):
    cache: CacheSettings = field(default_factory=CacheSettings)
    layers: LayerSettings = field(default_factory=LayerSettings)
    gate: GateSettings = field(default_factory=GateSettings)
    extra_request: ExtraRequestSettings = field(default_factory=ExtraRequestSettings)
    prices: PriceSettings = field(default_factory=PriceSettings)


SettingsLike = Settings | Mapping[str, Any] | PathLike | None
"""Settings, a dict laid out like the file, the file, or None for the defaults."""


def as_settings(given: SettingsLike) -> Settings:
    """A `Settings` is checked too, since its constructor takes any value."""
    if isinstance(given, Settings | Mapping):
        return validated(to_builtins(given, str_keys=True, enc_hook=_plain), Settings, "settings")
    return Settings() if given is None else read_settings(as_path(given))


def _plain(value: Any) -> object:
    """Paths and numpy's numbers are usual in a script. Anything else becomes text, and is refused by its key."""
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def read_settings(path: Path) -> Settings:
    """Files that the settings name are found from the settings' own folder."""
    settings = read_toml(path, Settings)
    if tools_file := settings.layers.deferred_tools.tools_file:
        settings = with_tools_file(settings, path.parent / tools_file)
    if tables := settings.prices.tables:
        found = tuple(str(path.parent / name) if name.lower().endswith(".toml") else name for name in tables)
        settings = replace(settings, prices=PriceSettings(tables=found))
    return settings


def as_document(settings: Settings) -> dict[str, Any]:
    document: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(settings))
    return document


def with_tools_file(settings: Settings, path: Path) -> Settings:
    if str(path).encode(errors="replace").decode() != str(path):
        raise InputError(f"{path}: its name is not UTF-8, so a result or config file cannot hold it. Rename it.")
    deferred = replace(settings.layers.deferred_tools, tools_file=str(path))
    return replace(settings, layers=replace(settings.layers, deferred_tools=deferred))
