from formats import Writer, as_lines
from formats.conversation import iso


def _call(call):
    name, arguments = {
        "read": ("read_file", {"file_path": call.path}),
        "edit": ("edit", {"file_path": call.path, "old_string": call.old, "new_string": call.new}),
        "shell": ("run_shell_command", {"command": call.command}),
    }[call.action]
    return {"id": call.id, "name": name, "args": arguments}


def event(prompt, cached, output, **more):
    counts = {"input_token_count": prompt, "cached_content_token_count": cached, "output_token_count": output}
    payload = {"uiEvent": {"event.name": "qwen-code.api_response"} | counts | more}
    return {"type": "system", "subtype": "ui_telemetry", "systemPayload": payload}


def reply(parts, prompt, cached, output, **more):
    counts = {"promptTokenCount": prompt, "cachedContentTokenCount": cached, "candidatesTokenCount": output}
    return {"type": "assistant", "message": {"role": "model", "parts": parts}, "usageMetadata": counts} | more


def sent(part, kind="user"):
    return {"type": kind, "message": {"role": "user", "parts": [part]}}


def linked(lines, session="made-up", folder="/shop"):
    common = {"sessionId": session, "cwd": folder, "version": "0.21.6"}
    return as_lines(
        {"uuid": f"{session}-{n}", "parentUuid": f"{session}-{n - 1}" if n else None} | common | line
        for n, line in enumerate(lines)
    )


def _lines(conversation):
    for request in conversation.requests:
        if request.user:
            yield sent({"text": request.user}) | {"timestamp": iso(request.started)}
        counts, ended = (request.prompt_tokens, request.cached_tokens, request.output_tokens), iso(request.answered)
        took_ms = (request.answered - request.started).seconds * 1000
        yield event(*counts, model=conversation.model, duration_ms=took_ms) | {"timestamp": ended}
        parts = [{"text": request.text}, *({"functionCall": _call(call)} for call in request.calls)]
        yield reply(parts, *counts, model=conversation.model, timestamp=ended)
        for call in request.calls:
            response = {"id": call.id, "name": _call(call)["name"], "response": {"output": call.output}}
            yield sent({"functionResponse": response}, "tool_result") | {"timestamp": iso(request.finished)}


def write(conversation):
    return linked(_lines(conversation), conversation.session, conversation.folder)


WRITERS = [Writer("qwen-code", "qwen-code.jsonl", write)]
