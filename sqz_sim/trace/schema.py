"""Every table and column of a trace, declared once. Rows are grouped by thread, in order.

A stored part that lacks a table has no rows of it, and one that lacks a column has its default, which means unknown.
"""

import struct
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import cache
from itertools import starmap
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, fields

FORMAT_VERSION = 2
"""Of the store."""


class FileStatus(IntEnum):
    READ = 0
    IGNORED = 1
    UNREADABLE = 2


class ThreadKind(IntEnum):
    MAIN = 0
    SUBAGENT = 1
    SIDE_CALL = 2


class Shows(IntEnum):
    """How much of a thread its log holds, from most to least."""

    MESSAGES = 0
    SIZES = 1
    """Each request's usage and the request that it follows: enough for cache modes, but not for layers."""
    BILL = 2
    """Usage alone."""


class Recorder(IntEnum):
    """Who writes a format. Of two records of one request, the earlier here is billed."""

    AGENT = 0
    OBSERVER = 1
    """A proxy or telemetry, which sees calls that the agent may log too."""
    CONVERTER = 2
    """It rewrites an agent's log, under the same session id."""


class Kind(IntEnum):
    """What a block holds. The first three make up the opening of a prompt."""

    TOOL_DEFINITIONS = 0
    UNSEEN_OPENING = 1
    SYSTEM = 2
    USER = 3
    REMINDER = 4
    SUMMARY = 5
    ASSISTANT = 6
    THINKING = 7
    TOOL_CALL = 8
    TOOL_RESULT = 9
    IMAGE = 10
    DOCUMENT = 11
    UNSEEN = 12


class Action(IntEnum):
    """What a tool call does, whatever the agent calls the tool."""

    NONE = 0
    READ = 1
    SEARCH = 2
    LOOKUP = 3
    FETCH = 4
    RETRIEVE = 5
    EDIT = 6
    WRITE = 7
    SHELL = 8
    BACKGROUND = 9
    DELEGATE = 10
    SKILL = 11
    OTHER = 12


class PrefixChange(IntEnum):
    """Why a prompt is not simply the one before it with more at the end."""

    NONE = 0
    COMPACTION = 1
    REWIND = 2
    HISTORY_EDITED = 3
    THINKING_DROPPED = 4
    REORDERED = 5
    SYSTEM_TEXT = 6
    TOOLS = 7


class LinkKind(IntEnum):
    EDIT = 0
    OVERWRITE = 1
    REREAD = 2
    POINTER = 3


class Column(NamedTuple):
    code: str
    """The `struct` format character."""
    meaning: str
    row_of: str | None = None
    """The table whose row number this holds."""
    labelled: bool = False
    """A digest whose text, where it may be shown, is in the trace's names."""
    enum: type[IntEnum] | None = None


def _count(meaning: str) -> Column:
    return Column("i", meaning)


def _flag(meaning: str) -> Column:
    return Column("?", meaning)


def _digest(meaning: str) -> Column:
    return Column("Q", meaning)


def _label(meaning: str) -> Column:
    return Column("Q", meaning, labelled=True)


def _row(table: str, meaning: str) -> Column:
    return Column("i", meaning, row_of=table)


def _one_of(enum: type[IntEnum], meaning: str) -> Column:
    return Column("B", meaning, enum=enum)


_THREAD = _row("threads", "The thread")


class FileRow(Struct, gc=False):
    path: Annotated[int, _digest("The file's path")]
    status: Annotated[int, _one_of(FileStatus, "Whether it was read")]
    source: Annotated[int, _label("Its format, or why it is unreadable")] = 0
    bytes: Annotated[int, Column("q", "Its size on disk")] = 0
    skipped_lines: Annotated[int, _count("Lines or records that could not be read")] = 0
    first_skipped_line: Annotated[int, _count("The number of the first of those")] = 0
    skipped_usage: Annotated[int, _count("Skipped lines that held usage")] = 0
    unlogged_calls: Annotated[
        int, _count("Calls that logged no usage, where the file has no request to note them on")
    ] = 0
    refers_to_others: Annotated[bool, _flag("It names other logs that are read with it, so every run reads it")] = False


