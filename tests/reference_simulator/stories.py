"""Random conversations about a few files that really change."""

import json
from dataclasses import dataclass, replace

from made_up import FOLDER, Call, Chat, code, edit, fetch, grep, numbered, read, shell, text, write

# The models of one story share a tokenizer.
FAMILIES = (
    ("claude-sonnet-4-6", "claude-opus-4-6", "claude-sonnet-4-5"),
    ("claude-opus-4-8", "claude-haiku-5-5"),
    ("gpt-5.5", "gpt-6.2-sol"),
)
PAUSES_S = (299, 300, 301, 599, 601, 1799, 1800, 1801, 3599, 3600, 3601, 43_201)
UNCHANGED = "File unchanged since last read."
SUMMARY = "This session is being continued from a previous conversation that ran out of context. "
FILES = (f"{FOLDER}/a.py", f"{FOLDER}/b.py")
MAX_READS_OF_A_FILE = 12


def tool(name, tokens=200):
    return {"name": name, "description": f"Does {name}.\n{text(tokens)}", "input_schema": {}}


CORE = ("Read", "Grep", "Bash", "Edit", "Write", "read_tool_output")
TOOLS = tuple(
    tool(name) for name in (*CORE, "WebFetch", "BashOutput", "Skill", "EnterPlanMode", "ExitPlanMode", "Task")
)
SKILLS = tuple({"name": name, "content": text(300), "description": f"Knows {name}."} for name in ("pdf", "sql"))


@dataclass(frozen=True)
class Front:
    """The opening. A Claude Code log shows none of it, and only labels its changes."""

    tools: tuple = TOOLS
    system: str = "You are Claude Code.\n" + text(600) + "\n"
    clock: int = 0

    @property
    def volatile(self):
        return f"{self.clock:04} o'clock. " + text(40)


