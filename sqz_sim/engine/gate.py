"""Runs the clearings that layers asked for. A gated layer's wait until together they outweigh the cache they break."""

import heapq
from collections.abc import Callable
from typing import TypeVar

from sqz_sim.engine.forecast import Answers, Forecast
from sqz_sim.layers.prompt import Clearing, Prompt

T = TypeVar("T")


class _Batch:
    """The waiting clearings that would run together, as the tokens that each block would give back."""

    def __init__(self, gated: bool, pressed: bool) -> None:
        self.gated, self.pressed = gated, pressed
        self.blocks: dict[int, int] = {}
        self.tokens = 0

    def among(self, waiting: list[Clearing]) -> list[Clearing]:
        return [each for each in waiting if each.gated == self.gated and (self.pressed or not each.from_tokens)]

    def set(self, block: int, tokens: int) -> None:
        self.tokens += tokens - self.blocks.pop(block, 0)
        if tokens:
            self.blocks[block] = tokens


class Gate:
    def __init__(self, prompt: Prompt, forecast: Forecast, kinds: set[bool]) -> None:
        """`kinds` holds each clearing layer's `gated`."""
        self.ran: list[int] = []
        """The request at which each gated clearing ran."""
        self.waited: list[int] = []
        """The request at which each first had to wait."""
        self.answers: Answers = []
        """All that it learnt of the cache. Any forecast that agrees would have led to the same clearings."""
        self._prompt, self._forecast = prompt, forecast
        self._batches = {(gated, pressed): _Batch(gated, pressed) for gated in kinds for pressed in (False, True)}
        self._pending: set[int] = set()
        self._from_tokens, self._cold = 0, -1
        self._expiries: list[tuple[int, int]] = []
        self._counted: dict[int, set[Clearing]] = {}
        self._fresh: set[int] = set()

    def advance(self, request: int, until: int) -> None:
        """Judge each request from this one up to the next at which a layer proposes anything."""
        prompt, expiries = self._prompt, self._expiries
        while request < until and (prompt.touched or self._pending):
            while expiries and expiries[0][0] <= request:
                prompt.touched.add(heapq.heappop(expiries)[1])
            if prompt.touched:
                self._recount(request)
            # What waits stays the same until something expires, but pressure can change with every request.
            stop = request + 1 if self._from_tokens else min(until, expiries[0][0]) if expiries else until
            pressed = bool(self._from_tokens) and self._is_pressed(request)
            ungated, gated = self._batches.get((False, pressed)), self._batches.get((True, pressed))
            if ungated and ungated.blocks:
                stop = self._ask(Forecast.first_rewritable, request, stop)
                if stop == request:
                    self._run(request, ungated)
            elif gated and gated.blocks:
                stop = self._judge(request, stop, gated)
            request = stop

    def _judge(self, start: int, stop: int, batch: _Batch) -> int:
        """Runs the batch at the first of these requests at which it pays. Returns the next request to judge."""
        block = min(batch.blocks)
        refused, pays = self._ask(Forecast.verdict, start, stop, batch.tokens, block, self._prompt.blocks.first[block])
        if refused is not None and self._fresh:
            self._count_waiting(refused, batch)
        if pays is None:
            return stop
        self._run(pays, batch)
        return pays + 1

    def _ask(self, question: Callable[..., T], *arguments: int) -> T:
        answer = self._forecast.answer(question, arguments)
        self.answers.append(((question, arguments), answer))
        return answer

    def _is_pressed(self, request: int) -> bool:
        if self._forecast.prompt[request] + self._prompt.growth(request) >= self._from_tokens:
            return True
        if self._cold < request:
            self._cold = self._ask(Forecast.first_cold, request, self._prompt.end)
        return self._cold == request

    def _recount(self, request: int) -> None:
        prompt = self._prompt
        for block in prompt.touched:
            waiting = prompt.waiting[block] = [each for each in prompt.waiting.get(block, ()) if each.until > request]
            for each in waiting:
                heapq.heappush(self._expiries, (each.until, block))
                self._from_tokens = each.from_tokens or self._from_tokens
            self._pending.discard(block)
            for batch in self._batches.values():
                clearings = waiting and batch.among(waiting)
                batch.set(block, tokens := prompt.reclaimed(block, clearings) if clearings else 0)
                if tokens:
                    self._pending.add(block)
                    self._fresh.add(block)
        prompt.touched.clear()

    def _run(self, request: int, batch: _Batch) -> None:
        self._prompt.request = request
        for block in sorted(batch.blocks):
            clearings = batch.among(self._prompt.waiting[block])
            self.ran += [request] * len(clearings) * batch.gated
            self._prompt.run(block, clearings)

    def _count_waiting(self, request: int, batch: _Batch) -> None:
        for block in [block for block in self._fresh if block in batch.blocks]:
            self._fresh.remove(block)
            counted, clearings = self._counted.setdefault(block, set()), batch.among(self._prompt.waiting[block])
            self.waited += [request] * len(set(clearings) - counted)
            counted.update(clearings)
        self._fresh &= self._pending
