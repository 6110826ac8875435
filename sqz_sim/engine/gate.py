"""Runs the clearings that layers asked for. A gated layer's wait until together they outweigh the cache they break."""

import heapq
from collections.abc import Callable
from typing import TypeVar

from sqz_sim.engine.forecast import Answers, Forecast
from sqz_sim.layers.clearing import Clearing
from sqz_sim.layers.prompt import Prompt

T = TypeVar("T")


class _Batch:
    """The waiting clearings that would run together, as the tokens that each block would give back."""

    def __init__(self, gated: bool, pressed: bool) -> None:
        self.gated, self.pressed = gated, pressed
        self.blocks: dict[int, int] = {}
        self.clearings: dict[int, list[Clearing]] = {}
        self.tokens = 0
        self._in_order: list[int] = []

    def among(self, waiting: list[Clearing]) -> list[Clearing]:
        return [each for each in waiting if each.layer.gated == self.gated and each.needs_pressure <= self.pressed]

    def add(self, block: int, tokens: int, clearings: list[Clearing]) -> None:
        self.blocks[block], self.clearings[block] = tokens, clearings
        self.tokens += tokens
        heapq.heappush(self._in_order, block)

    def discard(self, block: int) -> None:
        self.tokens -= self.blocks.pop(block, 0)

    def earliest(self) -> int:
        while self._in_order[0] not in self.blocks:
            heapq.heappop(self._in_order)
        return self._in_order[0]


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
        self._batches = {(gated, False): _Batch(gated, False) for gated in kinds}
        self._pending: set[int] = set()
        self._cold, self._was_pressed = -1, False
        self._expiries: list[tuple[int, int]] = []
        self._counted: dict[int, list[Clearing]] = {}
        self._fresh: set[int] = set()

    def advance(self, request: int, until: int) -> int:
        """Judges the requests from this one, and returns the next. It stops early if a result has lost text."""
        prompt = self._prompt
        while request < until and not prompt.losses:
            stop, pressed = until, False
            if prompt.from_tokens:
                # Pressure can change with every request.
                stop, pressed = request + 1, self._is_pressed(request)
            if pressed:
                self._press(request)
            request = self._consider(request, stop, pressed) if prompt.touched or self._pending else stop
        return request

    def _consider(self, request: int, until: int, pressed: bool) -> int:
        """Returns the next request to judge. What waits stays the same until something expires."""
        prompt, expiries = self._prompt, self._expiries
        while expiries and expiries[0][0] <= request:
            if (block := heapq.heappop(expiries)[1]) in prompt.waiting:
                prompt.touched.add(block)
        if prompt.touched:
            self._recount(request)
        stop = min(until, expiries[0][0]) if expiries else until
        ungated, gated = self._batches.get((False, pressed)), self._batches.get((True, pressed))
        if ungated and ungated.blocks:
            stop = self._ask(Forecast.first_rewritable, request, stop)
            if stop == request:
                self._run(request, ungated)
        elif gated and gated.blocks:
            stop = self._judge(request, stop, gated)
        return stop

    def _judge(self, start: int, stop: int, batch: _Batch) -> int:
        """Runs the batch at the first of these requests at which it pays. Returns the next request to judge."""
        block = batch.earliest()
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
        if self._forecast.prompt[request] + self._prompt.growth(request) >= self._prompt.from_tokens[request]:
            return True
        if self._cold < request:
            self._cold = self._ask(Forecast.first_cold, request, self._prompt.end)
        return self._cold == request

    def _press(self, request: int) -> None:
        """The batches for requests under pressure are kept only from the first such request."""
        self._prompt.release(request)
        if not self._was_pressed:
            self._was_pressed = True
            self._batches |= {(gated, True): _Batch(gated, True) for gated, _ in self._batches}
            self._prompt.touched |= self._pending

    def _recount(self, request: int) -> None:
        prompt, pending = self._prompt, self._pending
        batches = self._batches.values()
        for block in prompt.touched:
            if block in pending:
                pending.remove(block)
                for batch in batches:
                    batch.discard(block)
            if block not in prompt.waiting:
                continue
            waiting = prompt.waiting[block] = [each for each in prompt.waiting[block] if each.until > request]
            for each in waiting:
                if each.until < prompt.end:
                    heapq.heappush(self._expiries, (each.until, block))
            for batch in batches:
                if (clearings := batch.among(waiting)) and (tokens := prompt.reclaimed(block, clearings)):
                    batch.add(block, tokens, clearings)
                    pending.add(block)
                    self._fresh.add(block)
        prompt.touched.clear()

    def _run(self, request: int, batch: _Batch) -> None:
        self._prompt.request = request
        for block in sorted(batch.blocks):
            clearings = batch.clearings[block]
            if batch.gated:
                self.ran += [request] * len(clearings)
            self._prompt.run(block, clearings)

    def _count_waiting(self, request: int, batch: _Batch) -> None:
        for block in [block for block in self._fresh if block in batch.blocks]:
            self._fresh.remove(block)
            counted = self._counted.setdefault(block, [])
            news = [each for each in batch.clearings[block] if each not in counted]
            self.waited += [request] * len(news)
            counted += news
        self._fresh &= self._pending
