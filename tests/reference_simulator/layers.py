"""What the layers do to the text of tool results. Everything is worked out again from the prompt at each request."""

import re
from dataclasses import dataclass

from reference_simulator.fetches import Fetches
from reference_simulator.prompts import Block
from reference_simulator.stories import UNCHANGED
from reference_simulator.summaries import Summaries
from sqz_sim.trace import Kind

LINE_PREFIX = r"(?: *\d+\t|\S+:\d+:)?"
SHORTEST_RUN_BYTES = 80


@dataclass(eq=False)
class Clearing:
    block: Block
    note: str
    span: str | None = None
    """None for the whole block."""
    edit: Block | None = None
    by: str = "stale-spans"


def read_of(block):
    """The file and first line of a successful read."""
    if block.kind is not Kind.TOOL_RESULT or block.failed:
        return None
    if block.tool == "Read":
        return block.arguments["file_path"], block.arguments["offset"]
    found = re.fullmatch(r"sed -n '(\d+),\d+p' (\S+)", block.arguments.get("command", ""))
    return found and (found[2], int(found[1]))


def is_read_of(block, path):
    return bool(read_of(block)) and read_of(block)[0] == path and block.text != UNCHANGED


def plain_lines(words):
    return [re.sub("^" + LINE_PREFIX, "", line) for line in words.split("\n")]


def note(label, length):
    return f"[{label}".ljust(length - 1)[: length - 1] + "]"


