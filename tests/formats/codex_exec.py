"""This format has no requests, so it has a list of its own, which the tests of every request leave out."""

from formats import Writer, as_lines


def _events(conversation):
    yield {"type": "thread.started", "thread_id": conversation.session}
    usage = dict.fromkeys(("input_tokens", "cached_input_tokens", "output_tokens"), 0)
    for request in conversation.requests:
        if request.user:
            yield {"type": "turn.started"}
        counts = (request.prompt_tokens, request.cached_tokens, request.output_tokens)
        usage = {name: so_far + count for (name, so_far), count in zip(usage.items(), counts, strict=True)}
        for call in (call for call in request.calls if call.command):
            item = {"type": "command_execution", "command": call.command, "aggregated_output": call.output}
            yield {"type": "item.completed", "item": item}
        if not request.calls:
            yield {"type": "item.completed", "item": {"type": "agent_message", "text": request.text}}
            yield {"type": "turn.completed", "usage": usage}


def output(conversation):
    return as_lines(_events(conversation))


PARTIAL = [Writer("codex-exec", "codex-exec.jsonl", output)]
