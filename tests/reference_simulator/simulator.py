"""Sends a story's requests one by one: layers, then the gate, then the cache, then the price."""

from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise, takewhile
from types import SimpleNamespace

from reference_simulator.cache import AnyPrefix, Breakpoints, moved, opening_of, place
from reference_simulator.fetches import needs
from reference_simulator.layers import Results
from reference_simulator.opening import Opening
from reference_simulator.prices import Table
from reference_simulator.prompts import Piece, requests_of, size
from reference_simulator.recording import Observed, assumed, observe, recorded_windows
from sqz_sim.core.rules import ratios_for, rules_for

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


class Simulator:
    def __init__(self, story, trace, settings, seen):
        self.requests, self.settings, self.seen = requests_of(story, trace), settings, seen
        self.recorded_windows = windows = recorded_windows(story, self.requests)
        self.is_subagent = bool(story.chat.agent)
        self.used_cache = story.chat.window is not None
        if self.used_cache:
            self.observed = observe(self.requests, windows, lambda events: _Run(self, windows, Table(), events).sent())
        else:
            self.observed = assumed(self.requests, self.is_subagent)

    def bills(self, windows, stacks=((),), table=None, keep_alive=False):
        """One bill for each stack of layers. `windows` has `short`, `long` or None for each request."""
        table, keep_alive = table or Table(), keep_alive and not self.is_subagent
        events = [
            event if not self.used_cache or _provider(table, request) == _provider(Table(), request) else Observed()
            for request, event in zip(self.requests, self.observed, strict=True)
        ]
        gated = any({"stale-spans", "trim", "mask"} & set(stack) for stack in stacks)
        bare = _Run(self, windows, table, events, keep_alive).sent(foresee=gated)
        runs = [
            _Run(self, windows, table, events, keep_alive, stack, bare).sent() if stack else bare for stack in stacks
        ]
        return [sum((sent.bill for sent in run), Counter()) for run in runs]


def _present(prompt):
    return tuple(piece for piece in prompt if piece.text is not None)


def _names(front):
    return {tool["name"] for tool in front.tools}


def _provider(table, request):
    return table.rules_of(request.model).provider


