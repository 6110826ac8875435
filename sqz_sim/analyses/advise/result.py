"""The value that `advise` gives. Dollars are unrounded, a saving is positive, and shares are of today's whole bill."""

from typing import Any, Literal, get_args

from msgspec import Struct

from sqz_sim.engine.result import ModelChange, Provenance, Range

Risk = Literal["none", "lossy", "other-model"]
RISKS: tuple[Risk, ...] = get_args(Risk)
Reason = Literal[
    "no saving",
    "too small",
    "not on recent work",
    "may cost more",
    "does not fit",
    "not for these models",
    "unavailable",
]


class PlanStep(Struct, kw_only=True):
    name: str
    change: str
    agent: str
    setting: str | None
    """The line to paste. None where the agent has no setting for it."""
    risk: Risk
    saved_usd: float
    """On all the logs, on top of that agent's steps before it."""
    share: float
    saved_usd_range: Range | None
    """For a layer, over the plausible values of its assumptions."""
    refetches: int
    model_change: ModelChange | None
    settings: dict[str, Any]
    """Ours, by dotted name."""
    notes: list[str]
    assumptions: list[str]
    source: str
    written: bool = False
    """It is in the written config."""


class Estimate(Struct, kw_only=True):
    """The share saved on sessions that had no part in the choice, with a 95% interval."""

    share: float
    low_share: float
    high_share: float


class Rung(Struct, kw_only=True):
    """The plan's steps of one risk."""

    risk: Risk
    saved_usd: float
    total_usd: float
    total_share: float
    held_out: Estimate | None
    """These three count the rungs before it too. With one or two sessions there is no estimate."""


class Snippet(Struct, kw_only=True):
    agent: str
    risk: Risk
    """The highest among its lines. Without a target, it changes no model."""
    file: str
    text: str
    """To merge into that file."""
    environment: list[str]


class AgentWork(Struct, kw_only=True):
    agent: str
    version: str
    """The newest in the logs."""
    sessions: int
    older_sessions: int
    """Those that count for less, since the agent or its context window has changed."""
    usd: float
    has_settings: bool


class Overhead(Struct, kw_only=True):
    """Text that is sent with every request."""

    agent: str
    kind: Literal["mcp-server", "instructions"]
    name: str
    tokens: int
    """In the mean thread that carries it."""
    threads: int
    using_threads: int | None
    """Those that called the server. No log shows whether instructions were used."""
    usd: float
    """For a server, only in the threads that never called it."""
    assumed: bool
    """The log names the tools, and does not show their definitions."""


class PassedOver(Struct, kw_only=True):
    name: str
    subject: str
    """The same in words."""
    agent: str
    reason: Reason
    saved_usd: float | None
    """What its best value would have saved."""


class Advice(Provenance, kw_only=True):
    kind: Literal["advise"] = "advise"
    verdict: Literal["change", "keep", "too little data"]
    target: float | None
    reached: bool | None
    plan: list[PlanStep]
    """In order of risk. Without a target, it is the whole ladder."""
    rungs: list[Rung]
    snippets: list[Snippet]
    agents: list[AgentWork]
    sessions: int
    after_upgrade: list[PlanStep]
    """Settings that only a newer version of the agent has."""
    overheads: list[Overhead]
    for_builders: list[PlanStep]
    """What no setting gives. Each is priced alone, against today."""
    passed_over: list[PassedOver]
    settings: dict[str, Any]
    """By dotted name: today's settings with the written steps."""
    today_usd: float | None
    advised_usd: float | None
    """Today's bill and that with the written steps, as `compare` gives them."""
    planned_usd: float | None
    """With every step of the plan."""
    unjudged_threads: int
    """With no usage, times or price, and so with no say in the choice."""

    def __repr__(self) -> str:
        return f"<Advice: {self.verdict}; plan {', '.join(step.name for step in self.plan) or 'empty'}>"
