"""Builds one thread: a line of requests, each of which extends, cuts back or replaces the prompt before it."""

from msgspec.structs import replace

from sqz_sim.trace import Kind, PrefixChange, digest
from sqz_sim.trace.builder.blocks import Labels
from sqz_sim.trace.builder.conversation import Item, Opening, Origin, Step, Usage
from sqz_sim.trace.builder.history import History
from sqz_sim.trace.builder.opening import OpeningBlocks
from sqz_sim.trace.builder.sizes import PLAUSIBLE_GROWTH, Sizer
from sqz_sim.trace.ids import unless_scrubbed
from sqz_sim.trace.schema import RequestRow, ToolRow

_THINKING, _USER, _RESULT = Kind.THINKING, Kind.USER, Kind.TOOL_RESULT


class ThreadBuilder:
    """Row numbers start at 0 in each thread."""

    def __init__(self, origin: Origin, public: Labels, private: Labels) -> None:
        self.origin = origin
        self.requests: list[RequestRow] = []
        self.compactions: list[int] = []
        self.opening = OpeningBlocks(public)
        self.history = History()
        self.lineage: dict[Step, int] = {}
        """The steps that the current prompt descends from, back to the last compaction, with their requests."""
        self._public, self._private = public, private
        self._turn_start = 0

    def add(self, step: Step, sizer: Sizer) -> None:
        request, history, opening = len(self.requests), self.history, self.opening
        history.start_request(request)
        row = self._named(step, sizer)
        positions = self._cut_back(step, request) if request else 0
        items = self._new_items(step, sizer)
        if request and step.opening is not None and step.opening != opening.shown:
            changed = opening.change(request, step.opening, sizer)
            row.opening_change, row.opening_shared_tokens, row.volatile_tokens = changed

        estimates = sizer.estimates(items)
        usage = step.usage or self._estimated_usage(step, items, estimates, sizer)
        prompt = usage.prompt
        if step.restored_bytes:
            prompt += round(step.restored_bytes / sizer.bytes_a_token)
        if not request:
            self._open(step.opening or Opening(), prompt, sizer.without_usage(items, estimates), sizer)
        elif prompt < opening.tokens + history.tokens:
            self._make_room(prompt - min(prompt, round(sum(estimates))), sizer)
        growth = prompt - opening.tokens - history.tokens
        history.append(items, sizer.share(growth, items, estimates, step.parent), growth)

        row.positions = positions + _positions(items)
        row.input_tokens, row.cache_read_tokens, row.output_tokens = usage.input, usage.read, usage.output
        row.cache_write_short_tokens, row.cache_write_long_tokens = usage.write_short, usage.write_long
        row.prompt_tokens, row.opening_tokens, row.shared_tokens = prompt, opening.tokens, history.shared_tokens
        row.extends, row.history_change, row.resumed = history.extends, history.change, step.resumed
        self.lineage[step] = request
        self.requests.append(row)

    def _named(self, step: Step, sizer: Sizer) -> RequestRow:
        """What the step says of itself. A call with over 15 keywords would build a dict for every request."""
        return RequestRow(
            thread=0,
            key=digest(step.key),
            time_ms=step.time_ms or 0,
            model=self._public[sizer.model],
            variant=self._public[step.variant],
            branch=self._private[step.branch],
            opening_change=step.labelled_change,
            unlogged_calls=step.unlogged_calls,
            estimated=step.usage is None or step.is_spread,
            output_is_floor=step.output_is_floor,
            spread=step.is_spread,
            searches=step.searches,
            reply_tokens=sizer.reply_tokens(step) if step.output_is_floor else 0,
            reply=digest(unless_scrubbed(step.reply_id)),
            ping=step.is_ping and bool(self.requests),
        )

    def finish(self) -> None:
        self._note_last_calls()
        end = len(self.requests)
        for block in self.opening.live + self.history.live:
            block.end = end
        if self.opening.blocks and not self.opening.tools:
            self.opening.tools = [ToolRow(0, 0, self._public[name], 0, 0) for name in self.origin.tool_names]

    def _note_last_calls(self) -> None:
        """A context's last reply becomes no blocks, yet its calls had needs like any other."""
        last = self.history.blocks[-1] if self.history.blocks else None
        calls = [item for item in next(reversed(self.lineage)).reply if item.kind is Kind.TOOL_CALL]
        if calls and last and last.first == len(self.requests) - 1 and last.item.kind is not Kind.TOOL_CALL:
            last.item = replace(last.item, last_calls=calls)

    def _cut_back(self, step: Step, request: int) -> int:
        """Remove what this step no longer carries. Returns the breakpoint positions that stay."""
        history, lineage = self.history, self.lineage
        if step.compacted:
            self._note_last_calls()
            history.clear()
            history.mark(PrefixChange.COMPACTION, -1, 0)
            lineage.clear()
            self.compactions.append(request)
            return 0
        assert step.parent is not None
        parent = lineage[step.parent]
        if parent != request - 1:
            while next(reversed(lineage)) is not step.parent:
                lineage.popitem()
            history.remove(PrefixChange.REWIND, parent + 1, lambda _: True)
            history.mark(PrefixChange.REWIND, parent, history.tokens)
        if step.dropped:
            history.drop(step.dropped)
        return self.requests[parent].positions

    def _new_items(self, step: Step, sizer: Sizer) -> list[Item]:
        if step.parent is None or step.compacted:
            return step.sent
        items = step.parent.reply + step.sent
        if step.dropped:
            dropped = set(step.dropped)
            items = [item for item in step.parent.reply if item not in dropped] + step.sent
        if sizer.keeps_thinking or not _starts_turn(step.sent):
            return items
        self.history.remove(PrefixChange.THINKING_DROPPED, self._turn_start, lambda block: block.item.kind is _THINKING)
        self._turn_start = self.history.request
        return [item for item in items if item.kind is not _THINKING]

    def _estimated_usage(self, step: Step, items: list[Item], estimates: list[float], sizer: Sizer) -> Usage:
        opening = self.opening.tokens if self.requests else self.opening.estimate(step.opening or Opening(), sizer)
        prompt = opening + self.history.tokens + sizer.without_usage(items, estimates)
        prompt -= min(prompt, round(step.restored_bytes / sizer.bytes_a_token))
        return Usage(input=prompt, output=step.logged_output or sizer.reply_tokens(step))

    def _open(self, shown: Opening, prompt: int, history_estimate: int, sizer: Sizer) -> None:
        opening_estimate = self.opening.estimate(shown, sizer)
        estimate = opening_estimate + history_estimate
        if prompt < estimate or (shown.tools and prompt <= estimate * PLAUSIBLE_GROWTH):
            self.opening.fit(0, shown, prompt * opening_estimate // estimate, sizer)
        else:
            self.opening.fit(0, shown, prompt - history_estimate, sizer)

    def _make_room(self, room: int, sizer: Sizer) -> None:
        """The prompt is smaller than what it should still hold, so cut that down to `room` tokens."""
        history, opening = self.history, self.opening
        history.shed(opening.tokens + history.tokens - room)
        if opening.tokens + history.tokens > room:
            opening.fit(history.request, opening.shown, room - history.tokens, sizer)
            history.mark(PrefixChange.HISTORY_EDITED, -1, 0)


def _positions(items: list[Item]) -> int:
    """The breakpoint positions that they take: a run of calls or results is one."""
    positions, previous = 0, None
    for item in items:
        if item.kind is not previous or item.use is None:
            positions, previous = positions + 1, item.kind
    return positions


def _starts_turn(sent: list[Item]) -> bool:
    kinds = [item.kind for item in sent]
    return _USER in kinds and _RESULT not in kinds
