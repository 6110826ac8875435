import json

from formats import Writer, as_document, as_lines
from formats.conversation import milliseconds
from formats.messages import tool_of


def span(name, attributes, parent="", time_ms=1_780_000_000_000, trace="t"):
    """In no exporter's layout yet. The name is also the id."""
    return {"name": name, "attributes": attributes, "parent": parent, "time_ms": time_ms, "trace": trace}


def otlp(spans):
    def typed(value):
        return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}

    listed = [
        {
            "traceId": each["trace"], "spanId": each["name"], "parentSpanId": each["parent"], "name": each["name"],
            "startTimeUnixNano": str(each["time_ms"] * 10**6),
            "attributes": [{"key": key, "value": typed(value)} for key, value in each["attributes"].items()],
        }
        for each in spans
    ]  # fmt: skip
    return {"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}


def jaeger(spans):
    listed = [
        {
            "traceID": each["trace"], "spanID": each["name"], "operationName": each["name"],
            "references": [{"refType": "CHILD_OF", "spanID": each["parent"]}] * bool(each["parent"]),
            "startTime": each["time_ms"] * 1000,
            "tags": [{"key": key, "value": value} for key, value in each["attributes"].items()],
        }
        for each in spans
    ]  # fmt: skip
    return {"data": [{"traceID": listed[0]["traceID"], "spans": listed}]}


def _exchanges(conversation):
    """Each request, with its prompt and reply as the current conventions write them."""
    history = []
    for request in conversation.requests:
        if request.user:
            history.append({"role": "user", "parts": [{"type": "text", "content": request.user}]})
        named = ((call.id, *tool_of(call)) for call in request.calls)
        calls = [{"type": "tool_call", "id": key, "name": name, "arguments": given} for key, name, given in named]
        reply = {"role": "assistant", "parts": [{"type": "text", "content": request.text}, *calls]}
        yield request, history, reply
        results = [{"type": "tool_call_response", "id": call.id, "response": call.output} for call in request.calls]
        history = [*history, reply, *({"role": "tool", "parts": [result]} for result in results)]


def _numbered(prefix, messages):
    for number, message in enumerate(messages):
        own, first = f"{prefix}.{number}", message["parts"][0]
        yield from ((f"{own}.role", message["role"]), (f"{own}.content", first.get("content", first.get("response"))))
        if "id" in first:
            yield f"{own}.tool_call_id", first["id"]
        for place, call in enumerate(message["parts"][1:]):
            fields = {"id": call["id"], "name": call["name"], "arguments": json.dumps(call["arguments"])}
            yield from ((f"{own}.tool_calls.{place}.{key}", value) for key, value in fields.items())


def _spans(conversation, current):
    """A framework's span around each of the client's, which alone has the cache's count."""
    for request, prompt, reply in _exchanges(conversation):
        names = ("input_tokens", "output_tokens") if current else ("prompt_tokens", "completion_tokens")
        counts = zip(names, (request.prompt_tokens, request.output_tokens), strict=True)
        outer = {f"gen_ai.usage.{name}": count for name, count in counts} | {"gen_ai.request.model": conversation.model}
        if current:
            inner = {"gen_ai.input.messages": json.dumps(prompt), "gen_ai.output.messages": json.dumps([reply])}
        else:
            inner = dict([*_numbered("gen_ai.prompt", prompt), *_numbered("gen_ai.completion", [reply])])
        inner[f"gen_ai.usage.cache_read{'.' if current else '_'}input_tokens"] = request.cached_tokens
        where = {"time_ms": milliseconds(request.started), "trace": conversation.session}
        name = f"call_llm {request.id}"
        yield [span(f"chat {request.id}", outer | inner, name, **where), span(name, outer, **where)]


def _lines(conversation):
    return as_lines(map(otlp, _spans(conversation, current=True)))


def _document(conversation):
    return as_document(jaeger([each for pair in _spans(conversation, current=False) for each in pair]))


WRITERS = [Writer("otel", "otel.jsonl", _lines), Writer("otel", "jaeger.json", _document, "document")]
