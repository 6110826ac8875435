import json

from formats import Writer, as_document, as_lines
from formats.conversation import iso


def tool_of(call):
    return {
        "read": ("read_file", {"path": call.path}),
        "edit": ("edit", {"path": call.path, "old_string": call.old, "new_string": call.new}),
        "shell": ("bash", {"command": call.command}),
    }[call.action]


def chat_usage(request):
    counts = {"prompt_tokens": request.prompt_tokens, "completion_tokens": request.output_tokens}
    return counts | {"prompt_tokens_details": {"cached_tokens": request.cached_tokens}}


def chat_reply(request):
    named = ((call.id, *tool_of(call)) for call in request.calls)
    calls = [
        {"id": key, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for key, name, arguments in named
    ]
    return {"role": "assistant", "content": request.text or None, "tool_calls": calls}


def _openai(conversation):
    for request in conversation.requests:
        if request.user:
            yield {"role": "user", "content": request.user, "timestamp": iso(request.started)}
        logged = {"model": conversation.model, "usage": chat_usage(request), "timestamp": iso(request.answered)}
        yield chat_reply(request) | logged
        for call in request.calls:
            yield {"role": "tool", "tool_call_id": call.id, "content": call.output, "timestamp": iso(request.finished)}


def _anthropic(conversation):
    for request in conversation.requests:
        if request.user:
            yield {"role": "user", "content": request.user, "time": request.started.timestamp()}
        named = ((call.id, *tool_of(call)) for call in request.calls)
        content = [{"type": "text", "text": request.text}]
        content += [{"type": "tool_use", "id": key, "name": name, "input": given} for key, name, given in named]
        usage = {
            "input_tokens": request.prompt_tokens - request.cached_tokens,
            "cache_read_input_tokens": request.cached_tokens,
            "output_tokens": request.output_tokens,
        }
        yield {"id": f"msg_{request.id}", "role": "assistant", "content": content, "usage": usage}
        if results := [{"type": "tool_result", "tool_use_id": c.id, "content": c.output} for c in request.calls]:
            yield {"role": "user", "content": results, "time": request.finished.timestamp()}


def _listed(conversation):
    return as_lines([{"model": conversation.model, "messages": list(_anthropic(conversation))}])


WRITERS = [
    Writer("messages", "messages.jsonl", lambda conversation: as_lines(_openai(conversation))),
    Writer("messages", "messages.json", lambda conversation: as_document(list(_openai(conversation))), "document"),
    Writer("messages", "messages-listed.jsonl", _listed),
]
