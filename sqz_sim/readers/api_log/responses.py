"""A logged response, whole or as the events of a stream, in any of the three APIs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from sqz_sim.readers.anthropic_usage import Refusal
from sqz_sim.readers.openai_usage import AnyUsage

Json = dict[str, Any]

_DATA_LINES = re.compile(r"^data: ?(\{.*)", re.MULTILINE)
_FIRST_ERROR_STATUS = 400


class _Choice(Struct):
    message: Json | None = None


class Response(Struct):
    id: str | None = None
    model: str | None = None
    usage: AnyUsage | None = None
    service_tier: str | None = None
    error: Any = None
    stop_reason: Any = None
    stop_details: Refusal | None = None
    content: list[Json] | str | None = None
    choices: list[_Choice] | None = None
    output: list[Json] | None = None
    cut_off: bool = False
    """The stream ended before its final output count."""

    def messages(self) -> list[Json]:
        if self.choices:
            return [{"role": "assistant"} | (self.choices[0].message or {})]
        return [{"role": "assistant", "content": self.content}] if self.content else self.output or []

    def triggers(self) -> list[Refusal]:
        """The refusals after which a fallback model took over."""
        blocks = self.content if isinstance(self.content, list) else []
        triggers = (block.get("trigger") for block in blocks if block.get("type") == "fallback")
        return [msgspec.convert(trigger, Refusal) for trigger in triggers if isinstance(trigger, dict)]


def response_of(logged: Any) -> Response | None:
    """None for a call that was refused, and so not billed."""
    if isinstance(logged, dict):
        status = logged.get("status_code") or logged.get("status")
        if isinstance(status, int):
            if status >= _FIRST_ERROR_STATUS:
                return None
            body = logged.get("body")
            whole = isinstance(body, dict) and body.get("usage")
            logged = body if whole else logged.get("body_raw") or logged.get("sse_events") or body
        elif "body" in logged:
            logged = logged["body"]
    if isinstance(logged, str):
        logged = msgspec.json.decode(logged) if logged.startswith("{") else list(_events(logged))
    if isinstance(logged, list):
        logged = _assembled([event.get("data", event) for event in logged])
    response = msgspec.convert(logged or {}, Response, strict=False)
    return None if response.error and not response.usage else response


def _events(stream: str) -> Iterator[Any]:
    for data in _DATA_LINES.findall(stream):
        try:
            yield msgspec.json.decode(data)
        except msgspec.DecodeError:
            # A stream that was cut off ends in half an event.
            continue


def _assembled(events: list[Any]) -> Json:
    events = [event for event in events if isinstance(event, dict)]
    if any("choices" in event for event in events):
        return _chat_completion(events)
    if any("response" in event for event in events):
        return _responses_response(events)
    return _anthropic_message(events)


def _anthropic_message(events: list[Json]) -> Json:
    message: Json = {}
    usage: Json = {}
    blocks: dict[int, Json] = {}
    pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
    for event in events:
        kind = event.get("type")
        if kind == "content_block_delta":
            for field, piece in event["delta"].items():
                if field in ("text", "thinking", "signature", "partial_json"):
                    pieces[event["index"], field].append(piece)
        elif kind == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif kind == "message_start":
            message = event["message"] | {"cut_off": True}
            usage = message.get("usage") or {}
        elif kind == "message_delta":
            # These counts are totals so far, not increments.
            usage |= {name: count for name, count in (event.get("usage") or {}).items() if count}
            message |= (event.get("delta") or {}) | {"cut_off": False}
        elif kind == "error":
            message["error"] = True
    for (index, field), parts in pieces.items():
        if index in blocks and (text := "".join(parts)):
            blocks[index]["input" if field == "partial_json" else field] = text
    return message | {"content": list(blocks.values()), "usage": usage or None}


def _chat_completion(chunks: list[Json]) -> Json:
    completion: Json = {}
    texts: dict[str, list[str]] = defaultdict(list)
    calls: dict[int, Json] = defaultdict(lambda: {"id": None, "name": None, "arguments": []})
    for chunk in chunks:
        completion |= {name: value for name, value in chunk.items() if value}
        choice = (chunk.get("choices") or [{}])[0]
        # Moonshot and Groq put a stream's usage in places of their own.
        completion["usage"] = choice.get("usage") or (chunk.get("x_groq") or {}).get("usage") or completion.get("usage")
        delta = choice.get("delta") or {}
        for field in ("content", "reasoning_content"):
            texts[field].append(delta.get(field) or "")
        for piece in delta.get("tool_calls") or ():
            call, function = calls[piece.get("index", 0)], piece.get("function") or {}
            call["id"], call["name"] = call["id"] or piece.get("id"), call["name"] or function.get("name")
            call["arguments"].append(function.get("arguments") or "")
    message: Json = {field: "".join(parts) for field, parts in texts.items()}
    message["tool_calls"] = [
        {"id": call["id"], "function": {"name": call["name"], "arguments": "".join(call["arguments"])}}
        for call in calls.values()
    ]
    return completion | {"choices": [{"message": message}]}


def _responses_response(events: list[Json]) -> Json:
    response: Json = next(event["response"] for event in reversed(events) if "response" in event)
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    return response | {"output": response.get("output") or items}