class ThreadRow(Struct, gc=False):
    path: Annotated[int, _digest("The file that it came from")]
    kind: Annotated[int, _one_of(ThreadKind, "Main thread, subagent or side call")]
    source: Annotated[int, _label("The log's format")]
    agent: Annotated[int, _label("The agent that wrote the log")]
    version: Annotated[int, _label("The agent's version")]
    session: Annotated[int, _label("The session's id")]
    subagent: Annotated[int, _digest("The subagent's id, or 0")]
    project: Annotated[int, _digest("The working folder")]
    defers_tools: Annotated[bool, _flag("The agent already loads tool definitions on demand")]
    shows: Annotated[int, _one_of(Shows, "Whether the log holds its messages, only their sizes, or only the bill")] = 0
    format_version: Annotated[int, _count("That of the store when it was read. Keys may differ between versions")] = 1


class RequestRow(Struct, gc=False):
    thread: Annotated[int, _THREAD]
    key: Annotated[int, _digest("The same for every copy of one request in one format")]
    time_ms: Annotated[int, Column("q", "Start, in milliseconds since 1970 UTC; 0 if the log has no times")]
    model: Annotated[int, _label("The model's id")]
    variant: Annotated[int, _label("Service tier, speed and region, as key=value pairs")]
    branch: Annotated[int, _digest("The git branch")]
    input_tokens: Annotated[int, _count("Recorded uncached input")] = 0
    cache_read_tokens: Annotated[int, _count("Recorded cache reads")] = 0
    cache_write_short_tokens: Annotated[int, _count("Recorded writes to the short window")] = 0
    cache_write_long_tokens: Annotated[int, _count("Recorded writes to the long window")] = 0
    output_tokens: Annotated[int, _count("Recorded output")] = 0
    prompt_tokens: Annotated[int, _count("The whole prompt, with any saving of the recording agent undone")] = 0
    opening_tokens: Annotated[int, _count("Tool definitions and system text at its front")] = 0
    shared_tokens: Annotated[int, _count("Leading tokens of history in common with the request before")] = 0
    extends: Annotated[int, _row("requests", "The latest request whose history is still whole in this one")] = 0
    history_change: Annotated[int, _one_of(PrefixChange, "Why that is not the request before")] = 0
    opening_change: Annotated[int, _one_of(PrefixChange, "How the opening differs from that of the request before")] = 0
    opening_shared_tokens: Annotated[int, _count("Leading tokens of a changed opening that stayed the same")] = 0
    volatile_tokens: Annotated[int, _count("System text that changed, where the log shows it")] = 0
    positions: Annotated[int, _count("Places in the prompt that could take a cache breakpoint")] = 0
    unlogged_calls: Annotated[int, _count("Calls before this one that logged no usage, such as compactions")] = 0
    estimated: Annotated[bool, _flag("The log has no usage, so sizes come from bytes")] = False
    output_is_floor: Annotated[bool, _flag("The output count is a stream's placeholder")] = False
    spread: Annotated[bool, _flag("The counts are this request's part of a stated total, by size")] = False
    searches: Annotated[int, _count("Web searches that the provider ran for it")] = 0
    reply_tokens: Annotated[int, _count("The estimated size of the reply, where the output count is a placeholder")] = 0
    reply: Annotated[int, _digest("The provider's id for the reply, or 0 if the log has none")] = 0
    ping: Annotated[bool, _flag("It repeats the request before, only to keep the cache alive")] = False
    resumed: Annotated[bool, _flag("The log shows that the agent was started again since the request before")] = False


class BlockRow(Struct, gc=False):
    """Within a thread, blocks are in prompt order."""

    thread: Annotated[int, _THREAD]
    first: Annotated[int, _row("requests", "The first request that carries it")]
    end: Annotated[int, _row("requests", "The first request after that which does not")]
    kind: Annotated[int, _one_of(Kind, "What it holds")]
    bytes: Annotated[int, _count("Its size as UTF-8")] = 0
    tokens: Annotated[int, _count("Its share of the recorded prompt")] = 0
    tool: Annotated[int, _label("The tool of a call or result")] = 0
    action: Annotated[int, _one_of(Action, "What that tool did")] = 0
    body_bytes: Annotated[int, _count("A result's size without the agent's wrapper")] = 0
    digest: Annotated[int, _digest("A repeatable result's body, or the id of a subagent that reports here")] = 0
    file: Annotated[int, _digest("The file read or changed, or the skill used")] = 0
    first_line: Annotated[int, _count("First line of a read, or 0")] = 0
    last_line: Annotated[int, _count("Last line of a read, or 0")] = 0
    failed: Annotated[bool, _flag("The call failed or was denied")] = False
    carried: Annotated[bool, _flag("Sent again after a compaction or a change of history")] = False
    needs_known: Annotated[bool, _flag("The needs that only this result can meet were looked for")] = False
    command: Annotated[int, _label("What a shell ran, such as `git diff`, if it is well known, and else `other`")] = 0
    instructions: Annotated[bool, _flag("It is known to hold the user's instruction files")] = False