class _Run:
    def __init__(self, simulator, windows, table, events, keep_alive=False, layers=(), bare=None):
        self.requests, self.settings, self.seen = simulator.requests, simulator.settings, simulator.seen
        self.windows, self.table, self.events, self.bare = windows, table, events, bare
        self.keep_alive_s = self.settings.cache.keep_alive_minutes * 60 * keep_alive
        self.own = {name: SimpleNamespace(**section) for name, section in self.settings.layers.items()}
        self.results = Results(layers, self.own, self.seen)
        deferred = self.own["deferred-tools"]
        self.opening = Opening(self.requests, layers, deferred, table.rules_of, self._may_rewrite, self.seen)
        self.caches, self.previous, self.touched_s = {}, {}, {}
        self.rewritten, self.relisted = set(), set()
        """The models whose last prompt a layer has since changed, in its history and in its tool list."""

    def _may_rewrite(self, request):
        return not self.table.rules_of(request.model).binds_thinking or self.settings.gate.rewrite_bound_thinking

    def sent(self, foresee=False):
        sent, context_length = [], 0
        for request in self.requests:
            context_length = 1 if request.compacted else context_length + 1
            summary = self.results.summaries.current
            self.results.begin(request)
            if summary.replaces[:1] == request.history[:1] and summary is not self.results.summaries.current:
                self.rewritten |= {*self.previous, request.model}
            summary_call = self._compact(request, sent)
            extra = self.opening.load(request) + self.own["compact"].reread_requests * bool(summary_call)
            self.results.arrive(request)
            self.relisted |= {*self.previous, request.model} if self.opening.list_changed else set()
            if self.bare:
                self._clear(request, context_length)
                self.results.meet(needs(request, self.requests))
            self.results.check_references(request.history)
            extra += self.results.fetches.extra_requests()
            sent.append(self._send(request, *self._prompt(request), extra, foresee))
            sent[-1].bill.update(summary_call)
        return sent

    def _compact(self, request, sent):
        """The bill for the summary, if one is made: the last prompt once more, sent as this request falls due."""
        settings, last = self.own["compact"], self.requests[request.number - 1]
        if "compact" not in self.results.layers or request.cut or not sent:
            return None
        tokens, tail = sent[-1].tokens
        if min(size(last.pieces), tokens) < settings.at_tokens or not self.results.compact(request):
            return None
        self.rewritten |= {*self.previous, request.model}
        cacheable, tail = (self.table.scaled(last.model, each) for each in (tokens, tail))
        warm = (
            last.model == request.model and self.windows[last.number] and self._pause_s(request) <= self._window_s(last)
        )
        read = self._served(last, tokens, cacheable + tail) if warm else 0
        return self._bill(last, cacheable, tail, read, self.table.scaled(request.model, settings.summary_tokens), False)

    def _pause_s(self, request):
        return request.time_s - self.touched_s[request.model]

    def _window_s(self, request):
        rules = self.table.rules_of(request.model)
        return rules.long_s if self.windows[request.number] == "long" else rules.short_s

    def _prompt(self, request):
        """The part that can be cached, and the tokens behind it. A block that a summary replaced is an empty piece."""
        results, (pieces, tail) = self.results, self.opening.pieces(request)
        summary, fetched = results.summaries.current, results.fetches.live
        for block in request.history:
            assert 0 <= results.tokens(block) <= block.tokens
            parts = [Piece(block, results.current(block), results.tokens(block))] * (block not in summary.replaces)
            parts += [Piece(block, f"summary {id(summary)}", summary.tokens)] * (block in summary.replaces[-1:])
            # Definitions outlive a summary, but are sent anew with it.
            anew = f" {id(summary)}" * (block in summary.replaces)
            parts += [piece._replace(text=piece.text + anew) for piece in self.opening.attached.get(block, [])]
            parts += [
                Piece(block, f"fetched {id(each)}", each.tokens)
                for each in fetched
                if each.behind is block and each.tokens
            ]
            pieces += self.opening.carried_over.get(block, [])
            pieces.append(Piece(block, "".join(part.text for part in parts) if parts else None, size(parts)))
        if results.stale_edits.intersection(request.history):
            prose = ratios_for(rules_for(request.model).tokenizer).prose
            tail += round(self.own["stale-spans"].tail_bytes / prose)
        return tuple(pieces), tail

    def _clear(self, request, context_length):
        """Clearings that are not gated come first."""
        results, bare, trim = self.results, self.bare[request.number], self.own["trim"]
        for gated in (False, True):
            cold = self.windows[request.number] and bare.cached == opening_of(bare.cached)
            full = size(self._prompt(request)[0]) >= round(trim.window_tokens * trim.window_share)
            asked = results.waiting + results.trims(request) * bool(cold or full)
            clearings = [each for each in asked if self.own[each.by].gated == gated]
            texts = results.after(clearings)
            if not texts or not self._may_rewrite(request):
                self.seen["thinking is bound"] += bool(texts)
            elif (not gated or self._pays(request, texts, context_length)) and results.clear(clearings):
                self.rewritten |= {*self.previous, request.model}

    def _pays(self, request, texts, context_length):
        results, gate, bare = self.results, self.settings.gate, self.bare[request.number]
        reclaimed = sum(results.tokens(block) - results.tokens(block, words) for block, words in texts.items())
        earliest = min(texts, key=request.history.index)
        lost = size(bare.cached) - bare.if_changed.get(earliest, size(bare.cached))
        rebilled = max(lost, self._lost_if_warm(request, earliest)) - reclaimed
        card = self.table.card(request.model, self.table.scaled(request.model, size(request.pieces)))
        written = card.cache_write_long if self.windows[request.number] == "long" else card.cache_write_short
        premium = (written if self.table.rules_of(request.model).breakpoints else card.input) - card.cache_read
        gain = reclaimed * card.cache_read * context_length * Fraction(gate.horizon)
        if gate.enabled and gain < rebilled * premium:
            self.seen["clearing waited"] += 1
            return False
        self.seen["clearing paid its way"] += gate.enabled and rebilled * premium > 0
        return True

    def _lost_if_warm(self, request, block):
        """What changing a block would cost if the provider still held all that the client cannot be sure is gone."""
        previous, rules = self.previous.get(request.model), self.table.rules_of(request.model)
        if not (self.windows[request.number] and previous and block.first <= previous.number):
            return 0
        since = self.requests[previous.number : request.number + 1]
        if any(after.cut or _names(before.front) != _names(after.front) for before, after in pairwise(since)):
            return 0
        firsts = {each.model: each for each in reversed(self.requests)}.values()
        surprised = any(
            self.events[each.number].observed_hit for each in self.requests[: request.number] if each not in firsts
        )
        if self._pause_s(request) >= 2 * self._window_s(previous) and not surprised:
            return 0
        if size(self.bare[request.number].cached) >= size(previous.pieces):
            return 0
        self.seen["cache in doubt"] += 1
        before = request.history[: request.history.index(block)] * (not rules.breakpoints)
        return size(previous.pieces) - size(request.opening) - size(before)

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
            sent.read = self._served(request, self._offered(request, places, hit), cacheable + tail, as_observed)
            cache.store(prompt, hit, now_s, long, _pieces_kept(request, places, event.miss))
        sent.bill = self._bill(request, cacheable, tail, sent.read, self.table.scaled(model, 100), writes=True)
        again = self._served(request, size(prompt), cacheable + tail) if window else 0
        for output in [self.settings.extra_request.output_tokens] * extra + [1] * self._pings(request):
            sent.bill.update(self._bill(request, cacheable, tail, again, output, writes=False))
        self.previous[model] = request
        self.rewritten.discard(model)
        self.relisted.discard(model)
        return sent

    def _offered(self, request, prompt, hit):
        event, recorded, model = self.events[request.number], request.pieces, request.model
        others = [event.warm, self._opening_kept(request), self._observed_hit(request)]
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

    def _served(self, request, offered, prompt, as_observed=False):
        rules = self.table.rules_of(request.model)
        read = self.table.scaled(request.model, offered)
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
