"""One model's cache: entries keyed by the text of a prefix, each with its own expiry time."""

from dataclasses import dataclass
from itertools import takewhile

from reference_simulator.prompts import Block, size


@dataclass
class Entry:
    long: bool
    expires_s: float


def positions(prefix):
    return next((piece.source.position for piece in reversed(prefix) if isinstance(piece.source, Block)), 0)


def opening_of(prompt):
    return tuple(takewhile(lambda piece: isinstance(piece.source, str), prompt))


def _starts(prompt, prefix):
    return prompt[: len(prefix)] == prefix


def _refresh(entries, rules, now_s):
    for entry in entries:
        entry.expires_s = now_s + (rules.long_s if entry.long else rules.short_s)


class Breakpoints:
    """The client marks the opening, the end of its last request, its last long entry and the end of the prompt."""

    def __init__(self, rules, extend, seen):
        self.rules, self.seen = rules, seen
        self.long_reads_short = extend and not rules.upgrade_confirmed
        self.entries, self.last = {}, ()

    def find(self, prompt, now_s, long, marks_history=True):
        """The longest prefix that is served."""
        live = {prefix: entry for prefix, entry in self.entries.items() if now_s <= entry.expires_s}
        last_long = max((prefix for prefix, entry in live.items() if entry.long), key=len, default=())
        marked = [opening_of(prompt)] + [self.last, last_long] * marks_history
        unchanged, end = _starts(prompt, self.last), positions(prompt)
        for prefix in sorted(live, key=len, reverse=True):
            if not _starts(prompt, prefix):
                continue
            if long and not live[prefix].long and not self.long_reads_short:
                self.seen["short entry void"] += 1
            elif prefix in marked or end - positions(prefix) < self.rules.lookback_positions:
                self.seen["fell back inside the lookback"] += not unchanged and prefix not in marked
                self.seen["read the last long entry"] += prefix == last_long != self.last and prefix != marked[0]
                return prefix
            else:
                self.seen["entry beyond the lookback"] += 1
        self.seen["expired"] += len(live) < len(self.entries)
        return ()

    def store(self, prompt, hit, now_s, long, lost_after=None):
        """Reading refreshes the entries inside the hit. The request replaces the rest, and a long one the short."""
        self.entries = {
            prefix: entry
            for prefix, entry in self.entries.items()
            if _starts(hit, prefix) and now_s <= entry.expires_s and (entry.long or not long)
            if lost_after is None or len(prefix) <= lost_after
        }
        for prefix in (opening_of(prompt), prompt):
            self.entries.setdefault(prefix, Entry(long, now_s))
        self.last = prompt
        self.refresh(now_s)

    def refresh(self, now_s):
        _refresh(self.entries.values(), self.rules, now_s)


class AnyPrefix:
    """Without breakpoints, every prefix of a prompt is an entry."""

    def __init__(self, rules, seen):
        self.rules, self.seen = rules, seen
        self.last, self.entries = (), []

    def find(self, prompt, now_s, long, marks_history=True):
        length = 0
        for piece, old, entry in zip(prompt, self.last, self.entries, strict=False):
            if piece != old or now_s > entry.expires_s:
                self.seen["prefix ends inside the history"] += piece != old and length > len(opening_of(prompt))
                break
            length += 1
        return prompt[:length]

    def store(self, prompt, hit, now_s, long, lost_after=None):
        kept = self.entries[: len(hit)][:lost_after]
        self.entries = [Entry(long or entry.long, 0) for entry in kept] + [Entry(long, 0) for _ in prompt[len(kept) :]]
        self.last = prompt
        self.refresh(now_s)

    def refresh(self, now_s):
        _refresh(self.entries, self.rules, now_s)


def place(prompt, tokens):
    """A token offset as the piece that it ends in and the share of that piece."""
    for number, piece in enumerate(prompt):
        if piece.tokens and tokens <= piece.tokens:
            return number, tokens / piece.tokens
        tokens -= piece.tokens
    raise AssertionError("beyond the prompt")


def moved(tokens, recorded, prompt):
    """Where an offset of the recorded prompt lies once layers have resized its pieces."""
    number, share = place(recorded, tokens)
    at = [piece.source for piece in prompt].index(recorded[number].source)
    shift = size(prompt[:at]) - size(recorded[:number]) + share * (prompt[at].tokens - recorded[number].tokens)
    return tokens + round(shift)
