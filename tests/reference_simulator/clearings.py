"""The layers that clear what was already sent: `stale-spans`, `trim` and `mask`."""

import re
from dataclasses import dataclass

from reference_simulator.layers import LINE_PREFIX, Results, is_read_of, note, read_of
from reference_simulator.prompts import Block
from sqz_sim.trace import Kind


@dataclass(eq=False)
class Clearing:
    block: Block
    note: str
    span: str | None = None
    """None for the whole block."""
    edit: Block | None = None
    by: str = "stale-spans"


class ClearedResults(Results):
    def arrive(self, request):
        super().arrive(request)
        history, results = request.history, [block for block in request.new if block.kind is Kind.TOOL_RESULT]
        if "stale-spans" in self.layers:
            self._edits([block for block in results if block.tool in ("Edit", "Write") and not block.failed], history)
        if "mask" in self.layers:
            self._masks(request)

    def _masks(self, request):
        settings = self.settings["mask"]
        for block in request.history if request.number % settings.batch_steps == 0 else ():
            steps_overdue = request.number - block.first - settings.keep_steps
            if (
                block.kind is Kind.TOOL_RESULT
                and 0 <= steps_overdue < settings.batch_steps
                and not self._summarised(block)
            ):
                self.waiting.append(Clearing(block, note("masked", settings.note_bytes), by="mask"))

    def _edits(self, edits, history):
        for number, block in enumerate(edits):
            kept = [each for each in self.waiting if not (each.edit and _undoes(block, each.edit))]
            self.seen["revert"] += len(kept) < len(self.waiting)
            self.waiting = kept
            stands = not any(_undoes(later, block) for later in edits[number + 1 :])
            path = block.arguments["file_path"]
            views = [
                old
                for old in history[: history.index(block)]
                if is_read_of(old, path) or (old.kind is Kind.TOOL_RESULT and old.tool == "Grep" and path in old.text)
            ]
            for age, view in enumerate(reversed(views)):
                self._stale(view, block, stands and age >= self.settings["stale-spans"].keep_recent)

    def _stale(self, view, edit, clears):
        path = edit.arguments["file_path"]
        marker = note("stale", self.settings["stale-spans"].note_bytes) + path
        if edit.tool == "Write":
            if read_of(view) or view.arguments["path"] == path:
                self.stale_edits.add(edit)
                self.waiting += [Clearing(view, marker, None, edit)] * clears
            return
        old = edit.arguments["old_string"].split("\n")
        if found := re.search(("\n" + LINE_PREFIX).join(map(re.escape, old)), view.text):
            self.stale_edits.add(edit)
            taken = "".join(each.span or "" for each in self.waiting if each.block is view)
            free = found[0] in self.current(view) and not any(line in taken for line in old)
            if clears and free and view not in self.reshaped and len(found[0]) > len(marker):
                self.waiting.append(Clearing(view, marker, found[0], edit))

    def trims(self, request):
        """Old results that the model has seen."""
        results = [block for block in request.history if block.kind is Kind.TOOL_RESULT]
        old = results[: max(0, len(results) - self.settings["trim"].keep_recent)] * ("trim" in self.layers)
        marker = note("trimmed", self.settings["trim"].note_bytes)
        return [Clearing(block, marker, by="trim") for block in old if block.first < request.number]

    def after(self, clearings):
        """The new text of each block that these clearings would make smaller."""
        texts = {}
        for each in sorted(clearings, key=lambda each: each.span is None):
            words = texts.get(each.block, self.current(each.block))
            if each.block not in self.pinned and not self._summarised(each.block):
                cleared = words.replace(each.span, each.note) if each.span else each.note
                texts[each.block] = min(words, cleared, key=len)
        return {block: words for block, words in texts.items() if self.tokens(block, words) < self.tokens(block)}

    def clear(self, clearings):
        """Returns whether that changes what was already sent."""
        texts, request, rewrites = self.after(clearings), self.fetches.request, False
        for block in sorted(texts, key=request.history.index):
            own = [each for each in clearings if each.block is block]
            whole = min((each for each in own if not each.span), key=lambda each: len(each.note), default=None)
            lost_bytes = len(self.current(block)) if whole else sum(len(each.span) for each in own)
            if whole:
                self.reshaped.add(block)
                rewrites |= self._clear_fetched(block, whole.by)
            self.text[block] = texts[block]
            self._lose(block, lost_bytes, whole.by if whole else "stale-spans")
            rewrites |= block.first < request.number
            self.seen.update("span cleared" if each.span else f"cleared by {each.by}" for each in own)
            self.waiting = [
                each for each in self.waiting if not (each in own or (whole and each.block is block and each.span))
            ]
        return rewrites

    def _clear_fetched(self, block, layer):
        """Text that was fetched before this result came is older than it, and so goes the same way."""
        self.cleared_by[block] = layer
        latest = {each.block: each.request for each in self.fetches.live}
        older = {old for old, at in latest.items() if at <= block.first and self.cleared_by.get(old) == layer}
        return self.fetches.drop(older - self.pinned)


def _undoes(later, edit):
    mine, theirs = edit.arguments, later.arguments
    if edit.tool != "Edit" or mine["file_path"] != theirs["file_path"]:
        return False
    if later.tool == "Write":
        return mine["old_string"] in theirs["content"]
    return (theirs["old_string"], theirs["new_string"]) == (mine["new_string"], mine["old_string"])
