"""One ATIF trajectory as steps."""

import itertools
import re

from msgspec.structs import astuple, replace

from sqz_sim.core.serving import variant_of
from sqz_sim.readers.atif.metrics import Extra, FinalMetrics
from sqz_sim.readers.atif.trajectory import Content, ToolResult, Trajectory, Turn
from sqz_sim.readers.codex_tools import unwrap
from sqz_sim.readers.counts import counted
from sqz_sim.readers.dialogue import Dialogue, carried, media_item, result_with_media
from sqz_sim.readers.models import host_prefix
from sqz_sim.readers.source import Source, epoch_ms
from sqz_sim.readers.tool_calls import describe
from sqz_sim.trace import Action, Kind, ThreadKind, digest
from sqz_sim.trace.builder.conversation import Item, Opening, Origin, Step, Total, Usage, call_item, text_item
from sqz_sim.trace.builder.tool_use import UNKNOWN_USE, ToolUse
from sqz_sim.trace.definitions import definition_of

# The format has no error flag, so a failure is known by how agents word it.
_FAILURE = re.compile(r"\s*(?:ERROR\b|Error:|<tool_use_error>|apply_patch verification failed|No replacement was)")
_FAILURE_NOTE = "[error] tool reported failure"
_HANDOFF = "Performed context summarization"
_MOST_CALLS_A_STEP = 200
_TOOL_LOADERS = ("ToolSearch", "tool_search", "load_tool_schema")


class TrajectorySteps:
    def __init__(self, trajectory: Trajectory, source: Source, session: str, is_subagent: bool) -> None:
        agent = trajectory.agent
        self._name = trajectory.trajectory_id or trajectory.session_id or ""
        self._model = agent.model_name if agent else None
        self._origin = Origin(agent.name if agent and agent.name else "atif", session=session)
        self._origin.version = (agent and agent.version) or ""
        if is_subagent:
            self._origin.kind, self._origin.subagent = ThreadKind.SUBAGENT, self._name
        turns = list(source.each(trajectory.steps, Turn))
        system = list(itertools.takewhile(lambda turn: turn.source == "system" and not _compacts(turn), turns))
        called = {call.function_name for turn in turns for call in turn.tool_calls or ()}
        self._origin.defers_tools = not called.isdisjoint(_TOOL_LOADERS)
        tools = tuple(map(definition_of, (agent and agent.tool_definitions) or ()))
        self._opening = Opening("\n".join(_text(turn.message) for turn in system), tools)
        self._turns = turns[len(system) :]
        final = next(source.each([trajectory.final_metrics], FinalMetrics), None) if trajectory.has_totals() else None
        self._stated = final.usage() if final else Usage()
        usages = [usage for turn in turns if (usage := self._usage(turn))]
        self._metered = any(usage.prompt or (usage.output and not self._stated.prompt) for usage in usages)
        """Otherwise sizes come from the total, or are estimated."""
        self.has_copied_context = any(turn.is_copied_context for turn in turns)
        self._dialogues: dict[str, Dialogue] = {}
        self._uses: dict[str | None, ToolUse] = {}
        self._so_far = digest(self._opening.system)
        """Ids and times are optional and often reused, so a request is also known by all the text up to it."""
        own = (result for turn in turns if not turn.is_copied_context for result in turn.results)
        self.references = [reference for result in own for reference in result.subagent_trajectory_ref or ()]

    def steps(self, unlogged_calls: int) -> list[Step]:
        self._dialogue("").unlogged_calls = unlogged_calls
        for turn in self._turns:
            extra = turn.extra
            dialogue = self._dialogue(str(extra.agent_id or "sidechain") if extra and extra.is_sidechain else "")
            self._so_far = digest(f"{self._so_far}/{_text(turn.message)}/{turn.timestamp}")
            if turn.source == "agent":
                self._add_reply(dialogue, turn)
            elif _compacts(turn):
                dialogue.compact([text_item(Kind.SUMMARY, _text(result.content)) for result in turn.results])
                dialogue.unlogged_calls += not any(result.subagent_trajectory_ref for result in turn.results)
            else:
                dialogue.add(_items(turn.message, Kind.USER if turn.source == "user" else Kind.REMINDER))
                dialogue.add(self._results(turn))
        return [step for dialogue in self._dialogues.values() for step in dialogue.finish()]

    def total(self, run: str, time_ms: int | None) -> Total:
        model = self._model or "unknown"
        return Total(
            origin=self._origin,
            counter="final_metrics",
            run=run,
            model=model,
            usage=self._stated,
            time_ms=time_ms,
            variant=variant_of(host_prefix(model)),
        )

    def _dialogue(self, subagent: str) -> Dialogue:
        if subagent not in self._dialogues:
            origin = replace(self._origin, kind=ThreadKind.SUBAGENT, subagent=subagent) if subagent else self._origin
            self._dialogues[subagent] = Dialogue(origin)
        return self._dialogues[subagent]

    def _add_reply(self, dialogue: Dialogue, turn: Turn) -> None:
        cwd = turn.extra.cwd if turn.extra and isinstance(turn.extra.cwd, str) else ""
        reply = _items(turn.reasoning_content, Kind.THINKING) + _items(turn.message, Kind.ASSISTANT)
        for call in turn.tool_calls or ():
            self._uses[call.tool_call_id] = use = describe(call.function_name, call.arguments, cwd)
            reply.append(call_item(use, call.arguments))
        if turn.is_copied_context:
            dialogue.add(carried(reply + self._results(turn)))
            return
        usage = self._usage(turn)
        if turn.llm_call_count == 0 and not counted(usage):
            dialogue.add(reply)
        else:
            shares = _shares(usage, turn.llm_call_count) if self._metered else [None]
            for number, share in enumerate(shares, 1):
                key = f"atif/{self._name}/{turn.step_id}/{number}/{self._so_far}/{usage}"
                model, said = turn.model_name or self._model, reply if number == len(shares) else []
                step = dialogue.request(key, model, epoch_ms(turn.timestamp), share, said)
                step.opening = self._opening if dialogue.origin is self._origin else None
                step.variant = _variant(model, turn)
                step.logged_output = usage.output if usage and not share else 0
                step.searches = _extra(turn).searches() if number == 1 else 0
                # Converters log parallel calls as steps of their own, with the usage on the first.
                step.surely_called = bool(turn.llm_call_count) or not turn.tool_calls
        dialogue.add(self._results(turn))

    def _usage(self, turn: Turn) -> Usage | None:
        return turn.metrics.usage(self._origin.agent, self._origin.version) if turn.metrics else None

    def _results(self, turn: Turn) -> list[Item]:
        calls, items = turn.tool_calls or [], []
        for place, result in enumerate(turn.results):
            name = result.source_call_id or (calls[place].tool_call_id if len(calls) == len(turn.results) else None)
            items += _result(self._uses.get(name, UNKNOWN_USE), result)
        return items


