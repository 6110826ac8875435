"""One session's events as steps: the main conversation, one for each subagent, and compactions as side calls."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from sqz_sim.core.serving import variant_of
from sqz_sim.readers.copilot_cli.events import Data, Event, Outcome
from sqz_sim.readers.copilot_cli.meter import Meter
from sqz_sim.readers.counts import counted
from sqz_sim.readers.dialogue import Dialogue, media_item, result_with_media
from sqz_sim.readers.source import epoch_ms
from sqz_sim.readers.tool_calls import describe
from sqz_sim.trace import Kind, Shows, ThreadKind
from sqz_sim.trace.builder.conversation import Item, Opening, Origin, Step, Total, Usage, call_item, text_item
from sqz_sim.trace.builder.tool_use import UNKNOWN_USE, ToolUse

NAME = "copilot-cli"

_EXIT_NOTE = re.compile(r"\n?<[^<>\n]{0,80}exit code -?\d+>\s*\Z")
_LINE_NUMBER = re.compile(r"^(\d{1,9})\. ", re.MULTILINE)


@dataclass
class _Agent:
    dialogue: Dialogue
    opening: Opening | None = None
    started_ms: int | None = None
    last: Step | None = None


class Session:
    def __init__(self) -> None:
        self._origin = Origin(NAME)
        self._model, self._branch, self._variant = "unknown", "", variant_of("github-copilot")
        self._agents: dict[str, _Agent] = {}
        self._calls: dict[str | None, ToolUse] = {}
        self._steps: list[Step] = []
        self._meter = Meter()
        self._stated_ms: int | None = None

    def add(self, event: Event) -> None:
        data = event.data
        match event.type:
            case "session.start" | "session.resume" | "session.model_change":
                self._note_settings(data)
            case "system.message":
                self._agent(event).opening = Opening(data.content or "")
            case "user.message":
                self._agent(event).dialogue.add([text_item(Kind.USER, data.transformed_content or data.content or "")])
            case "system.notification" | "skill.invoked":
                self._agent(event).dialogue.add([text_item(Kind.REMINDER, data.content or "")])
            case "assistant.turn_start":
                self._agent(event).started_ms = epoch_ms(event.timestamp)
            case "assistant.message":
                self._add_reply(event, self._agent(event))
            case "tool.execution_complete":
                self._agent(event).dialogue.add(self._result(data))
            case "session.compaction_complete" if data.success is not False:
                self._add_compaction(event, self._agent(event))
            case "session.shutdown":
                self._meter.shut_down(data.model_metrics or {})
                self._stated_ms = epoch_ms(event.timestamp)

    def records(self) -> Iterator[Step | Total]:
        stated = self._meter.stated.copy()
        uncounted = [step for step in self._steps if step.usage is None]
        for step in uncounted:
            stated[step.model] += Usage(output=step.logged_output)
        for agent in self._agents.values():
            agent.dialogue.finish()
        yield from self._steps
        for model, usage in stated.items():
            time_ms = self._stated_ms or (self._steps[-1].time_ms if self._steps else None)
            yield Total(
                origin=self._origin, counter="session", model=model, usage=usage, time_ms=time_ms, branch=self._branch,
                variant=self._variant,
            )  # fmt: skip

    def _note_settings(self, data: Data) -> None:
        origin = self._origin
        origin.session, origin.version = data.session_id or origin.session, data.copilot_version or origin.version
        if data.context:
            origin.project, self._branch = origin.project or data.context.cwd or "", data.context.branch or ""
        if model := data.new_model or data.selected_model:
            self._model = "unknown" if model == "auto" else model

    def _agent(self, event: Event) -> _Agent:
        name = event.agent_id or event.data.parent_tool_call_id or ""
        if name not in self._agents:
            origin = replace(self._origin, kind=ThreadKind.SUBAGENT, subagent=name) if name else self._origin
            self._agents[name] = _Agent(Dialogue(origin))
        return self._agents[name]

    def _add_reply(self, event: Event, agent: _Agent) -> None:
        data = event.data
        items = [Item(Kind.THINKING)] if data.reasoning_opaque else []
        items += [text_item(Kind.ASSISTANT, data.content)] if data.content else []
        for call in data.tool_requests or ():
            self._calls[call.tool_call_id] = use = describe(call.name, call.arguments, self._origin.project)
            items.append(call_item(use, call.arguments))
        if data.chunk_index and agent.last:
            agent.last.reply += items
            agent.last.logged_output += data.output_tokens or 0
            return
        key = f"{self._origin.session}/{data.message_id}/{event.id}/{event.timestamp}"
        time_ms, agent.started_ms = agent.started_ms or epoch_ms(event.timestamp), None
        agent.last = step = agent.dialogue.request(key, data.model or self._model, time_ms, None, items)
        step.logged_output, step.opening, step.reply_id = data.output_tokens or 0, agent.opening, data.api_call_id
        self._keep(step)

    def _result(self, data: Data) -> list[Item]:
        use, outcome = self._calls.pop(data.tool_call_id, UNKNOWN_USE), data.result or data.error or ""
        outcome = Outcome(outcome) if isinstance(outcome, str) else outcome
        text = body = outcome.content or outcome.message or ""
        if note := _EXIT_NOTE.search(text, max(0, len(text) - 120)):
            body = text[: note.start()]
        elif use.tool == "view" and _LINE_NUMBER.match(text):
            # The builder knows numbered lines in this form, which has the same size.
            body = _LINE_NUMBER.sub(r"\1: ", text)
        media = [media_item(each.mime_type) for each in outcome.binary_results_for_llm or ()]
        return result_with_media(use, text, data.success is False, media, None if body is text else body)

    def _add_compaction(self, event: Event, agent: _Agent) -> None:
        agent.dialogue.compact([text_item(Kind.SUMMARY, event.data.summary_content or "")])
        used = event.data.compaction_tokens_used
        if used is None or not counted(used.usage()):
            agent.dialogue.unlogged_calls += 1
            return
        self._keep(
            Step(
                origin=replace(self._origin, kind=ThreadKind.SIDE_CALL, subagent="compaction", shows=Shows.BILL),
                key=f"{self._origin.session}/{event.id}/{event.timestamp}",
                model=used.model or (agent.last.model if agent.last else self._model),
                time_ms=epoch_ms(event.timestamp), usage=used.usage(),
            )
        )  # fmt: skip

    def _keep(self, step: Step) -> None:
        step.branch, step.variant = self._branch, self._variant
        self._steps.append(step)
        self._meter.add(step)
