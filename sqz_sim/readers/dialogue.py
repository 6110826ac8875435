"""Turns a log that tells a conversation piece by piece into steps."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sqz_sim.readers.counts import counted
from sqz_sim.trace import Kind
from sqz_sim.trace.builder.conversation import Item, Origin, Step, Usage, result_item
from sqz_sim.trace.builder.tool_use import ToolUse


class Checkpoint(Struct, eq=False):
    """The context at one moment: what it was before, and what came then."""

    before: "Checkpoint | None" = None
    items: Sequence[Item] = ()
    step: Step | None = None
    compacts: bool = False


class Dialogue:
    """To branch or rewind, set `tip` to a value that it had before."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.tip = Checkpoint()
        self.unlogged_calls = 0
        self._steps: list[Step] = []
        self._dropped: list[Item] = []

    def add(self, items: Sequence[Item]) -> None:
        if items:
            self.tip = Checkpoint(self.tip, items)

    def drop(self, items: Iterable[Item]) -> None:
        self._dropped += items

    def compact(self, items: Sequence[Item]) -> None:
        """Replace the whole history."""
        self.tip = Checkpoint(self.tip, items, compacts=True)

    def since(self, start: Checkpoint | None) -> list[Item]:
        """Copies of all that came after `start`, to keep over a compaction. None if it is not on this branch."""
        runs: list[Sequence[Item]] = []
        point = self.tip
        while point is not start:
            if start is None or point.before is None:
                return []
            runs.append(() if point.compacts else point.items)
            point = point.before
        return carried(item for run in reversed(runs) for item in run)

    def request(self, key: str, model: str | None, time_ms: int | None, usage: Usage | None, reply: list[Item]) -> Step:
        usage = usage if counted(usage) else None
        runs: list[Sequence[Item]] = []
        point, compacted = self.tip, False
        while point.step is None and point.before:
            if not compacted:
                runs.append(point.items)
                compacted = point.compacts
            point = point.before
        dropped = set(self._dropped)
        step = Step(
            origin=self.origin, parent=point.step, key=key, model=model or "unknown", time_ms=time_ms, usage=usage,
            sent=[item for run in reversed(runs) for item in run if item not in dropped], reply=reply,
            compacted=compacted, dropped=self._dropped, unlogged_calls=self.unlogged_calls,
        )  # fmt: skip
        self._steps.append(step)
        self.tip, self._dropped, self.unlogged_calls = Checkpoint(self.tip, reply, step), [], 0
        return step

    def split(self, passes: list[Step], last: Step) -> None:
        """The latest request turned out to be several."""
        self._steps[-1:], self.tip.step = passes, last

    def finish(self) -> list[Step]:
        if self._steps:
            self._steps[-1].unlogged_calls += self.unlogged_calls
        return self._steps


def carried(items: Iterable[Item]) -> list[Item]:
    return [replace(item, carried=True) for item in items]


def media_item(mime_type: str) -> Item:
    return Item(Kind.IMAGE if mime_type.startswith("image") else Kind.DOCUMENT)


def result_with_media(use: ToolUse, text: str, failed: bool, media: list[Item], body: str | None = None) -> list[Item]:
    item = result_item(use, text, failed, body)
    if media:
        # Equal captions do not make equal pictures.
        item.digest, item.view = 0, None
    return [item, *media]
