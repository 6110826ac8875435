"""Made-up lines of a headless Claude Code run. Usage is (uncached, read, written, output)."""

import json
from itertools import count

from formats import as_lines

SONNET, HAIKU = "claude-sonnet-4-6", "claude-haiku-4-5"
"""A million tokens cost $3, $0.30 to read, $3.75 or $6 to write, and $15 of output; a third of that for Haiku."""
_API_NAMES = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
_TOTAL_NAMES = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
_uuids = count()


def usage(counts, **more):
    return dict(zip(_API_NAMES, counts, strict=True)) | more


def model_usage(by_model, **more):
    return {model: dict(zip(_TOTAL_NAMES, counts, strict=True)) | more for model, counts in by_model.items()}


def init(version="2.1.200", tools=("Bash", "Read"), session="run"):
    line = {"type": "system", "subtype": "init", "cwd": "/made-up", "session_id": session, "model": SONNET}
    return line | {"tools": list(tools), "claude_code_version": version}


def reply(name, counts, says="Done.", model=SONNET, session="run", agent=None, **more):
    message = {"id": f"msg_01{name}", "model": model, "content": [{"type": "text", "text": says}], "stop_reason": None}
    line = {"type": "assistant", "message": message | {"usage": usage(counts)} | more}
    return line | {"parent_tool_use_id": agent, "session_id": session, "uuid": f"line-{next(_uuids)}"}


def event(body, session="run", agent=None):
    line = {"type": "stream_event", "event": body, "session_id": session, "parent_tool_use_id": agent}
    return line | {"uuid": f"line-{next(_uuids)}"}


def result(by_model, turn=None, session="run", long=0, **more):
    """The turn is the first model's total, unless it is given."""
    turn = usage(turn or next(iter(by_model.values())), cache_creation={"ephemeral_1h_input_tokens": long})
    line = {"type": "result", "subtype": "success", "usage": turn, "modelUsage": model_usage(by_model, **more)}
    return line | {"session_id": session, "uuid": f"line-{next(_uuids)}"}


def cost_state(by_model, session="made-up", start=1_790_000_000_000):
    return {"type": "cost-state", "sessionId": session, "startTime": start, "modelUsage": model_usage(by_model)}


def save(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_lines(lines) if path.suffix == ".jsonl" else json.dumps(lines, indent=1).encode())
    return path


def tokens(bill):
    written = bill.cache_write_short_tokens + bill.cache_write_long_tokens
    return bill.input_tokens, bill.cache_read_tokens, written, bill.output_tokens