class Results:
    def __init__(self, layers, settings, seen):
        self.layers, self.settings, self.seen = layers, settings, seen
        self.summaries = Summaries(settings["compact"], seen)
        self.fetches = Fetches(self.summaries)
        self.text, self.cleared_by = {}, {}
        self.reshaped, self.cut, self.pinned = set(), set(), set()
        self.references = []
        """Each receipt or diff, with a block that it points at."""
        self.waiting, self.stale_edits = [], set()

    def current(self, block):
        return self.text.get(block, block.text)

    def tokens(self, block, words=None):
        lost = len(block.text) - len(self.current(block) if words is None else words)
        return block.tokens - block.tokens * lost // (len(block.text) or 1)

    def shown(self, block):
        """What the model can see of a result, in its place, behind a pointer or fetched again."""
        summary = self.summaries.current
        if self.fetches.is_whole(block):
            return block.text
        if block in summary.replaces and block not in summary.carries:
            return ""
        return self.current(block) if block in self.cut else block.text

    def begin(self, request):
        self.fetches.request = request
        self.summaries.follow(request)
        self.waiting = [each for each in self.waiting if {each.block, each.edit or each.block} <= {*request.history}]
        self._agents_own_stubs(request)

    def compact(self, request):
        fetched = self.fetches.live
        if not self.summaries.make(request, self.tokens, sum(each.tokens for each in fetched)):
            return False
        for each in fetched:
            each.summarised = self.summaries.current
        self.fetches.prepaid_tokens = self.settings["compact"].reread_tokens
        self.fetches.prepaid_requests = self.settings["compact"].reread_requests
        self.waiting = [each for each in self.waiting if each.block not in self.summaries.current.replaces]
        self._agents_own_stubs(request)
        return True

    def arrive(self, request):
        history = request.history
        results = [block for block in request.new if block.kind is Kind.TOOL_RESULT]
        for name, apply in (
            ("output-cap", self._head_and_tail),
            ("receipts", self._receipt),
            ("diff-reads", self._diff),
        ):
            for block in results if name in self.layers else ():
                apply(block, [old for old in history[: history.index(block)] if not self._summarised(old)])
        if "step-cap" in self.layers:
            self._cap(results)
        if "stale-spans" in self.layers:
            self._edits([block for block in results if block.tool in ("Edit", "Write") and not block.failed], history)
        if "mask" in self.layers:
            self._masks(request)

    def meet(self, needs):
        for quote, holders in needs:
            if holders and not any(quote in self.shown(block) for block in holders):
                self.fetches.add(holders[0], holders[0].tokens)
                self.seen["refetch"] += 1

    def _summarised(self, block):
        return block in self.summaries.current.replaces

    def _lose(self, block, lost_bytes, layer):
        self.cut.add(block)
        if share := getattr(self.settings[layer], "returned_share", 0):
            self.fetches.add(block, block.tokens * int(lost_bytes * share) // len(block.text), whole=share == 1)

    def _replace(self, block, words, targets=()):
        if len(words) >= len(self.current(block)) or block in self.pinned:
            return False
        self.text[block] = words
        self.reshaped.add(block)
        self.pinned.update(targets)
        self.references += [(block, target) for target in targets]
        return True

    def _agents_own_stubs(self, request):
        for block in (block for block in request.new if block.text == UNCHANGED):
            before = request.history[: request.history.index(block)]
            for target in [old for old in before if read_of(old) == read_of(block) and old.text != UNCHANGED][-1:]:
                self.pinned.add(target)
                if self.shown(target) != target.text:
                    self.fetches.add(target, target.tokens, asks=False)
                    self.seen["stub delivered in full"] += 1

    def _head_and_tail(self, block, _):
        settings = self.settings["output-cap"]
        cap = settings.by_tool.get(block.tool, settings.max_bytes)
        head = int(cap * settings.head_share)
        if self._replace(block, block.text[:head] + note("cut", settings.note_bytes) + block.text[head - cap :]):
            self._lose(block, len(block.text) - cap, "output-cap")
            self.seen["middle cut"] += 1

    def _receipt(self, block, before):
        def repeatable(result):
            return result.kind is Kind.TOOL_RESULT and (read_of(result) or result.tool in ("Grep", "WebFetch"))

        copies = [old for old in before if repeatable(old) and self.current(old) == old.text == block.text]
        if repeatable(block) and copies:
            receipt = note("as before", self.settings["receipts"].receipt_bytes)
            self.seen["receipt"] += self._replace(block, receipt, copies[:1])

    def _diff(self, block, before):
        if not read_of(block) or block in self.text or block.text == UNCHANGED:
            return
        views = [old for old in before if is_read_of(old, read_of(block)[0]) and old not in self.text]
        # The Read tool numbers its lines, and `sed` does not.
        views = [old for old in views if old.tool == block.tool]
        lines = block.text.splitlines(keepends=True)
        held = {view: _lines_held(block, view) for view in views}
        known, best, used = set(), block.text, []
        for view in sorted(views, key=lambda view: -sum(len(lines[number]) for number in held[view])):
            if len(words := self._diff_text(lines, known | held[view])) < len(best):
                known, best = known | held[view], words
                used.append(view)
        self.seen["diff"] += self._replace(block, best, used)

    def _diff_text(self, lines, known):
        words = note("changes", self.settings["diff-reads"].header_bytes)
        for number, line in enumerate(lines):
            if number not in known:
                starts_range = number == 0 or number - 1 in known
                words += note("range", self.settings["diff-reads"].range_bytes) * starts_range + line
        return words

    def _cap(self, results):
        settings = self.settings["step-cap"]

        def priority(block):
            retrieval = block.tool == "read_tool_output"
            return block not in self.pinned, not block.failed, not retrieval, len(self.current(block))

        room = settings.cap_bytes
        for block in sorted(results, key=priority):
            size = len(self.current(block))
            if size > room and self._replace(block, note("held back", settings.stub_bytes)):
                self._lose(block, size, "step-cap")
                self.seen["held back"] += 1
            room -= len(self.current(block))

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

    def check_references(self, history):
        for block, target in self.references:
            assert (
                block not in history
                or self._summarised(block)
                or (target in history and self.shown(target) == target.text)
            )


def _lines_held(block, view):
    """The numbers of a re-read's lines that an earlier read holds, in runs too long to be chance."""
    lines, old = block.text.splitlines(keepends=True), plain_lines(view.text)
    runs, previous = [], None
    for number, line in enumerate(plain_lines(block.text)):
        at = old.index(line) if line in old else None
        if at is not None:
            runs += [[]] * (previous != at - 1)
            runs[-1].append(number)
        previous = at
    return {number for run in runs if sum(len(lines[each]) for each in run) >= SHORTEST_RUN_BYTES for number in run}


def _undoes(later, edit):
    mine, theirs = edit.arguments, later.arguments
    if edit.tool != "Edit" or mine["file_path"] != theirs["file_path"]:
        return False
    if later.tool == "Write":
        return mine["old_string"] in theirs["content"]
    return (theirs["old_string"], theirs["new_string"]) == (mine["new_string"], mine["old_string"])
