"""The messages that a span captured, in any of the ways that libraries write them, as a logged chat completion."""

from collections import defaultdict
from typing import Any

import msgspec
from msgspec import Raw

from sqz_sim.readers.api_log.records import Record
from sqz_sim.readers.otel.calls import SpanCall
from sqz_sim.readers.responses_items import text_and_opaque

Json = dict[str, Any]

_encode = msgspec.json.encode


def as_record(call: SpanCall) -> Record | None:
    """None if the prompt was not captured. One that an exporter has cut raises an error of `MALFORMED`."""
    attributes = call.span.attributes
    prompt, reply, tools = _current(attributes) or _numbered(attributes) or _of_adk(attributes) or ([], [], [])
    messages = [Raw(_encode(each)) for message in prompt for each in _chat_messages(message)]
    answers = [each for message in reply[:1] for each in _chat_messages({"role": "assistant"} | message)]
    if not messages:
        return None
    asked, answered = call.models
    response = {"id": call.reply_id, "model": answered, "service_tier": call.tier, "output": answers}
    return Record(
        model=asked, messages=messages, tools=Raw(_encode(tools)), time=call.span.time_ms, session=call.session,
        custom_llm_provider=call.host, response=response | {"usage": msgspec.to_builtins(call.usage)},
    )  # fmt: skip


def _value(attribute: Any) -> Any:
    """Structured values are most often written as JSON in a string."""
    return msgspec.json.decode(attribute) if isinstance(attribute, str) else attribute


def _current(attributes: Json) -> tuple[list[Json], list[Json], Any] | None:
    if not (prompt := _value(attributes.get("gen_ai.input.messages"))):
        return None
    if system := attributes.get("gen_ai.system_instructions"):
        is_plain = isinstance(system, str) and not system.startswith("[{")
        prompt = [{"role": "system", "parts": [system] if is_plain else _value(system)}, *prompt]
    tools = _value(attributes.get("gen_ai.tool.definitions")) or _listed(attributes, "llm.request.functions.")
    return prompt, _value(attributes.get("gen_ai.output.messages")) or [], tools


def _numbered(attributes: Json) -> tuple[list[Json], list[Json], Any] | None:
    """The older names, such as `gen_ai.prompt.2.tool_calls.0.name`."""
    if "gen_ai.prompt.0.role" not in attributes:
        return None
    prompt, reply = _listed(attributes, "gen_ai.prompt."), _listed(attributes, "gen_ai.completion.")
    for message in prompt + reply:
        message["tool_calls"] = [{"id": each.get("id"), "function": each} for each in _listed(message, "tool_calls.")]
    return (
        [_own_fields(each) for each in prompt],
        list(map(_own_fields, reply)),
        _listed(attributes, "llm.request.functions."),
    )


def _listed(attributes: Json, prefix: str) -> list[Json]:
    members: dict[int, Json] = defaultdict(dict)
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, name = key[len(prefix) :].partition(".")
            if number.isdecimal():
                members[int(number)][name] = value
    return [members[number] for number in sorted(members)]


def _own_fields(message: Json) -> Json:
    return {key: message[key] for key in ("role", "content", "tool_calls", "tool_call_id") if key in message}


def _of_adk(attributes: Json) -> tuple[list[Json], list[Json], Any] | None:
    """Google's Agent Development Kit keeps the whole request in one attribute."""
    if not (request := _value(attributes.get("gcp.vertex.agent.llm_request"))):
        return None
    config, reply = request.get("config") or {}, _value(attributes.get("gcp.vertex.agent.llm_response")) or {}
    system = [{"role": "system", "content": text}] if (text := config.get("system_instruction")) else []
    tools = [each for tool in config.get("tools") or () for each in tool.get("function_declarations") or [tool]]
    return system + request["contents"], [reply["content"]] if reply.get("content") else [], tools


def _chat_messages(message: Json) -> list[Json]:
    """A message of `parts` becomes a message for each result in it, and one for the rest."""
    if "parts" not in message:
        return [message]
    results, content, calls = [], [], []
    parts: list[Any] = [{"text": each} if isinstance(each, str) else each for each in message["parts"]]
    for part in parts:
        kind, text = part.get("type"), part.get("text") or part.get("content")
        if call := (part if kind == "tool_call" else part.get("function_call")):
            function = {"name": call.get("name"), "arguments": call.get("arguments") or call.get("args")}
            calls.append({"id": call.get("id"), "function": function})
        elif result := (part if kind == "tool_call_response" else part.get("function_response")):
            given = result.get("response", result.get("result"))
            shown = given if isinstance(given, str) else text_and_opaque(given)[0] or _encode(given).decode()
            results.append({"role": "tool", "tool_call_id": result.get("id"), "content": shown})
        elif kind == "reasoning" or part.get("thought"):
            content.append({"type": "thinking", "thinking": text})
        elif kind in (None, "text") and "inline_data" not in part:
            content.append({"type": "text", "text": text or ""})
        else:
            content.append({"type": "image" if part.get("modality", "image") == "image" else "document"})
    role = "assistant" if message.get("role") == "model" else message.get("role")
    return results + [{"role": role, "content": content, "tool_calls": calls}] * bool(content or calls)
