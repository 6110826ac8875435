"""Sends a story's requests one by one: layers, then the gate, then the cache, then the price."""

from collections import Counter
from fractions import Fraction
from itertools import pairwise
from types import SimpleNamespace

from reference_simulator.cache import opening_of
from reference_simulator.clearings import ClearedResults
from reference_simulator.client import Client
from reference_simulator.fetches import needs
from reference_simulator.opening import Opening
from reference_simulator.prices import Table
from reference_simulator.prompts import Piece, requests_of, size
from reference_simulator.recording import Observed, assumed, observe, recorded_windows
from sqz_sim.core.rules import ratios_for, rules_for


class Simulator:
    def __init__(self, story, trace, settings, seen, siblings=()):
        """`siblings` are the requests of other threads of its kind."""
        self.requests, self.settings, self.seen = requests_of(story, trace), settings, seen
        self.recorded_windows = windows = recorded_windows(story, self.requests)
        self.is_subagent = bool(story.chat.agent)
        self.used_cache = story.chat.window is not None
        self.observed = assumed(self.requests, self.is_subagent, siblings)
        if self.used_cache:
            self.observed = observe(
                self.requests, windows, self.observed, lambda events: _Run(self, windows, Table(), events).sent()
            )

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


def _names(front):
    return {tool["name"] for tool in front.tools}


def _provider(table, request):
    return table.rules_of(request.model).provider


class _Run(Client):
    def __init__(self, simulator, windows, table, events, keep_alive=False, layers=(), bare=None):
        super().__init__(simulator, windows, table, events, keep_alive)
        self.bare = bare
        self.own = {name: SimpleNamespace(**section) for name, section in self.settings.layers.items()}
        self.results = ClearedResults(layers, self.own, self.seen)
        deferred = self.own["deferred-tools"]
        self.opening = Opening(self.requests, layers, deferred, table.rules_of, self._may_rewrite, self.seen)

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
        read = self._served(last, cacheable, cacheable + tail) if warm else 0
        return self._bill(last, cacheable, tail, read, self.table.scaled(request.model, settings.summary_tokens), False)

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
