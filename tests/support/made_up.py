"""Writes made-up Claude Code transcripts.

    chat = Chat(opening=10_000)
    chat.ask(text(100)).reply(read("a.py", code(50))).reply()
    chat.pause(600).ask(text(100)).reply(cached=0)
    path = chat.save(tmp_path)

Each `reply` is one request. Unless it is told otherwise, its usage counts four bytes a token and reads what its
model's last request cached.
"""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count

BYTES_A_TOKEN = 4
CALL_TOKENS = 50
"""Calls are padded to a multiple of this, to keep sums round."""
FOLDER = "/made-up"
START = datetime(2026, 10, 1, 9, tzinfo=UTC)
WINDOW_S = {"short": 300, "long": 3600}


def text(tokens, word="word"):
    size = tokens * BYTES_A_TOKEN
    return (f"{word} " * size)[:size]


def code(lines, name="a", first=1):
    """Distinct lines of 40 bytes, or 10 tokens, each."""
    return "".join(f"{name}_{number} = ".ljust(39, "0") + "\n" for number in range(first, first + lines))


def numbered(body, first=1):
    """A file as the Read tool shows it, which adds 7 bytes to each line."""
    return "".join(f"{number:6}\t{line}" for number, line in enumerate(body.splitlines(keepends=True), first))


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict
    result: str = "done"
    failed: bool = False
    agent: str = ""

    @property
    def padded(self):
        arguments = self.arguments | {"description": ""}
        return arguments | {"description": "." * (-len(self.tool + _json(arguments)) % (CALL_TOKENS * BYTES_A_TOKEN))}


def read(path, result, offset=1, failed=False):
    return Call("Read", {"file_path": path, "offset": offset}, result, failed)


def grep(path, result):
    return Call("Grep", {"pattern": "=", "path": path}, result)


def fetch(result):
    return Call("WebFetch", {"url": "https://example.com"}, result)


def shell(command, result="done", failed=False, background=False):
    return Call("Bash", {"command": command, "run_in_background": background}, result, failed)


def edit(path, old, new, failed=False):
    return Call("Edit", {"file_path": path, "old_string": old, "new_string": new}, failed=failed)


def write(path, content, failed=False):
    return Call("Write", {"file_path": path, "content": content}, failed=failed)


def delegate(agent, result="done"):
    return Call("Task", {"prompt": "look"}, result, agent=agent)


