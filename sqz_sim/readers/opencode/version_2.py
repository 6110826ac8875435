"""OpenCode 2 has flat messages, in its export and its database. This restates them in the first layout."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from sqz_sim.readers.opencode.messages import Attachment, Counts, Info, Message, Metadata, Part, State, Times


class _Content(Struct, gc=False):
    text: str = ""
    mime: str = ""


class _Error(Struct, gc=False):
    message: str = ""


class _State(Struct, gc=False):
    status: str = ""
    input: Any = None
    content: list[_Content] = []
    error: _Error | None = None
    metadata: Metadata | None = None


class _ToolTimes(Struct, frozen=True, gc=False):
    pruned: float | None = None


class Piece(Struct, gc=False):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    state: _State | None = None
    time: _ToolTimes = _ToolTimes()


class _Model(Struct, frozen=True, gc=False, rename={"provider": "providerID"}):
    id: str | None = None
    provider: str | None = None


class _Printed(Struct, gc=False):
    output: str = ""


class _Notes(Struct, gc=False, rename={"first_kept": "keepID"}):
    first_kept: Any = None


class Row(Struct, gc=False):
    """An export has the id and type with the rest; the database has them in columns."""

    id: str = ""
    type: str = ""
    time: Times = Times()
    text: str = ""
    files: list[Attachment] | None = None
    skills: list[_Content] | None = None
    command: str = ""
    output: _Printed | None = None
    model: _Model | None = None
    content: list[Piece] = []
    tokens: Counts | None = None
    error: Any = None
    summary: str = ""
    recent: str = ""
    """The text that a compaction keeps beside its summary."""
    metadata: _Notes | None = None

    def __post_init__(self) -> None:
        if self.tokens and self.type not in ("", "assistant", "compaction"):
            raise ValueError("usage on something other than a reply")


def as_messages(rows: Iterable[Row]) -> Iterator[Message]:
    model = _Model()
    for row in rows:
        # A compaction need not name its model.
        model = row.model or model
        if row.type == "assistant":
            yield _reply(row, model, map(_part, row.content))
        elif row.type == "compaction":
            first_kept = row.metadata.first_kept if row.metadata else None
            yield Message(Info("user"), [Part("compaction", tail_start_id=str(first_kept or ""))])
            yield _reply(row, model, [Part("text", row.summary + row.recent)])
        else:
            yield Message(Info("user", row.id), list(_sent_parts(row)))


def _reply(row: Row, model: _Model, parts: Iterable[Part]) -> Message:
    info = Info("assistant", row.id, model.id, row.time, model.provider, tokens=row.tokens, error=row.error)
    info.summary = row.type == "compaction"
    return Message(info, [Part("step-start"), *parts])


def _sent_parts(row: Row) -> Iterator[Part]:
    if text := row.text or row.command + (row.output.output if row.output else ""):
        yield Part("text", text, synthetic=row.type not in ("user", "shell"))
    yield from (Part("text", skill.text, synthetic=True) for skill in row.skills or () if skill.text)
    yield from (Part("file", mime=file.mime) for file in row.files or ())


def _part(piece: Piece) -> Part:
    if piece.type != "tool" or (old := piece.state) is None:
        return Part(piece.type, piece.text)
    state = State(old.status, old.input, "\n".join(content.text for content in old.content if content.text))
    state.error, state.time = old.error.message if old.error else "", Times(compacted=piece.time.pruned)
    state.metadata = old.metadata
    state.attachments = [Attachment(content.mime) for content in old.content if content.mime]
    return Part("tool", tool=piece.name, call_id=piece.id, state=state)
