"""Cuts a rollout into requests.

Each new usage count is one request. Where it stands depends on the version: before its reply, between the reply and
the tools' results, or after those. A fork's copy of its parent becomes the history of its own first request.
"""

from collections.abc import Iterable
from pathlib import Path

from sqz_sim.readers.codex.configuration import Configuration
from sqz_sim.readers.codex.forks import CopiedHistory, inherited_lines
from sqz_sim.readers.codex.lines import Counts, ItemNotes, Line, Payload, Totals, without_repeats
from sqz_sim.readers.codex.session import opening_of, origin_of
from sqz_sim.readers.responses_items import ItemMaker, ResponseItem
from sqz_sim.readers.source import epoch_ms
from sqz_sim.trace import Kind
from sqz_sim.trace.builder.conversation import Item, Opening, Origin, Step, Total, Usage, text_item
from sqz_sim.trace.ids import unless_scrubbed

_THINKING, _USER = Kind.THINKING, Kind.USER
_Time = str | float | None


class Rollout:
    def __init__(self, path: Path, estimate: bool) -> None:
        self.unlogged_calls = 0
        self.gaps: list[Total] = []
        self.next_start: Line | None = None
        """The first line of another rollout, where several were joined into one file."""
        self._path = path
        self._estimate = estimate
        self._maker = ItemMaker()
        self._steps: list[Step] = []
        self._origin = Origin("codex")
        self._opening: Opening | None = None
        self._thread_id = self._branch = ""
        self._configuration = Configuration()
        self._copied: CopiedHistory | None = None
        self.has_base = False

        self._parent: Step | None = None
        self._compacted = False
        self._sent: list[Item] = []
        self._reply: list[Item] = []
        self._after_reply: list[Item] = []
        self._searches = 0
        self._started: _Time = None
        self._last_input: _Time = None
        self._awaits_reply: Step | None = None
        self._turns: list[tuple[Step | None, list[Item], int, bool]] = []
        """The state before each user turn, to which a rollback returns."""

        self._totals: Totals | None = None
        self._total_is_unreliable = False
        self._unmirrored: tuple[Usage, bool] | None = None
        self._response_ids: set[str] = set()

    def read(self, lines: Iterable[Line]) -> list[Step]:
        for line in without_repeats(lines):
            if line.type == "session_meta" and self._starts_another(line):
                self.next_start = line
                break
            if self._copied and line.payload and self._copied.ends_at(line, line.payload):
                self._end_copy()
            self._add(line)
        self._close_unlogged_reply()
        if self._steps:
            self._steps[-1].unlogged_calls += self.unlogged_calls
        return self._steps

    def _starts_another(self, line: Line) -> bool:
        """A fork's copy of its parent starts with such a line too, but comes before any request of its own."""
        return bool(self._steps and line.payload and str(line.payload.id) != self._thread_id)

    def _add(self, line: Line) -> None:
        kind, payload = line.type, line.payload
        if payload is None:
            if kind:
                self._add_item(line, None)
            elif line.id and not self._thread_id:
                self._thread_id = self._origin.session = str(line.id)
                self._last_input = line.timestamp
            return
        if kind == "response_item":
            self._add_item(payload, line.timestamp, line.metadata)
        elif kind == "event_msg":
            self._add_event(payload, line.timestamp)
        elif kind == "turn_context":
            self._configure(payload)
        elif kind == "token_usage_record" and payload.usage and payload.response_id not in self._response_ids:
            key = unless_scrubbed(payload.response_id) or f"{self._thread_id}/{line.timestamp}/{len(self._steps)}"
            self._response_ids.add(key)
            self._count(payload.usage, key, line.timestamp, is_record=True)
            if self._steps and self._steps[-1].key == key:
                self._steps[-1].reply_id = payload.response_id
        elif kind == "compacted":
            self._compact(payload, line.timestamp)
        elif kind == "session_meta" and not self._thread_id:
            self._start(line, payload)

    def _start(self, line: Line, meta: Payload) -> None:
        self._thread_id = unless_scrubbed(str(meta.id)) or str(line.timestamp)
        self._origin, self._opening = origin_of(meta), opening_of(meta)
        self._branch = (meta.git and meta.git.branch) or ""
        if meta.history_base:
            self._copied, self.has_base = CopiedHistory(line, meta), True
            for inherited in inherited_lines(self._path, meta.history_base):
                self._add(inherited)
            self._end_copy()
        if meta.subagent_history_start_ordinal or (meta.forked_from_id and not meta.history_base):
            self._copied = CopiedHistory(line, meta)
        self._configure(meta)

    def _configure(self, context: Payload) -> None:
        self._maker.cwd = context.cwd or self._maker.cwd
        self._configuration.see_context(context)

    def _add_event(self, event: Payload, time: _Time) -> None:
        if info := event.info:
            totals, last = info.total_token_usage, info.last_token_usage
            if last and (totals is None or totals != self._totals):
                self._note_gap(totals, last, time)
                self._totals = totals
                if self.has_base and not (self._steps or self._reply):
                    # A fork restates its parent's last count, and versions that fork so count after the reply.
                    return
                place = f"{totals.input_tokens}/{totals.output_tokens}" if totals else time
                self._count(last, f"{self._thread_id}/{place}/{last.input_tokens}", time, is_record=False)
        elif event.thread_settings:
            self._configuration.see_settings(event.thread_settings)
        elif event.type == "thread_rolled_back" and event.num_turns > 0 and self._turns:
            self._close_unlogged_reply()
            self._parent, sent, count, self._compacted = self._turns[-min(event.num_turns, len(self._turns))]
            self._sent = sent[:count]
            del self._turns[-event.num_turns :]

    def _note_gap(self, totals: Totals | None, last: Counts, time: _Time) -> None:
        if not (totals and self._totals and self._steps):
            return
        # A total that goes back proves nothing, and usage records have a line for calls that the events lack.
        self._total_is_unreliable |= totals.input_tokens < self._totals.input_tokens or bool(self._response_ids)
        if self._total_is_unreliable:
            self.gaps.clear()
        elif gap := totals.gap(self._totals, last):
            before, run = self._steps[-1], f"{self._thread_id}/{totals}"
            lost = Total(origin=self._origin, counter="", run=run, model=before.model, usage=gap)
            lost.time_ms, lost.branch, lost.variant = epoch_ms(time), before.branch, before.variant
            self.gaps.append(lost)

    def _add_item(self, entry: ResponseItem, time: _Time, notes: ItemNotes | None = None) -> None:
        items = self._maker.items(entry, self._configuration.limit_bytes(notes))
        if not items:
            return
        if entry.by_model:
            self._origin.defers_tools |= entry.type == "tool_search_call"
            if self._awaits_reply:
                self._awaits_reply.reply += _without_thinking(items)
                self._awaits_reply.searches += entry.is_web_search
                return
            if self._after_reply:
                self._close_unlogged_reply()
            if not self._reply:
                self._started, self._last_input = self._last_input or time, None
            self._reply += items
            self._searches += entry.is_web_search and not self._copied
            return
        self._last_input = time or self._last_input
        if items[0].kind is _USER:
            self._awaits_reply = None
            if not self._reply:
                self._turns.append((self._parent, self._sent, len(self._sent), self._compacted))
        (self._after_reply if self._reply else self._sent).extend(items)

    def _count(self, counts: Counts, key: str, time: _Time, is_record: bool) -> None:
        """Late versions log each count twice, as a record and as an event."""
        if not (counts.input_tokens or counts.output_tokens):
            return
        usage = counts.usage()
        if self._unmirrored == (usage, not is_record):
            self._unmirrored = None
            return
        self._unmirrored = usage, is_record
        if self._copied:
            return
        if not self._reply:
            self._started, self._last_input = self._last_input or time, None
        step = self._close_step(key)
        step.usage = usage
        self._awaits_reply = None if step.reply else step
        if counts.reasoning_output_tokens:
            step.reply = [Item(_THINKING, tokens=counts.reasoning_output_tokens), *_without_thinking(step.reply)]

    def _close_step(self, key: str) -> Step:
        self._parent = step = Step(
            origin=self._origin, parent=self._parent, key=key, time_ms=epoch_ms(self._started), usage=None,
            model=self._configuration.model, variant=self._configuration.variant(), opening=self._opening,
            sent=self._sent, reply=self._reply, branch=self._branch, compacted=self._compacted,
            unlogged_calls=self.unlogged_calls, searches=self._searches,
        )  # fmt: skip
        self._steps.append(step)
        self._sent, self._reply, self._after_reply = self._after_reply, [], []
        self._compacted, self.unlogged_calls, self._searches = False, 0, 0
        return step

    def _close_unlogged_reply(self) -> None:
        """A reply that no count followed, such as an interrupted one, is still history."""
        if not self._reply:
            return
        if self._estimate and not self._copied:
            self._close_step(f"{self._thread_id}/{self._started}/{len(self._steps)}")
            return
        self.unlogged_calls += not self._copied
        self._sent += self._reply + self._after_reply
        self._reply, self._after_reply = [], []

    def _end_copy(self) -> None:
        self._close_unlogged_reply()
        self._sent = _carried(self._sent)
        self._copied, self._compacted, self._unmirrored, self._last_input = None, False, None, None
        self._turns.clear()

    def _compact(self, payload: Payload, time: _Time) -> None:
        self._close_unlogged_reply()
        summary = payload.message if isinstance(payload.message, str) else ""
        if payload.replacement_history is None:
            self._sent = [text_item(Kind.SUMMARY, summary)]
        else:
            self._sent = _carried([item for kept in payload.replacement_history for item in self._maker.items(kept)])
        # A summary that the model wrote in the open was a request like any other.
        self.unlogged_calls += not (summary or payload.compaction_response_id or self._copied)
        self._compacted, self._awaits_reply, self._last_input = True, None, time


def _carried(items: list[Item]) -> list[Item]:
    for item in items:
        item.carried = item.kind is not Kind.SUMMARY
    return _without_thinking(items)


def _without_thinking(items: list[Item]) -> list[Item]:
    return [item for item in items if item.kind is not _THINKING]
