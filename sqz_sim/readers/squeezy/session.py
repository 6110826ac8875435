"""Rebuilds a session's history from the tape's short lines, since a long request's own line has lost its payload."""

from collections import deque

import msgspec
from msgspec.structs import replace

from sqz_sim.core.serving import variant_of
from sqz_sim.readers.dialogue import Dialogue, media_item
from sqz_sim.readers.source import Source, epoch_ms
from sqz_sim.readers.squeezy.deferral import LOAD_TOOL, ToolIndex
from sqz_sim.readers.squeezy.records import Call, Event, HistoryItem, Metadata, Payload, Request
from sqz_sim.readers.squeezy.results import Results
from sqz_sim.readers.squeezy.totals import stated_totals, unlogged_calls
from sqz_sim.readers.tool_calls import describe
from sqz_sim.trace import Kind
from sqz_sim.trace.builder.conversation import Item, Origin, Step, Total, call_item, text_item
from sqz_sim.trace.builder.tool_use import UNKNOWN_USE, ToolUse

_TEXT_KINDS = {"user_text": Kind.USER, "assistant_text": Kind.ASSISTANT, "reasoning": Kind.THINKING}
_CACHE_KEY_PREFIX = "squeezy::"


class Session:
    def __init__(self, metadata: Metadata, tape: list[Event], events: list[Event], source: Source) -> None:
        self._metadata, self._tape, self._events = metadata, tape, deque(events)
        requests = [event.payload.request for event in tape if event.payload.request]
        keys = (request.cache.key for request in requests if request.cache and request.cache.key)
        origin = Origin("squeezy", session=metadata.session_id or next(keys, "").removeprefix(_CACHE_KEY_PREFIX))
        origin.project = metadata.workspace_root or metadata.cwd or ""
        # Without one whole request the deferral cannot be undone, so it must not be claimed again.
        origin.defers_tools = not requests
        self._dialogue = Dialogue(origin)
        self._deferral, self._results = ToolIndex(requests, source), Results(_run_again(tape))
        self._request = Request(requests[0].model if requests else metadata.model)
        self._first_item: HistoryItem | None = None
        self._uses: dict[str, ToolUse] = {}
        self._started_ms: int | None = None
        self._calls: list[Item] = []
        self._asked: set[str] = set()
        self._running = ""
        self._text_bytes = self._turn_text_bytes = 0

    def records(self) -> list[Step | Total]:
        events = list(self._events)
        self._dialogue.unlogged_calls = unlogged_calls(self._metadata, self._tape, events)
        for kind, time_ms, payload in self._tape:
            # A change of history in the same millisecond comes after results, but before a request.
            while self._events and self._events[0].time_ms < time_ms + (kind == "model_request"):
                self._change_history(self._events.popleft())
            if kind == "user_message":
                self._dialogue.add([*self._turn_text(), _sized(text_item(Kind.USER, payload.input), payload)])
            elif kind == "model_request":
                self._start(payload.request, time_ms)
            elif kind == "model_text_delta":
                self._text_bytes += text_item(Kind.ASSISTANT, payload.text).size
            elif kind == "model_tool_call":
                self._calls.append(self._call(payload.call or Call(), payload))
                self._asked.add(payload.call.call_id if payload.call else "")
            elif kind == "model_completed":
                self._complete(payload, time_ms)
            elif kind == "tool_call":
                self._run(payload)
            elif kind == "tool_result":
                self._add_result(payload)
        return [*self._dialogue.finish(), *stated_totals(self._dialogue.origin, self._metadata, self._tape, events)]

    def _change_history(self, event: Event) -> None:
        payload = event.payload
        if event.kind == "context_compacted":
            self._rebuild([item.flat() for item in payload.conversation])
        elif event.kind == "context_micro_compacted":
            self._dialogue.drop(self._results.trim(payload.cleared_call_ids))
        elif event.kind == "context_expired_masked":
            self._results.mask(payload.masked_call_ids, payload.bytes_saved)
        elif event.kind == "session_resumed":
            self._deferral.forget_loads()

    def _start(self, request: Request | None, time_ms: int) -> None:
        self._started_ms, self._calls, self._text_bytes = time_ms, [], 0
        self._asked.clear()
        if request is None:
            return
        self._request = request
        self._deferral.see(request)
        history = [item.flat() for item in request.input]
        if not history or request.previous_response_id:
            return
        if history[0] != self._first_item:
            # A fork, a compaction or its undoing, which the tape does not otherwise show.
            self._rebuild(history)
        else:
            self._dialogue.drop(self._results.compare({item.call_id: item.output for item in history if item.output}))

    def _rebuild(self, history: list[HistoryItem]) -> None:
        self._first_item = history[0] if history else None
        self._results.forget()
        items = []
        for entry in history:
            if entry.type == "function_call":
                items.append(self._call(entry, Payload()))
            elif entry.type == "function_call_output":
                items.append(self._results.add(entry.call_id, self._uses.get(entry.call_id, UNKNOWN_USE), entry.output))
            else:
                kind = _TEXT_KINDS.get(entry.type)
                items.append(media_item(entry.type) if kind is None else text_item(kind, entry.text))
            items[-1].carried = True
        self._dialogue.compact(items)

    def _complete(self, payload: Payload, time_ms: int) -> None:
        cost, cache = payload.cost, self._request.cache
        reply = [Item(Kind.THINKING)] if cost and cost.reasoning_output_tokens else []
        # Text written between calls enters the history only when the turn ends.
        self._turn_text_bytes += self._text_bytes
        reply += self._calls or self._turn_text()
        usage = cost.usage(bool(cache and cache.retention == "long")) if cost else None
        key = f"squeezy/{time_ms}/{self._started_ms}/{payload.response_id}/{cost}"
        model = self._request.model or self._metadata.model
        step = self._dialogue.request(key, model, epoch_ms(self._started_ms or time_ms), usage, reply)
        step.reply_id, step.surely_called = payload.response_id, bool(reply)
        step.opening, step.branch = self._deferral.opening, self._metadata.branch or ""
        step.variant = variant_of(self._metadata.provider)
        step.restored_bytes = max(0, self._deferral.restored_bytes + self._results.restored_bytes)
        self._started_ms, self._calls, self._text_bytes = None, [], 0

    def _turn_text(self) -> list[Item]:
        size, self._turn_text_bytes = self._turn_text_bytes, 0
        return [Item(Kind.ASSISTANT, size)] if size else []

    def _call(self, call: Call, payload: Payload) -> Item:
        use = describe(call.name, call.arguments, self._dialogue.origin.project)
        if isinstance(call.arguments, dict):
            if call.arguments.get("dry_run"):
                use = replace(use, edits=())
            elif call.name == LOAD_TOOL:
                use = replace(use, path=str(call.arguments.get("name")))
        self._uses[call.call_id] = use
        return _sized(call_item(use, call.arguments), payload)

    def _run(self, payload: Payload) -> None:
        self._running = payload.call.call_id if payload.call else ""
        if payload.call and self._running not in self._asked:
            # The local planner runs calls that no model asked for.
            self._dialogue.add([self._call(payload.call, payload)])

    def _add_result(self, payload: Payload) -> None:
        call_id = (payload.result and payload.result.call_id) or self._running
        use = self._uses.get(call_id, UNKNOWN_USE)
        if payload.original_bytes:
            # The lost line held the result twice: as a value and as the model's text.
            item = Item(Kind.TOOL_RESULT, payload.original_bytes // 2, use, payload.original_bytes // 2)
        else:
            item = self._results.add(call_id, use, payload.model_output)
        if use.tool == LOAD_TOOL and not item.failed:
            self._deferral.load(use.path)
        self._dialogue.add([item])


def _sized(item: Item, payload: Payload) -> Item:
    item.size = payload.original_bytes or item.size
    return item


def _run_again(tape: list[Event]) -> set[str]:
    found: set[str] = set()
    latest: dict[tuple[str, bytes], str] = {}
    for event in tape:
        if event.kind == "user_message":
            latest.clear()
        elif call := event.payload.call:
            identity = call.name, msgspec.json.encode(call.arguments, order="sorted")
            if latest.setdefault(identity, call.call_id) != call.call_id:
                found.add(latest[identity])
                latest[identity] = call.call_id
    return found
