"""One made-up conversation in no format, in which every layer that works on tool results has something to save.

The model has a cache that bills no writes, because every format can record that.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

MODEL = "gpt-5.4"
FOLDER = "/home/dev/shop"
OPENING_TOKENS = 6000
BYTES_A_TOKEN = 4
CACHE_STEP_TOKENS = 128
PAUSE_S = 2 * 3600


@dataclass(frozen=True)
class Call:
    """A `read` of all of `path`, an `edit` of it from `old` to `new`, or a `shell` command that is not a read."""

    id: str
    action: str
    output: str
    path: str = ""
    old: str = ""
    new: str = ""
    command: str = ""


@dataclass(frozen=True)
class Request:
    id: str
    user: str
    """What the user typed just before it. Empty where it follows the results of the request before."""
    text: str
    calls: tuple[Call, ...]
    started: datetime
    """Also the time of the user's message."""
    answered: datetime
    finished: datetime
    """When its calls returned, which is the start of the next request unless the user speaks."""
    prompt_tokens: int
    cached_tokens: int
    """A part of `prompt_tokens`."""
    output_tokens: int


@dataclass(frozen=True)
class Conversation:
    session: str
    requests: tuple[Request, ...]
    model: str = MODEL
    folder: str = FOLDER


def iso(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def milliseconds(moment):
    return round(moment.timestamp() * 1000)


def _lines(name, numbers):
    return "\n".join(f"{name}_{n:04} = total_of(basket, rate={n * 7 % 100:02}, rounding=HALF_EVEN)" for n in numbers)


def _script(scale):
    """What the user typed, what the model said and what it called, for each request."""

    def read(path, text):
        return {"action": "read", "path": f"{FOLDER}/{path}", "output": text}

    def shell(command, output):
        return {"action": "shell", "command": command, "output": output}

    def lines(name, count):
        return _lines(name, range(max(2, round(count * scale))))

    prices, old = lines("price", 150), lines("legacy", 60)
    changed = prices.replace("price_0001 = total_of", "price_0001 = gross_of")
    edit = {"action": "edit", "path": f"{FOLDER}/cart.py", "old": old, "new": "legacy = None", "output": "Done."}
    # Of seven views the newest five stay, so the edit clears two. No two are equal, so none is a receipt.
    views = [read("cart.py", f"{lines(f'draft{n}', 20)}\n{old}\nversion = {n}") for n in range(7)]
    suites = [shell(f"make {name}", lines(name, count)) for name, count in (("unit", 290), ("web", 360), ("e2e", 430))]
    return [
        ("Tidy the pricing code.", "", [read("prices.py", prices)]),
        ("", "", [read("prices.py", prices)]),
        ("", "", [shell("make format", "1 file changed")]),
        ("", "", [read("prices.py", changed)]),
        *(("", "", [view]) for view in views),
        ("", "", [edit]),
        ("", "The old block is gone.", []),
        ("Now run every suite.", "", suites),
        ("", "", [shell("make lint", "No findings")]),
        ("", "", [shell("make types", "No errors")]),
        ("", "Every suite passes.", []),
    ]


def conversation(number=0, scale=1.0, script=None):
    """Each `number` gives the same work with other ids, on another day. A small `scale` shortens the files."""
    session = f"0199a000-0000-7000-8000-{number:012}"
    clock = datetime(2026, 6, 1, 9, tzinfo=UTC) + timedelta(days=number)
    requests, prompt, previous_prompt = [], OPENING_TOKENS, 0
    for place, (user, text, actions) in enumerate(script or _script(scale)):
        calls = tuple(Call(f"call_{number}_{place}_{n}", **action) for n, action in enumerate(actions))
        if user and requests:
            clock += timedelta(seconds=PAUSE_S)
        prompt += len(user) // BYTES_A_TOKEN
        cached = 0 if user else previous_prompt // CACHE_STEP_TOKENS * CACHE_STEP_TOKENS
        output = (len(text) + sum(100 + len(call.old + call.new) for call in calls)) // BYTES_A_TOKEN
        times = clock, clock + timedelta(seconds=6), clock + timedelta(seconds=10)
        requests.append(Request(f"{number}_{place}", user, text, calls, *times, prompt, cached, output))
        clock, previous_prompt = times[2], prompt
        prompt += output + sum(10 + len(call.output) // BYTES_A_TOKEN for call in calls)
    return Conversation(session, tuple(requests))
