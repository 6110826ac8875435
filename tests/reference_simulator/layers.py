"""What the layers do to the text of tool results. Everything is worked out again from the prompt at each request."""

import re

from reference_simulator.fetches import Fetches
from reference_simulator.stories import UNCHANGED
from reference_simulator.summaries import Summaries
from sqz_sim.trace import Kind

LINE_PREFIX = r"(?: *\d+\t|\S+:\d+:)?"
SHORTEST_RUN_BYTES = 80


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
        return block.tokens - max(0, block.tokens - block.framing) * lost // (len(block.text) or 1)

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
            tokens = block.tokens * int(lost_bytes * share) // len(block.text)
            asks = layer == "step-cap" or (tokens > 0 and self.fetches.request.lot < share)
            self.fetches.add(block, tokens, whole=False, asks=asks)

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