@dataclass
class Chat:
    model: str = "claude-sonnet-4-6"
    opening: int = 10_000
    """Tokens of system text and tool definitions, which these logs do not show."""
    window: str | None = "short"
    """The one that the recording wrote to; None for no cache use."""
    session: str = "made-up"
    project: str = FOLDER
    branch: str = "main"
    version: str = "2.0.30"
    now: datetime = START
    step_s: float = 10
    """From the start of one request to the start of the next, unless `pause` says otherwise."""
    agent: str = ""
    lines: list = field(default_factory=list)
    subagents: list = field(default_factory=list)

    def __post_init__(self):
        self._ids = count(1)
        self._parent, self.tokens = None, self.opening
        self._ends, self._cached = [], {}
        self._unsent, self._started = [], None

    def ask(self, words="Go on, then."):
        self._send("user", {"role": "user", "content": words}, words)
        return self

    def reply(self, *calls, say=None, thinking=0, prompt=None, cached=None, output=100, missed_for=None):
        """One request, and its calls' results.

        `thinking`, `prompt`, `cached` and `output` are tokens. `missed_for` is the API's own label for a miss,
        `system_changed` or `tools_changed`.
        """
        for line in self._unsent:
            line["timestamp"] = self._stamp()
        self._unsent, self._started = [], self.now
        self.tokens = self.tokens if prompt is None else prompt
        number = f"{self.session}{self.agent}-{next(self._ids)}"
        message = {"role": "assistant", "id": f"msg_{number}", "model": self.model}
        message |= {"usage": self._usage(cached, output), "stop_reason": "tool_use" if calls else "end_turn"}
        if missed_for:
            message["diagnostics"] = {"cache_miss_reason": {"type": missed_for}}

        say = "Done" if say is None and not calls else say
        parts = [({"type": "thinking", "thinking": ""}, text(thinking))] * bool(thinking)
        parts += [({"type": "text", "text": say}, say)] * bool(say)
        for place, call in enumerate(calls):
            use = {"type": "tool_use", "id": f"toolu_{number}-{place}", "name": call.tool, "input": call.padded}
            parts.append((use, call.tool + _json(call.padded)))
        for part, words in parts:
            self._add("assistant", message | {"content": [part]}, words, requestId=f"req_{number}")
        for place, call in enumerate(calls):
            part = {"type": "tool_result", "tool_use_id": f"toolu_{number}-{place}", "content": call.result}
            extra = {"toolUseResult": {"agentId": call.agent}} if call.agent else {}
            self._send("user", {"role": "user", "content": [part | {"is_error": call.failed}]}, call.result, **extra)
        self._ends.append((self._parent, self.tokens, self._cached[self.model][0]))
        self.now += timedelta(seconds=self.step_s)
        return self

    def turns(self, times, tokens=99):
        """Plain exchanges. Each adds `tokens` from the user and one from the reply."""
        for _ in range(times):
            self.ask(text(tokens)).reply()
        return self

    def pause(self, seconds):
        """The next request starts this long after the last one did."""
        self.now = (self._started or self.now) + timedelta(seconds=seconds)
        return self

    def switch(self, model):
        self.model = model
        return self

    def compact(self, summary="A summary."):
        self._add("system", None, "", subtype="compact_boundary", parentUuid=None, logicalParentUuid=self._parent)
        self.tokens = self.opening
        self._cut_cache(self.opening)
        self._send("user", {"role": "user", "content": summary}, summary, isCompactSummary=True)
        return self

    def resume(self):
        self._add("attachment", None, "", attachment={"type": "hook_success", "hookName": "SessionStart:resume"})
        return self

    def rewind(self, to):
        """Go on from the reply, and results, of this request. The first is 0."""
        self._parent, self.tokens, prompt = self._ends[to]
        self._cut_cache(prompt)
        return self

    def subagent(self, agent, **changes):
        """A chat of its own, starting now, which is saved with this one."""
        shared = {name: getattr(self, name) for name in ("model", "session", "project", "branch", "version", "now")}
        self.subagents.append(Chat(**shared | changes, agent=agent))
        return self.subagents[-1]

    def save(self, folder):
        path = folder / (f"agent-{self.agent}.jsonl" if self.agent else f"{self.session}.jsonl")
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(_json(line) + "\n" for line in self.lines), encoding="utf-8")
        for subagent in self.subagents:
            subagent.save(folder / self.session / "subagents")
        return path

    def _usage(self, cached, output):
        prompt = self.tokens
        kept, since = self._cached.get(self.model, (0, self.now))
        self._cached[self.model] = prompt, self.now
        if self.window is None:
            return {"input_tokens": prompt, "output_tokens": output}
        if cached is None:
            cached = min(kept, prompt) * ((self.now - since).total_seconds() <= WINDOW_S[self.window])
        return {
            "input_tokens": 0,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": prompt - cached,
            "cache_creation": {"ephemeral_1h_input_tokens": (prompt - cached) * (self.window == "long")},
            "output_tokens": output,
        }

    def _cut_cache(self, tokens):
        self._cached = {model: (min(kept, tokens), since) for model, (kept, since) in self._cached.items()}

    def _send(self, *line, **extra):
        self._add(*line, **extra)
        self._unsent.append(self.lines[-1])

    def _add(self, kind, message, words, **extra):
        uuid = f"{self.session}{self.agent}-{next(self._ids)}"
        line = {"parentUuid": self._parent, "isSidechain": bool(self.agent), "type": kind, "uuid": uuid}
        line |= {"cwd": self.project, "sessionId": self.session, "version": self.version, "gitBranch": self.branch}
        line |= {"timestamp": self._stamp(), "message": message} | ({"agentId": self.agent} if self.agent else {})
        self.lines.append(line | extra)
        self._parent = uuid
        self.tokens += -(-len(words.encode()) // BYTES_A_TOKEN)

    def _stamp(self):
        return self.now.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _json(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
