"""The parts of OpenCode's sessions and messages that bear on the bill."""

from typing import Any, Literal

from msgspec import Raw, Struct, field

from sqz_sim.readers.source import Tokens, TokenSum


class _Location(Struct, gc=False):
    directory: str | None = None


class CacheSums(Struct, frozen=True, gc=False):
    read: TokenSum = 0
    write: TokenSum = 0


class Sums(Struct, gc=False):
    input: TokenSum = 0
    output: TokenSum = 0
    reasoning: TokenSum = 0
    cache: CacheSums = CacheSums()


class Session(Struct, gc=False, rename={"parent": "parentID"}):
    id: str = ""
    parent: str | None = None
    directory: str | None = None
    version: str | None = None
    location: _Location | None = None
    tokens: Sums | None = None
    """In later versions. It also counts calls that have no message, such as titles and reverted turns."""

    def __post_init__(self) -> None:
        if self.location:
            self.directory = self.location.directory


class Export(Struct):
    messages: list[Raw]
    info: Session = field(default_factory=Session)


class Cache(Struct, frozen=True, gc=False):
    read: Tokens = 0
    write: Tokens = 0


class Counts(Struct, gc=False):
    input: Tokens = 0
    output: Tokens = 0
    reasoning: Tokens = 0
    total: Tokens | None = None
    cache: Cache = Cache()


class Times(Struct, frozen=True, gc=False):
    created: float | None = None
    end: float | None = None
    compacted: float | None = None
    """When OpenCode cleared this tool output from the prompt."""


class Attachment(Struct, gc=False):
    mime: str = ""


class Metadata(Struct, gc=False, rename={"session": "sessionId", "session_in_version_2": "sessionID"}):
    session: Any = None
    session_in_version_2: Any = None
    exit: Any = None


class State(Struct, gc=False):
    status: str = ""
    input: Any = None
    output: str = ""
    error: str = ""
    time: Times = Times()
    metadata: Metadata | None = None
    attachments: list[Attachment] | None = None


class Part(Struct, gc=False, rename={"call_id": "callID"}):
    type: str
    text: str = ""
    id: str = ""
    synthetic: bool | None = False
    ignored: bool | None = False
    mime: str = ""
    tool: str = ""
    call_id: str = ""
    state: State | None = None
    tokens: Counts | None = None
    tail_start_id: str | None = None


class _Unread(Struct, gc=False):
    pass


class _Paths(Struct, gc=False):
    cwd: str = ""


class Info(Struct, gc=False, rename={"model": "modelID", "provider": "providerID"}):
    role: Literal["user", "assistant"]
    id: str = ""
    model: str | None = None
    time: Times = Times()
    provider: str | None = None
    path: _Paths | None = None
    tokens: Counts | None = None
    error: Any = None
    summary: bool | _Unread | None = None
    """True on a compaction's reply. On a user's message it is an object, which is passed over."""


class Message(Struct, gc=False):
    info: Info
    parts: list[Part] = []