def _result(use: ToolUse, result: ToolResult) -> list[Item]:
    text, extra = _text(result.content), result.extra or {}
    failed = extra.get("is_error") or extra.get("tool_result_is_error") or _FAILURE.match(text)
    media = [item for item in _items(result.content, Kind.TOOL_RESULT) if item.kind is not Kind.TOOL_RESULT]
    # Trajectories converted from Codex keep its wrappers.
    output = unwrap(text)
    items = result_with_media(
        use, text, bool(failed) or output.failed or text.endswith(_FAILURE_NOTE), media, output.body
    )
    if use.action is Action.DELEGATE and result.subagent_trajectory_ref:
        items[0].digest = digest(result.subagent_trajectory_ref[0].name)
    return items


def _extra(turn: Turn) -> Extra:
    return (turn.metrics and turn.metrics.extra) or Extra()


def _variant(model: str | None, turn: Turn) -> str:
    served = _extra(turn)
    return variant_of(host_prefix(model), served.service_tier, served.speed, served.inference_geo)


def _shares(usage: Usage | None, calls: int | None) -> list[Usage | None]:
    """Summed metrics in equal parts, so that no prompt looks several times its size."""
    if usage is None or not calls or calls < 2:
        return [usage]
    calls = max(1, min(calls, _MOST_CALLS_A_STEP, usage.prompt))
    return [Usage(*((count + place) // calls for count in astuple(usage))) for place in range(calls)]


def _compacts(turn: Turn) -> bool:
    managed = turn.extra.context_management if turn.extra else None
    if isinstance(managed, dict):
        return bool(managed.get("boundary", "replace" * (managed.get("type") == "compaction")) == "replace")
    return turn.source == "system" and _text(turn.message).startswith(_HANDOFF)


def _text(content: Content) -> str:
    return content if isinstance(content, str) else "\n".join(part.text for part in content or () if part.text)


def _items(content: Content, kind: Kind) -> list[Item]:
    if isinstance(content, str):
        return [text_item(kind, content)] if content else []
    return [
        text_item(kind, part.text or "") if part.type == "text" else media_item(part.type) for part in content or ()
    ]
