"""A read or search result as lines of a file, so that line numbers do not hide a match."""

import re
from bisect import bisect_left

import numpy as np
from rapidfuzz.distance import LCSseq

from sqz_sim.trace.builder.blocks import Block

_AFTER_NUMBER = rb"(?:\t|\xe2\x86\x92|[:|] ?)"
_NUMBERED_LINE = re.compile(rb"(?:[^\n]*+\n){0,4}? *+([0-9]{1,9}+)" + _AFTER_NUMBER)
_READ_BREAKS = re.compile(rb"\n(?: *+[0-9]{1,9}+" + _AFTER_NUMBER + rb"|)")
_SEARCH_BREAKS = re.compile(rb"\n(?:\d+[:-]|[^\s:]{1,300}?(?::\d+:|-\d+-|:)|  Line \d+: |)")

# Past this many lines a diff needs too much memory, so only an identical re-read is linked.
MAX_DIFF_LINES = 20_000
# A shorter run of equal lines is chance, such as a closing brace.
MIN_SHARED_BYTES = 80

_NEWLINE, _RETURN = b"\n\r"

Span = tuple[int, int]


class Wanted:
    """Text to look for in views. Its longest line is the one least likely to match by chance."""

    __slots__ = ("after", "anchor", "before", "first_line", "text")

    def __init__(self, text: str) -> None:
        self.text = text.replace("\r\n", "\n").encode()
        lines = self.text.split(b"\n")
        self.first_line, self.anchor = lines[0], max(lines, key=len)
        self.before = lines.index(self.anchor)
        self.after = len(lines) - 1 - self.before


class View:
    __slots__ = ("_breaks", "_line_ends", "_lines", "block", "is_read", "number", "path", "text")

    def __init__(self, text: bytes, block: Block, number: int, path: str, is_read: bool, first_line: int) -> None:
        self.text, self.block, self.number, self.path, self.is_read = text, block, number, path, is_read
        self._lines: list[bytes] | None = None
        self._line_ends: memoryview | None = None
        first = _NUMBERED_LINE.match(text) if is_read else None
        self._breaks = _READ_BREAKS if first else None if is_read else _SEARCH_BREAKS
        if first_line := int(first[1]) if first else first_line:
            last = first and _NUMBERED_LINE.match(text, text.rfind(b"\n") + 1)
            block.first_line = first_line
            block.last_line = int(last[1]) if last else first_line + text.count(b"\n")

    def _split(self, text: bytes) -> list[bytes]:
        text = text.replace(b"\r\n", b"\n") if _RETURN in text else text
        return self._breaks.split(b"\n" + text)[1:] if self._breaks else text.split(b"\n")

    def lines(self) -> list[bytes]:
        if self._lines is None:
            self._lines = self._split(self.text)
        return self._lines

    def forget_lines(self) -> None:
        """They take several times the memory of the text."""
        self._lines = None

    def line_ends(self) -> memoryview:
        """Where each line break is."""
        if self._line_ends is None:
            self._line_ends = (np.frombuffer(self.text, np.uint8) == _NEWLINE).nonzero()[0].data
        return self._line_ends

    def find(self, wanted: Wanted) -> list[Span]:
        """Every place where the view shows this text."""
        text, anchor = self.text, wanted.anchor
        spans: list[Span] = []
        at = text.find(anchor)
        while at >= 0:
            span = self._around(at, wanted) if wanted.before or wanted.after else (at, at + len(anchor))
            if span and (not spans or span[0] >= spans[-1][1]):
                spans.append(span)
            # `_around` has judged the whole line, which may be a minified file with thousands of hits.
            after = text.find(b"\n", at) + 1 if wanted.before or wanted.after else at + len(anchor)
            at = text.find(anchor, after) if after else -1
        return spans

    def _around(self, at: int, wanted: Wanted) -> Span | None:
        """Only the lines around a hit have their numbers taken off."""
        text, ends = self.text, self.line_ends()
        line = bisect_left(ends, at)
        first, last = max(0, line - wanted.before), line + wanted.after
        end = ends[last] if last < len(ends) else len(text)
        plain = b"\n".join(self._split(text[ends[first - 1] + 1 if first else 0 : end]))
        found = plain.find(wanted.text)
        if found < 0:
            return None
        first_end = ends[first] - (text[ends[first] - 1] == _RETURN)
        return first_end - len(wanted.first_line), end - len(plain) + found + len(wanted.text)

    def may_repeat(self, other: "View") -> bool:
        """Whether they show some of the same lines in the same form. Line numbers are a part of what was asked for."""
        if self._breaks is not other._breaks:
            return False
        mine, theirs = self.block, other.block
        if not (mine.first_line and theirs.first_line):
            return True
        return mine.first_line <= theirs.last_line and theirs.first_line <= mine.last_line

    def shared_with(self, earlier: "View") -> list[Span]:
        """The parts of this view that repeat lines of an earlier one."""
        if self.text == earlier.text:
            return [(0, len(self.text))]
        lines, earlier_lines = self.lines(), earlier.lines()
        if max(len(lines), len(earlier_lines)) > MAX_DIFF_LINES:
            return []
        spans = []
        for kind, _, _, first, end in LCSseq.opcodes(earlier_lines, lines).as_list():
            if kind == "equal":
                line_ends = self.line_ends()
                span = (
                    line_ends[first - 1] + 1 if first else 0,
                    line_ends[end - 1] + 1 if end < len(lines) else len(self.text),
                )
                if span[1] - span[0] >= MIN_SHARED_BYTES:
                    spans.append(span)
        return spans