class Story:
    def __init__(self, random, name, requests, parent=None, openings=()):
        """`parent` is the session that it is a subagent of. Given `openings`, it is Claude Code's with one of them."""
        self.random = random
        self.captured = random.random() < 0.4 and not (parent or openings)
        """Logged as raw API calls, not by Claude Code."""
        self.models = random.choice(FAMILIES)
        opening = 3300 if self.captured else random.choice(openings or (1500, 3900, 9000, 20_000, 97_000, 197_000))
        window = random.choice((None, None, "short", "long"))
        self.chat = Chat(
            random.choice(self.models), opening, window, parent or name, FOLDER, agent=name if parent else ""
        )
        self.fronts, self._front = [], Front()
        self._files = {path: code(30, path[-4]).splitlines() for path in FILES}
        self._edits, self._reads, self._lineage, self._prompts = [], [], [], []
        self._serial = 0
        self._unrest = random.choice((0.3, 1, 2))
        self._rewindable = False
        self.chat.pause(random.choice((0, 1, 100, 400)) if openings else 0).ask(f"Start {name}.")
        for _ in range(requests):
            self._request()

    def _sometimes(self, chance):
        return self.random.random() < chance * self._unrest

    def _fresh(self, tokens):
        self._serial += 1
        return text(tokens, f"w{self._serial}")

    def _request(self):
        chat, random = self.chat, self.random
        before = (self._front, chat.model)
        label, rewound = self._interrupt() if self.fronts else (None, False)
        calls = [self._call() for _ in range(random.choice((0, 1, 1, 1, 2, 2, 3)))]
        cached = 0 if self._front != before[0] else None
        if self._sometimes(0.08):
            cached = min(chat.tokens, random.choice((0, random.randrange(chat.tokens), *self._prompts[-3:])))
        thinking = 0 if self.captured else random.choice((0, 0, 60))
        say = self._fresh(20) if not calls or random.random() < 0.5 else None
        self._prompts.append(chat.tokens)
        chat.reply(*calls, say=say, thinking=thinking, cached=cached, missed_for=label)
        self._lineage.append((len(self.fronts), bool(calls)))
        self.fronts.append(self._front)
        # In a log of raw calls, a dead end under another model or opening is read as a side call.
        self._rewindable = not self.captured or (before == (self._front, chat.model) and not rewound)
        self._asks = not calls

    def _interrupt(self):
        chat, random = self.chat, self.random
        if self._sometimes(0.15):
            chat.pause(random.choice(PAUSES_S))
        if self._sometimes(0.08):
            chat.switch(random.choice(self.models))
        if self._sometimes(0.03):
            chat.compact(SUMMARY + self._fresh(300))
            self._lineage.clear()
            return None, False
        targets = [place for place, (_, calls) in enumerate(self._lineage[:-1]) if not (calls and self.captured)]
        rewinds = bool(targets) and self._rewindable and self._sometimes(0.07)
        if rewinds:
            del self._lineage[random.choice(targets[-random.choice((2, 20)) :]) + 1 :]
            chat.rewind(self._lineage[-1][0])
        if rewinds or self._asks:
            for _ in range(random.choice((1, 1, 1, 8, 17, 18, 19))):
                chat.ask(self._fresh(random.choice((5, 50))))
        return self._change_front() if self._sometimes(0.06) else None, rewinds

    def _change_front(self):
        front, roll = self._front, self.random.random()
        if roll < 0.5:
            self._front = replace(front, clock=front.clock + 1)
            return "system_changed"
        if roll < 0.75 and self.captured:
            self._front = replace(front, tools=tuple(self.random.sample(front.tools, len(front.tools))))
            return None
        self._front = replace(front, tools=(*front.tools, tool(f"mcp__tool_{len(front.tools)}")))
        return "tools_changed"

    def _call(self):
        random = self.random
        path = random.choice((FILES[0], *FILES))
        make = random.choices((self._read, self._edit, self._search, self._other), (5, 4, 1, 3))[0]
        return make(path)

    def _read(self, path):
        random = self.random
        if self._reads.count(path) == MAX_READS_OF_A_FILE:
            return self._search(path)
        first, count = random.choice(((1, 30), (1, 30), (1, 4), (1, 15), (11, 15), (21, 10)))
        if random.random() < 0.08:
            return read(path, UNCHANGED, first)
        self._reads.append(path)
        body = "\n".join(self._files[path][first - 1 : first - 1 + count])
        if random.random() < 0.2:
            return shell(f"sed -n '{first},{first + count - 1}p' {path}", body)
        return read(path, numbered(body, first), first, failed=random.random() < 0.05)

    def _search(self, path):
        lines = list(enumerate(self._files[path], 1))[: self.random.choice((8, 20))]
        found = "\n".join(f"{path}:{number}:{line}" for number, line in lines)
        return grep(self.random.choice((path, FOLDER)), found)

    def _edit(self, path):
        random, roll = self.random, self.random.random()
        self._serial += 1
        if roll < 0.1:
            self._files[path] = code(30, f"v{self._serial}").splitlines()
            return write(path, "\n".join(self._files[path]))
        first, count = random.randrange(20), random.choice((1, 4, 6, 10))
        old = "\n".join(self._files[path][first : first + count])
        new = code(count, f"v{self._serial}", first).rstrip()
        if roll < 0.2:
            return edit(path, old, new, failed=True)
        if roll < 0.4 and self._edits and self._edits[-1][2] in "\n".join(self._files[self._edits[-1][0]]):
            path, new, old = self._edits[-1]
        self._edits.append((path, old, new))
        self._files[path] = "\n".join(self._files[path]).replace(old, new).split("\n")
        return edit(path, old, new)

    def _other(self, _):
        random = self.random
        output = self._fresh(random.choice((10, 100, 400, 900, 2000)))
        return random.choice(
            (
                shell("make", output),
                shell("make", text(200, "same")),
                shell("make", output, failed=True),
                shell("make", background=True),
                fetch(text(random.choice((50, 51, 500)), "page")),
                Call("read_tool_output", {}, output),
                Call("Skill", {"skill": random.choice(SKILLS)["name"]}),
                Call(random.choice(("BashOutput", "EnterPlanMode", "ExitPlanMode")), {}),
            )
        )

    def exchanges(self):
        """For each request: the lines in its prompt, and the lines of its reply."""
        by_uuid, replies = {line["uuid"]: line for line in self.chat.lines}, {}
        for line in self.chat.lines:
            if line["type"] == "assistant":
                replies.setdefault(line["requestId"], []).append(line)
        for reply in replies.values():
            sent, line = [], reply[0]
            while line := by_uuid.get(line["parentUuid"]):
                sent[:0] = [line] * (line["type"] != "system")
            yield sent, reply

    def usage(self, number, reply):
        """Added tools make a captured prompt longer."""
        usage = dict(reply[0]["message"]["usage"])
        if self.captured:
            usage["input_tokens"] += 500 * (len(self.fronts[number].tools) - len(TOOLS))
        return usage

    def save(self, folder):
        if not self.captured:
            return self.chat.save(folder / self.chat.session / "subagents" if self.chat.agent else folder)
        calls = []
        for number, (sent, reply) in enumerate(self.exchanges()):
            front, message = self.fronts[number], reply[0]["message"]
            body = {"model": message["model"], "system": front.system + front.volatile, "tools": front.tools}
            body["messages"] = [{key: line["message"][key] for key in ("role", "content")} for line in sent]
            response = {"id": message["id"], "usage": self.usage(number, reply), "stop_reason": "end_turn"}
            response["content"] = [line["message"]["content"][0] for line in reply]
            calls.append({"timestamp": reply[0]["timestamp"], "request": {"body": body}, "response": response})
        path = folder / f"{self.chat.session}.jsonl"
        path.write_text("".join(json.dumps(call) + "\n" for call in calls), encoding="utf-8")
        return path
