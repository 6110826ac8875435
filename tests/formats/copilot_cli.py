"""The session shuts down after every reply, which is the only way for this format to give each one's usage."""

from formats import Writer, as_lines
from formats.conversation import iso


def _tool_request(call):
    name, arguments = {
        "read": ("view", {"path": call.path}),
        "edit": ("edit", {"path": call.path, "old_str": call.old, "new_str": call.new}),
        "shell": ("bash", {"command": call.command}),
    }[call.action]
    return {"toolCallId": call.id, "name": name, "arguments": arguments}


def shutdown(by_model):
    """Each model has its requests, input with cache reads and writes, reads, writes and output."""
    names = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")
    metrics = {
        model: {"requests": {"count": count}, "usage": dict(zip(names, usage, strict=True))}
        for model, (count, *usage) in by_model.items()
    }
    return {"modelMetrics": metrics}


def _events(conversation):
    requests = conversation.requests
    start = {"sessionId": conversation.session, "producer": "copilot-agent", "context": {"cwd": conversation.folder}}
    yield requests[0].started, "session.start", start
    prompt = cached = output = 0
    for count, request in enumerate(requests, 1):
        if request.user:
            yield request.started, "user.message", {"content": request.user}
        yield request.started, "assistant.turn_start", {}
        reply = {"messageId": request.id, "model": conversation.model, "content": request.text}
        reply |= {"toolRequests": [*map(_tool_request, request.calls)], "outputTokens": request.output_tokens}
        yield request.answered, "assistant.message", reply
        for call in request.calls:
            result = {"toolCallId": call.id, "success": True, "result": {"content": call.output}}
            yield request.finished, "tool.execution_complete", result
        prompt, cached = prompt + request.prompt_tokens, cached + request.cached_tokens
        output += request.output_tokens
        yield request.finished, "session.shutdown", shutdown({conversation.model: (count, prompt, cached, 0, output)})


def events(conversation):
    return as_lines(
        {"type": kind, "data": data, "id": f"{conversation.session}-{number}", "timestamp": iso(time)}
        for number, (time, kind, data) in enumerate(_events(conversation))
    )


WRITERS = [Writer("copilot-cli", "copilot-cli.jsonl", events)]
