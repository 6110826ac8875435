"""What lines beside a reply say of its request: a stream's closing event, and the record of what was sent."""

from msgspec import Struct
from msgspec.structs import asdict, replace

from sqz_sim.readers.claude_code.lines import Event, Line, Message
from sqz_sim.trace.builder.conversation import Opening


class Sent(Struct, gc=False):
    timestamp: str | float | None
    opening: Opening | None


class Stream(Struct, gc=False):
    """One reply's events, which a headless run prints if asked for partial messages."""

    id: str | None
    end: Event | None = None

    def completed(self, message: Message) -> Message:
        if self.end is None or self.end.usage is None:
            return message
        final = {name: value for name, value in asdict(self.end.usage).items() if value}
        stop = self.end.delta or Message()
        usage = replace(message.usage or self.end.usage, **final)
        return replace(message, usage=usage, stop_reason=stop.stop_reason or "end_turn", stop_details=stop.stop_details)


class Requests:
    def __init__(self) -> None:
        self.sent: dict[str | None, Sent] = {}
        """By the `requestRef` of a reply."""
        self.streams: dict[str, Stream] = {}
        """The latest of the main thread and of each subagent."""
        self.defers_tools = False
        self._openings: dict[str | None, Opening] = {}

    def add_event(self, event: Event, speaker: str) -> None:
        if event.type == "message_start" and event.message:
            self.streams[speaker] = Stream(event.message.id)
        elif event.type == "message_delta" and speaker in self.streams:
            self.streams[speaker].end = event

    def add_record(self, line: Line) -> None:
        if line.shape:
            from sqz_sim.readers.api_log.openings import front_of

            system = line.shape.system if isinstance(line.shape.system, list) else [line.shape.system or ""]
            texts = [part if isinstance(part, str) else part.text or "" for part in system]
            front = front_of([texts], [line.shape.tools])
            self._openings[line.shape_hash] = front.opening
            self.defers_tools |= front.defers_tools
        elif isinstance(line.id, str):
            self.sent[line.id] = Sent(line.timestamp, self._openings.get(line.shape_hash))
