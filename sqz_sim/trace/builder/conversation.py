"""What a reader hands to the builder: requests as a tree of steps, each with the content that it adds."""

from collections.abc import Sequence
from contextvars import ContextVar
from operator import add
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import astuple
from xxhash import xxh3_64_intdigest

from sqz_sim.trace import Action, Kind, PrefixChange, Shows, ThreadKind
from sqz_sim.trace.builder.tool_use import ToolUse
from sqz_sim.trace.definitions import Definition

_REPEATABLE = frozenset({Action.READ, Action.SEARCH, Action.LOOKUP, Action.FETCH, Action.RETRIEVE})
_VIEWS = frozenset({Action.READ, Action.SEARCH})
_TOOL_CALL, _TOOL_RESULT = Kind.TOOL_CALL, Kind.TOOL_RESULT
_encode = msgspec.json.Encoder().encode


class Log(Protocol):
    path: Path
    line_number: int
    is_midway: bool


being_read: ContextVar[Log | None] = ContextVar("being_read", default=None)


class Item(Struct, gc=False, eq=False):
    """One block of content. Hidden thinking, images and documents have size 0 and are sized from usage."""

    kind: Kind
    size: int = 0
    use: ToolUse | None = None
    body_size: int = 0
    digest: int = 0
    view: bytes | None = None
    """The body of a read or search, kept until the file's edits have been matched against it."""
    failed: bool = False
    is_pointer: bool = False
    """The agent's own stub for an unchanged file, which points at its latest read."""
    carried: bool = False
    """Content that an earlier request already sent, now at a new place."""
    tokens: int = 0
    """The size of hidden thinking, where the log counts it."""
    content: Any = b""
    """Its text or a result's body as UTF-8, or a call's arguments as JSON. Kept only while the log is read."""
    instructions: bool = False
    """It holds the user's standing instructions, such as a project's file for agents."""
    log: Log | None = None
    line: int = 0
    """That of a call or result, if its reader goes line by line."""
    last_calls: Sequence["Item"] = ()
    """The calls that answered the prompt which this block ends, if no later prompt carries them."""


def utf8_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def text_item(kind: Kind, text: str) -> Item:
    return Item(kind, len(data := text.encode()), content=data)


def call_item(use: ToolUse, arguments: Any) -> Item:
    use.arguments = encoded = Raw(_encode(arguments))
    return _placed(Item(_TOOL_CALL, len(use.tool) + len(encoded), use, content=encoded))


def _placed(item: Item) -> Item:
    if log := being_read.get():
        item.log, item.line = log, log.line_number * log.is_midway
    return item


def result_item(use: ToolUse, text: str, failed: bool = False, body: str | None = None) -> Item:
    """`text` is what the model received; `body` is that without the agent's volatile wrapper, if it has one."""
    data = (text if body is None else body).encode()
    if body is None or text.startswith(body):
        # Encoding a long text a second time is worth avoiding.
        size = len(data) + (0 if body is None else utf8_size(text[len(body) :]))
    else:
        size = utf8_size(text)
    if failed or use.action not in _REPEATABLE:
        return _placed(Item(_TOOL_RESULT, size, use, len(data), failed=failed, content=data))
    view = data if use.action in _VIEWS else None
    return _placed(
        Item(_TOOL_RESULT, max(size, len(data)), use, len(data), xxh3_64_intdigest(data), view, content=data)
    )


class Opening(Struct, frozen=True, gc=False):
    """The front of a prompt, as far as the log shows it."""

    system: str = ""
    tools: tuple[Definition, ...] = ()


class Usage(Struct, frozen=True, gc=False):
    """Five disjoint counts."""

    input: int = 0
    read: int = 0
    write_short: int = 0
    write_long: int = 0
    output: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.read + self.write_short + self.write_long

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))


class Origin(Struct, gc=False, eq=False):
    """Whose conversation this is. Steps of one conversation share one."""

    agent: str
    version: str = ""
    session: str = ""
    project: str = ""
    kind: ThreadKind = ThreadKind.MAIN
    subagent: str = ""
    defers_tools: bool = False
    shows: Shows = Shows.MESSAGES
    tool_names: tuple[str, ...] = ()
    """The tools on offer, where the log names them without their definitions."""


class Step(Struct, eq=False, kw_only=True):
    """One request. Its prompt is its parent's, then the parent's reply, then `sent`."""

    origin: Origin
    parent: "Step | None" = None
    key: str
    """Equal for copies of this request in any file of this format, and for no other request."""
    reply_id: str | None = None
    """The provider's id for the reply, as logged, by which other logs know this request."""
    model: str
    time_ms: int | None
    """When the request started."""
    usage: Usage | None
    """None if none was logged. Beside steps that have usage, this one is then only context, and an unlogged call."""
    sent: list[Item] = []
    reply: list[Item] = []
    branch: str = ""
    variant: str = ""
    """Price context such as `speed=fast`, comma-separated."""
    compacted: bool = False
    """The history is gone, the parent's reply too: `sent` is all that follows the opening."""
    dropped: Sequence[Item] = ()
    """Earlier items that the agent took out of the history."""
    opening: Opening | None = None
    """Set on every step of a log that shows it."""
    labelled_change: PrefixChange = PrefixChange.NONE
    """A change of tools or system text that the log names without showing it."""
    output_is_floor: bool = False
    unlogged_calls: int = 0
    restored_bytes: int = 0
    """Bytes that the items hold but that the recording agent's own savings kept out of this prompt."""
    searches: int = 0
    """Web searches that the provider ran, which cost a fee each."""
    logged_output: int = 0
    """The output count of a step that has no other usage."""
    surely_called: bool = True
    """False for what may be only the rest of a reply, or the agent's own words. Without usage it is no missing call."""
    is_ping: bool = False
    """It repeats its parent's prompt, only to keep the cache alive."""
    resumed: bool = False
    """The agent was started again since the step before."""
    is_spread: bool = False
    """`usage` is this request's part of a stated total."""


class Total(Struct, kw_only=True):
    """What a log states that one model has used so far in a session, whatever its requests show.

    Totals are compared with the session's requests once all files are read, so a reader never subtracts anything.
    """

    origin: Origin
    counter: str
    """What kept the count. Of a session's counters the largest holds. With none, this is usage apart from any
    request, such as the sum of a tool's own calls, and is billed as it stands, once for each `run`."""
    run: str = ""
    """What the count started with, as an id that no other run has; empty for the whole session. Totals of one run
    are snapshots, and those of different runs add up."""
    model: str
    usage: Usage
    searches: int = 0
    time_ms: int | None = None
    branch: str = ""
    variant: str = ""
    is_complete: bool = False
    """It also counts subagents, and calls that have no line of their own."""
