"""The parts of an ATIF trajectory that bear on the bill."""

from typing import Any, Literal

from msgspec import Raw, Struct

from sqz_sim.readers.atif.metrics import Metrics


class Part(Struct, gc=False):
    type: str = "text"
    text: str | None = None


Content = str | list[Part] | None


class Call(Struct, gc=False):
    tool_call_id: str = ""
    function_name: str = ""
    arguments: Any = None


class Reference(Struct, gc=False):
    trajectory_id: str | None = None
    session_id: str | None = None
    trajectory_path: str | None = None

    @property
    def name(self) -> str:
        return self.trajectory_id or self.session_id or ""


class ToolResult(Struct, gc=False):
    source_call_id: str | None = None
    content: Content = None
    subagent_trajectory_ref: list[Reference] | None = None
    extra: dict[str, Any] | None = None


class _Observation(Struct, gc=False):
    results: list[ToolResult] = []


class _Extra(Struct, gc=False):
    context_management: Any = None
    is_sidechain: Any = None
    agent_id: Any = None
    cwd: Any = None


class Turn(Struct, gc=False):
    """What ATIF calls a step."""

    source: Literal["system", "user", "agent"]
    step_id: int | str | None = None
    timestamp: str | float | None = None
    model_name: str | None = None
    message: Content = None
    reasoning_content: str | None = None
    tool_calls: list[Call] | None = None
    observation: _Observation | None = None
    metrics: Metrics | None = None
    llm_call_count: int | None = None
    is_copied_context: bool | None = False
    extra: _Extra | None = None

    @property
    def results(self) -> list[ToolResult]:
        return self.observation.results if self.observation else []


class _Agent(Struct, gc=False):
    name: str = ""
    version: str | None = None
    model_name: str | None = None
    tool_definitions: list[dict[str, Any]] | None = None


class Trajectory(Struct):
    steps: list[Raw]
    agent: _Agent | None = None
    session_id: str | None = None
    trajectory_id: str | None = None
    final_metrics: Raw = Raw(b"null")
    continued_trajectory_ref: str | None = None
    subagent_trajectories: "list[Trajectory] | None" = None

    def has_totals(self) -> bool:
        return bytes(self.final_metrics) != b"null"
