import json

from formats import Writer, as_document
from formats.messages import chat_usage


def command_of(call):
    """The agent has only a shell."""
    if call.action == "edit":
        changes = "".join(
            f"{sign}{line}\n" for sign, text in (("-", call.old), ("+", call.new)) for line in text.split("\n")
        )
        return f"apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: {call.path}\n@@\n{changes}*** End Patch\nEOF"
    return call.command or f"cat {call.path}"


def observation(output, code=0):
    return f"<returncode>{code}</returncode>\n<output>\n{output}</output>"


def _messages(conversation):
    for request in conversation.requests:
        if request.user:
            yield {"role": "user", "content": request.user}
        functions = [{"name": "bash", "arguments": json.dumps({"command": command_of(c)})} for c in request.calls]
        calls = [{"id": call.id, "function": function} for call, function in zip(request.calls, functions, strict=True)]
        response = {"id": f"gen-{request.id}", "model": conversation.model, "usage": chat_usage(request)}
        extra = {"response": response | {"created": int(request.started.timestamp())}}
        yield {"role": "assistant", "content": request.text, "tool_calls": calls, "extra": extra}
        for call in request.calls:
            yield {"role": "tool", "tool_call_id": call.id, "content": observation(call.output)}
    yield {"role": "exit", "content": "", "extra": {"exit_status": "Submitted"}}


def write(conversation):
    config = {"model": {"model_name": conversation.model}, "environment": {"cwd": conversation.folder}}
    info = {"model_stats": {"api_calls": len(conversation.requests)}, "config": config, "mini_version": "2.4.6"}
    messages = list(_messages(conversation))
    return as_document({"info": info, "messages": messages, "trajectory_format": "mini-swe-agent-1.1"})


WRITERS = [Writer("mini-swe-agent", "mini-swe-agent.json", write, "document")]