class ToolRow(Struct, gc=False):
    thread: Annotated[int, _THREAD]
    block: Annotated[int, _row("blocks", "The block of definitions that holds it")]
    tool: Annotated[int, _label("The tool's name")]
    bytes: Annotated[int, _count("Its whole definition; 0 where the log gives only its name")]
    menu_bytes: Annotated[int, _count("One line with its name and purpose")]


class LinkRow(Struct, gc=False):
    thread: Annotated[int, _THREAD]
    kind: Annotated[int, _one_of(LinkKind, "An edit, a whole-file write, a re-read or the agent's own stub")]
    block: Annotated[int, _row("blocks", "Its result")]
    view: Annotated[int, _row("blocks", "The earlier read or search")]
    start_byte: Annotated[int, _count("Start of the text in common: in a re-read's own body, else in the view's")]
    end_byte: Annotated[int, _count("End of that text")]
    newer_views: Annotated[int, _count("Views of the file that came after this one")] = 0
    path_bytes: Annotated[int, _count("Length of the file's path")] = 0
    reverted: Annotated[int, _row("requests", "The request at which the edit is undone, or the thread's end")] = 0


class NeedRow(Struct, gc=False):
    """One place in an earlier result that holds text which a call uses. Any one row of a need is enough to meet it."""

    thread: Annotated[int, _THREAD]
    call: Annotated[int, _row("blocks", "The tool call; if no prompt carries it, the last block before it")]
    need: Annotated[int, _count("Which of that call's needs this is, from 0")]
    block: Annotated[int, _row("blocks", "The result that holds the text")]
    start_byte: Annotated[int, _count("Start of the text in that result's body")]
    end_byte: Annotated[int, _count("End of that text")]


class TotalRow(Struct, gc=False):
    """What a log states that one model has used so far in a session. Rows overlap, so they are not to be summed."""

    path: Annotated[int, _digest("The file that it came from")]
    source: Annotated[int, _label("The log's format")]
    session: Annotated[int, _label("The session's id")]
    project: Annotated[int, _digest("The working folder")]
    branch: Annotated[int, _digest("The git branch")]
    counter: Annotated[int, _label("What kept the count; none for usage apart from any request")]
    run: Annotated[int, _digest("What the count started with, or 0 for the whole session")]
    time_ms: Annotated[int, Column("q", "When it was stated, in milliseconds since 1970 UTC; 0 if unknown")]
    model: Annotated[int, _label("The model's id")]
    variant: Annotated[int, _label("Host, service tier, speed and region, as key=value pairs")]
    input_tokens: Annotated[int, Column("q", "Stated uncached input")]
    cache_read_tokens: Annotated[int, Column("q", "Stated cache reads")]
    cache_write_short_tokens: Annotated[int, Column("q", "Stated writes, less those known to be to the long window")]
    cache_write_long_tokens: Annotated[int, Column("q", "Stated writes to the long window")]
    output_tokens: Annotated[int, Column("q", "Stated output")]
    searches: Annotated[int, Column("q", "Stated web searches")]
    complete: Annotated[bool, _flag("It also counts subagents, and calls that have no line of their own")]


TABLES: dict[str, type[Struct]] = {
    "files": FileRow,
    "threads": ThreadRow,
    "requests": RequestRow,
    "blocks": BlockRow,
    "tools": ToolRow,
    "links": LinkRow,
    "needs": NeedRow,
    "totals": TotalRow,
}


@cache
def columns(table: str) -> dict[str, Column]:
    return {name: hint.__metadata__[0] for name, hint in TABLES[table].__annotations__.items()}


@cache
def defaults(table: str) -> dict[str, int]:
    return {field.name: 0 if field.required else field.default for field in fields(TABLES[table])}


@cache
def dtype(table: str) -> np.dtype[Any]:
    return np.dtype([(name, "<" + column.code) for name, column in columns(table).items()])


@cache
def packer(table: str) -> Callable[..., bytes]:
    """Lays one row's values out as `dtype` does."""
    return struct.Struct("<" + "".join(column.code for column in columns(table).values())).pack


def pack(table: str, rows: Iterable[Struct]) -> bytes:
    return b"".join(starmap(packer(table), map(astuple, rows)))
