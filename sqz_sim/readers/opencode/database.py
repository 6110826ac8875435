"""Reads OpenCode's SQLite database a session at a time."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator

import msgspec

from sqz_sim.readers.database_copy import opened_copy
from sqz_sim.readers.opencode.messages import Info, Message, Part, Session, Sums
from sqz_sim.readers.opencode.version_2 import Piece, Row, as_messages
from sqz_sim.readers.source import Source

_BYTES = "ifnull(CAST(data AS BLOB), x'')"
_COUNTS = ("input", "output", "reasoning", "cache_read", "cache_write")


def sessions(source: Source) -> Iterator[tuple[Session, list[Message]]]:
    with opened_copy(source, "OpenCode") as database:
        yield from _sessions(database, source)


def _sessions(database: sqlite3.Connection, source: Source) -> Iterator[tuple[Session, list[Message]]]:
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    known: dict[str, Session] = {}
    for table in sorted(tables & {"session", "session_v2"}):
        rows = database.execute(f"SELECT id, parent_id, directory, version FROM {table}")
        for name, parent, directory, version in ([str(value or "") for value in row] for row in rows):
            known[name] = Session(name, parent, directory, version)
        for name, sums in _stated_sums(database, table):
            known[name].tokens = next(source.each([sums], Sums), None)
    second = _row_ids(database, "session_message", "seq") if "session_message" in tables else {}
    pieces = _row_ids(database, "session_part", "ordinal") if "session_part" in tables else {}
    first, parts = {}, {}
    if "message" in tables or "session_message" not in tables:
        first, parts = _row_ids(database, "message", "time_created, id"), _row_ids(database, "part", "id")
    for name in first | second:
        # An upgrade copies a session to the new table. Before it, that table holds only a few notes on it.
        newer = list(as_messages(_second_layout(database, source, second.get(name, []), pieces.get(name, []))))
        older = list(_first_layout(database, source, first.get(name, []), parts.get(name, [])))
        yield known.get(name) or Session(name), max(older, newer, key=_replies)


def _stated_sums(database: sqlite3.Connection, table: str) -> Iterator[tuple[str, bytes]]:
    """Each session's id with its totals as an export has them, in the versions that keep any."""
    if "tokens_input" in {column[1] for column in database.execute(f"PRAGMA table_info({table})")}:
        counts = ", ".join(f"CAST(ifnull(tokens_{name}, 0) AS INTEGER)" for name in _COUNTS)
        for name, *row in database.execute(f"SELECT id, {counts} FROM {table}"):
            sums = dict(zip(_COUNTS, row, strict=True))
            sums["cache"] = {"read": sums["cache_read"], "write": sums["cache_write"]}
            yield str(name or ""), msgspec.json.encode(sums)


def _replies(messages: list[Message]) -> int:
    return sum(message.info.role == "assistant" for message in messages)


def _row_ids(database: sqlite3.Connection, table: str, order: str) -> dict[str, list[int]]:
    """Each session's rows in order, from one pass, whatever indexes the table has."""
    found = defaultdict(list)
    for session, row in database.execute(f"SELECT session_id, rowid FROM {table} ORDER BY {order}"):
        found[str(session)].append(row)
    return found


def _first_layout(database: sqlite3.Connection, source: Source, rows: list[int], parts: list[int]) -> Iterator[Message]:
    parts_of: dict[str, list[Part]] = defaultdict(list)
    for row in parts:
        name, data = database.execute(f"SELECT message_id, {_BYTES} FROM part WHERE rowid = ?", (row,)).fetchone()
        parts_of[name] += source.each([data], Part)
    for row in rows:
        name, data = database.execute(f"SELECT id, {_BYTES} FROM message WHERE rowid = ?", (row,)).fetchone()
        for info in source.each([data], Info):
            info.id = name
            yield Message(info, parts_of[name])


def _second_layout(database: sqlite3.Connection, source: Source, rows: list[int], pieces: list[int]) -> Iterator[Row]:
    """Later versions keep a reply's content in a table of its own."""
    content: dict[str, list[Piece]] = defaultdict(list)
    for row in pieces:
        query = f"SELECT message_id, {_BYTES} FROM session_part WHERE rowid = ?"
        name, data = database.execute(query, (row,)).fetchone()
        content[name] += source.each([data], Piece)
    for row in rows:
        query = f"SELECT id, type, {_BYTES} FROM session_message WHERE rowid = ?"
        name, kind, data = database.execute(query, (row,)).fetchone()
        for record in source.each([data], Row):
            record.id, record.type, record.content = name, kind, content.get(name) or record.content
            yield record
