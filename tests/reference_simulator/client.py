"""Sends finished prompts to each model's cache, with what the recording observed, and bills them."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile

from reference_simulator.cache import AnyPrefix, Breakpoints, moved, opening_of, place
from reference_simulator.prompts import size

COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_short_tokens", "cache_write_long_tokens", "output_tokens")


@dataclass
class Sent:
    read: int
    cold: bool
    """Not even the opening was in this thread's own cache."""
    bill: Counter
    cached: tuple
    """The prefix that the client expected to read."""
    tokens: tuple
    """Of the cacheable part and of the tail, in the recorded tokenizer."""
    if_changed: dict = field(default_factory=dict)
    """For each block in it, the tokens that would still be read if that block changed."""


class Client:
    def __init__(self, simulator, windows, table, events, keep_alive):
        self.requests, self.settings, self.seen = simulator.requests, simulator.settings, simulator.seen
        self.windows, self.table, self.events = windows, table, events
        self.keep_alive_s = self.settings.cache.keep_alive_minutes * 60 * keep_alive
        self.caches, self.previous, self.cacheable, self.touched_s = {}, {}, {}, {}
        self.rewritten, self.relisted = set(), set()
        """The models whose last prompt a layer has since changed, in its history and in its tool list."""

    def _pause_s(self, request):
        return request.time_s - self.touched_s[request.model]

    def _window_s(self, request):
        rules = self.table.rules_of(request.model)
        return rules.long_s if self.windows[request.number] == "long" else rules.short_s

    def _cache(self, model):
        rules, extend = self.table.rules_of(model), self.settings.cache.short_to_long == "extend"
        fresh = Breakpoints(rules, extend, self.seen) if rules.breakpoints else AnyPrefix(rules, self.seen)
        return self.caches.setdefault(model, fresh)

    def _send(self, request, prompt, tail, extra, foresee):
        window, model, now_s = self.windows[request.number], request.model, request.time_s
        sent = Sent(0, True, Counter(), (), (size(prompt), tail))
        cacheable, tail = self.table.scaled(model, size(prompt)), self.table.scaled(model, tail)
        places, prompt = prompt, _present(prompt)
        if window:
            cache, long, event = self._cache(model), window == "long", self.events[request.number]
            self.seen["return to a model"] += self.previous.get(model, request).number < request.number - 1
            sent.cached = hit = cache.find(prompt, now_s, long)
            sent.cold = len(hit) < len(request.opening)
            for number, piece in enumerate(hit if foresee else ()):
                changed = (*prompt[:number], piece._replace(text="changed"), *prompt[number + 1 :])
                fallback = cache.find(changed, now_s, long, marks_history=False)
                sent.if_changed[piece.source] = size(fallback)
            as_observed = event.miss is not None or bool(self._observed_hit(request))
            offered = self.table.scaled(model, self._offered(request, places, hit))
            offered = self._as_usual(request, offered, cacheable, prompt)
            sent.read = self._served(request, offered, cacheable + tail, as_observed)
            cache.store(prompt, hit, now_s, long, _pieces_kept(request, places, event.miss))
        sent.bill = self._bill(request, cacheable, tail, sent.read, self.table.scaled(model, 100), writes=True)
        again = self._served(request, cacheable, cacheable + tail) if window else 0
        for output in [self.settings.extra_request.output_tokens] * extra + [1] * self._pings(request):
            sent.bill.update(self._bill(request, cacheable, tail, again, output, writes=False))
        self.previous[model], self.cacheable[model] = request, cacheable
        self.rewritten.discard(model)
        self.relisted.discard(model)
        return sent

    def _offered(self, request, prompt, hit):
        event, recorded, model = self.events[request.number], request.pieces, request.model
        window_s = self._window_s(self.previous.get(model, request))
        shared = [tokens for tokens, age_s in event.shared if age_s <= window_s]
        self.seen["shared opening"] += max(shared, default=0) > max(size(hit), event.warm)
        others = [event.warm, *shared, self._opening_kept(request), self._observed_hit(request)]
        others = [moved(tokens, recorded, prompt) for tokens in others if tokens and model not in self.relisted]
        if model in self.rewritten:
            others = [min(tokens, size(opening_of(prompt))) for tokens in others]
        tokens = max([size(hit), *others])
        self.seen["warm opening"] += size(hit) < tokens <= size(opening_of(prompt))
        self.seen["observed hit"] += tokens > max(size(hit), size(opening_of(prompt)))
        if event.miss is None:
            return tokens
        self.seen["observed miss"] += 1
        return min(tokens, moved(event.miss, recorded, prompt))

    def _as_usual(self, request, offered, cacheable, prompt):
        """A log with no cache use bears its agent's share of misses, and of hits just after the window."""
        event, model = self.events[request.number], request.model
        old, previous = min(cacheable, self.cacheable.get(model, 0)), self.previous.get(model)
        if event.at_least and self._pause_s(request) <= self._window_s(previous) + 15 and model not in self.relisted:
            late = int(event.at_least * old) * (
                (self.windows[previous.number], self.windows[request.number]) != ("short", "long")
            )
            opening = self.table.scaled(model, size(opening_of(prompt)))
            offered = max(offered, min(late, opening) if model in self.rewritten else late)
        self.seen["usual miss"] += event.at_most < 1
        return min(offered, int(event.at_most * old)) if event.at_most < 1 else offered

    def _opening_kept(self, request):
        """Without breakpoints, the part of a changed opening that comes before the change is still read."""
        rules, previous = self.table.rules_of(request.model), self.previous.get(request.model)
        if rules.breakpoints or not previous:
            return 0
        since = self.requests[previous.number + 1 : request.number + 1]
        kept = min((each.opening_kept for each in since if each.opening_kept is not None), default=0)
        return kept * (self._pause_s(request) <= self._window_s(previous))

    def _observed_hit(self, request):
        """It carries over, unless this run's windows lose what the recorded ones kept."""
        event, previous = self.events[request.number], self.previous.get(request.model)
        if event.observed_hit and previous and self.windows[previous.number] == "short":
            rules, was_long = self.table.rules_of(request.model), self.events[previous.number].long
            if was_long and self._pause_s(request) > rules.short_s:
                return 0
            if rules.breakpoints and self.windows[request.number] == "long" and (was_long or not event.long):
                return 0
        return event.observed_hit

    def _served(self, request, read, prompt, as_observed=False):
        rules = self.table.rules_of(request.model)
        if not as_observed:
            read -= rules.unread_tail_tokens * (prompt - read < rules.unread_tail_tokens)
            read -= read % rules.granularity_tokens
        self.seen["under the minimum"] += 0 < read < rules.minimum_tokens
        return read if read >= rules.minimum_tokens else 0

    def _pings(self, request):
        rules, window = self.table.rules_of(request.model), self.windows[request.number]
        later = [each.time_s for each in self.requests[request.number + 1 :]]
        interval_s = (rules.long_s if window == "long" else rules.short_s) - 30
        until_s = min([request.time_s + self.keep_alive_s, *later[:1]])
        window = window and size(request.pieces) >= rules.minimum_tokens
        times_s = (request.time_s + interval_s * number for number in range(1, 100))
        pings = list(takewhile(lambda time_s: window and time_s <= until_s, times_s))
        for time_s in pings:
            self.caches[request.model].refresh(time_s)
        self.touched_s[request.model] = max([request.time_s, *pings])
        self.seen["ping"] += len(pings)
        return len(pings)

    def _bill(self, request, cacheable, tail, read, output, writes):
        rules, window = self.table.rules_of(request.model), self.windows[request.number]
        writes = writes and window and rules.breakpoints and cacheable >= rules.minimum_tokens
        written = cacheable - read if writes else 0
        short, long = (0, written) if window == "long" else (written, 0)
        counts = (cacheable + tail - read - written, read, short, long, output)
        assert min(counts) >= 0
        card = self.table.card(request.model, cacheable + tail)
        self.seen["higher tier"] += card != self.table.card(request.model, 1)
        usd = sum(count * float(rate) for count, rate in zip(counts, card, strict=True)) / 1e6
        return Counter(dict(zip(COUNTS, counts, strict=True)), requests=1, usd=usd)


def _pieces_kept(request, prompt, miss):
    """How many leading pieces outlive an observed miss."""
    if miss is None:
        return None
    number, share = place(request.pieces, miss)
    return len(
        _present(prompt[: [piece.source for piece in prompt].index(request.pieces[number].source) + (share == 1)])
    )


def _present(prompt):
    return tuple(piece for piece in prompt if piece.text is not None)
