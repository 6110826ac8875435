"""A caller's own layer, checked as it runs. A slip would otherwise save nothing, or change another thread's prompt."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from sqz_sim.core.errors import InputError
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.context import Context
from sqz_sim.trace import Kind, Mask, Trace

_OWN_ROWS = "Take row numbers from the `trace` that `propose` is given."


class CustomLayer(Layer):
    def __init__(self, layer: Layer) -> None:
        if not isinstance(layer, Layer):
            raise InputError(f"{layer!r} is not a layer. Give a name, or an instance of a subclass of `Layer`.")
        if not isinstance(getattr(layer, "name", None), str):
            raise InputError(f'`{type(layer).__name__}` has no name. Put `name = "my-layer"` in its class.')
        self._layer = layer
        self.name = layer.name
        self.clears_history = layer.clears_history

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        for proposal in self._layer.propose(trace, models):
            if not isinstance(proposal, Proposal) or not isinstance(proposal.arguments, tuple | list):
                raise _mistake(self, "must yield `Proposal(request, function, arguments)`, with a tuple of arguments.")
            if not _is_row(proposal.request, len(trace.requests)):
                raise _mistake(self, f"proposed request {proposal.request!r}, which is not in its trace. {_OWN_ROWS}")
            yield Proposal(int(proposal.request), self._apply, (trace, proposal.apply, proposal.arguments))

    def _apply(self, context: Context, trace: Trace, apply: Callable[..., object], arguments: tuple[Any, ...]) -> None:
        name = getattr(apply, "__name__", "")
        if apply is getattr(Context, name, None):
            getattr(_CheckedContext(self, context, trace), name)(*arguments)
        else:
            apply(_CheckedContext(self, context, trace), *arguments)

    def models_key(self, models: Models) -> Hashable:
        return self._layer.models_key(models)

    def assumptions(self, trace: Trace) -> list[str]:
        found = self._layer.assumptions(trace)
        return [found] if isinstance(found, str) else found

    def unavailable(self, models: Models) -> Mask | None:
        return self._layer.unavailable(models)


class _CheckedContext:
    def __init__(self, layer: Layer, context: Context, trace: Trace) -> None:
        self._layer, self._context, self._trace = layer, context, trace

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def shrink(self, block: int, body_bytes: int, lossless: bool = False) -> bool:
        return self._context.shrink(self._result(self._new(block)), int(body_bytes), lossless)

    def clear(self, block: int, note_bytes: int, *rest: Any, **named: Any) -> None:
        if not self._layer.clears_history:
            raise _mistake(self._layer, "calls `clear`. Set `clears_history = True` in its class.")
        self._context.clear(self._result(self._alive(block)), max(0, int(note_bytes)), *rest, **named)

    def keep(self, block: int) -> None:
        self._context.keep(self._alive(block))

    def add(self, block: int, tokens: int) -> None:
        kind = self._kind(self._new(block))
        if kind <= Kind.SYSTEM or (tokens < 0 and kind in (Kind.TOOL_RESULT, Kind.UNSEEN)):
            cause = f"cannot `add` {tokens} tokens to block {block}, of kind `{kind.name.lower()}`"
            raise _mistake(self._layer, f"{cause}. Leave the opening and unseen blocks, and `shrink` a result.")
        self._context.add(int(block), max(int(tokens), -self._context.tokens_now(block)))

    def add_tail(self, tokens: int, until: int) -> None:
        context = self._context
        context.add_tail(max(0, int(tokens)), max(context.request, min(int(until), context.end)))

    def _kind(self, block: int) -> Kind:
        return Kind(self._trace.blocks["kind"][block])

    def _alive(self, block: int) -> int:
        if not _is_row(block, len(self._trace.blocks)):
            raise _mistake(self._layer, f"named block {block!r}, which is not in its trace. {_OWN_ROWS}")
        request, first, end = self._context.request, self._context.blocks.first[block], self._context.blocks.end[block]
        if not first <= request < end:
            raise _mistake(
                self._layer,
                f"changes block {block} at request {request}, but only requests {first} to {end - 1} carry it. "
                "Propose it from the block's `first` and before its `end`.",
            )
        return int(block)

    def _new(self, block: int) -> int:
        if self._context.blocks.first[self._alive(block)] != self._context.request:
            raise _mistake(
                self._layer, f"resizes block {block} after it was sent. Do so at its `first`, or `clear` it."
            )
        return int(block)

    def _result(self, block: int) -> int:
        if (kind := self._kind(block)) != Kind.TOOL_RESULT:
            cause = f"shrinks or clears block {block}, of kind `{kind.name.lower()}`"
            raise _mistake(self._layer, f"{cause}. Choose a `tool_result`, or `add` a negative number of tokens.")
        return block


def _is_row(number: object, rows: int) -> bool:
    return isinstance(number, int | np.integer) and 0 <= int(number) < rows


def _mistake(layer: Layer, cause_and_fix: str) -> InputError:
    return InputError(f"The layer `{layer.name}` {cause_and_fix}")
