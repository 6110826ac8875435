"""The value that `advise` gives. Dollars are unrounded, and a saving is positive when the bill falls."""

from typing import Any, Literal

from msgspec import Struct

from sqz_sim.engine.result import SCHEMA_VERSION, Inputs

Reason = Literal["no saving", "too small", "within the noise", "unavailable"]


class Sample(Struct, kw_only=True):
    sessions: int
    threads: int
    start: str | None
    usd: float
    """Today's bill: the recorded windows, and no layers."""


class Estimate(Struct, kw_only=True):
    """A saving on the later threads, with a 95% interval. Shares are of today's bill for those threads."""

    usd: float
    share: float
    low_usd: float
    high_usd: float
    low_share: float
    high_share: float
    earlier_usd: float
    """On the threads that it was chosen on, so it runs high."""


class AgentSetting(Struct, kw_only=True):
    agent: str
    setting: str
    where: str
    note: str
    source: str
    checked: str


class Suggestion(Struct, kw_only=True):
    name: str
    title: str
    settings: dict[str, Any]
    saving: Estimate
    """On top of the changes listed before it. A lossy one comes on top of all that are not lossy, and no other."""
    assumptions: list[str]
    agent_settings: list[AgentSetting]


class PassedOver(Struct, kw_only=True):
    name: str
    reason: Reason
    earlier_share: float
    later_share: float
    """What the option that did best on the earlier threads saved on each half."""


class Advice(Struct, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    kind: Literal["advise"] = "advise"
    verdict: Literal["change", "keep", "too little data"]
    earlier: Sample
    later: Sample
    changes: list[Suggestion]
    total: Estimate | None
    lossy: list[Suggestion]
    passed_over: list[PassedOver]
    settings: dict[str, Any]
    """By dotted name: today's settings with every change that is not lossy."""
    today_usd: float | None
    advised_usd: float | None
    """Both over all threads, as `compare` gives them."""
    unjudged_threads: int
    """With no usage, times or price, and so in neither half."""
    skipped_lines: int
    unpriced_models: list[str]
    inputs: Inputs
    assumptions: list[str]
    price_source: str
    price_date: str

    def __repr__(self) -> str:
        return f"<Advice: {self.verdict}; changes {', '.join(change.name for change in self.changes) or 'none'}>"
