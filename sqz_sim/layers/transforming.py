"""Runs stacks of text transforms on the results of a batch of logs, while their text is still at hand."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from sqz_sim.core.errors import InputError
from sqz_sim.core.plugins import Program, blaming
from sqz_sim.core.programs import ProgramError, Runner, Sharing
from sqz_sim.layers.availability import without_messages
from sqz_sim.layers.transform import Transform, stages_of
from sqz_sim.readers.calls import Call, call_of
from sqz_sim.readers.locate import locate
from sqz_sim.trace import Kind, Trace
from sqz_sim.trace.builder.conversation import Item
from sqz_sim.trace.trace import Stages
from sqz_sim.trace.transformed import Outputs


def _text(content: str | bytes) -> str:
    return content if isinstance(content, str) else content.decode()


class Transforming:
    def __init__(
        self, trace: Trace, items: Sequence[Item], paths: Sequence[Path], sharing: Sharing, only: Sequence[int] = ()
    ) -> None:
        """`items` has the content of each block, and `paths` their files. `only` leaves out the other results."""
        blocks = trace.blocks
        rows = np.flatnonzero((blocks["kind"] == Kind.TOOL_RESULT) & ~without_messages(trace)[blocks["thread"]])
        # A log may give a result's size without its text.
        self._results = [block for block in only or rows.tolist() if items[block].content or not items[block].size]
        self._trace, self._items, self._paths, self._runner = trace, items, paths, Runner(sharing)
        self._outputs: dict[Stages, Outputs] = {(): {}}

    def stages(self, stack: Sequence[Transform]) -> dict[str, Outputs]:
        """The outputs after each transform in turn."""
        return {each.key: self.outputs(stack[:number]) for number, each in enumerate(stack, 1)}

    def outputs(self, stack: Sequence[Transform]) -> Outputs:
        if (stages := stages_of(stack)) not in self._outputs:
            if len(stack) == 1:
                self._outputs[stages] = dict(self._changed(stack[0], self._results, {}))
            else:
                # It has seen the results that those before it left alone.
                given = self.outputs(stack[:-1])
                changed = dict(self._changed(stack[-1], list(given), given))
                self._outputs[stages] = {**self.outputs(stack[-1:]), **given, **changed}
        return self._outputs[stages]

    def _changed(self, layer: Transform, blocks: list[int], given: Outputs) -> Iterator[tuple[int, bytes]]:
        items, blocks = self._items, list(compress(blocks, layer.results_of_tools(self._trace)[blocks]))
        texts = (_text(given.get(block, items[block].content)) for block in blocks)
        function = self._program(layer, list(texts)) if isinstance(layer.code, Program) else layer.function()
        for block in blocks:
            text = _text(given.get(block, items[block].content))
            try:
                output = function(text, call_of(items[block]))
            except ProgramError as error:
                raise InputError(f"{self._culprit(layer, block)} {error}") from None
            except (Exception, SystemExit):
                with blaming(self._culprit(layer, block)):
                    raise
            if not isinstance(output, str):
                cause = f"returned {type(output).__name__}. Return a string: `text` itself for no change."
                raise InputError(f"{self._culprit(layer, block)} {cause}")
            if output != text:
                yield block, output.encode(errors="replace")

    def _program(self, layer: Transform, texts: list[str]) -> Callable[[str, Call], str]:
        assert isinstance(layer.code, Program)
        output_of = self._runner.run(layer.code, layer.values["timeout_s"], texts)
        return lambda text, _: output_of(text)

    def _culprit(self, layer: Transform, block: int) -> str:
        return f"{locate(self._items[block], self._items, self._paths)}: the layer `{layer.name}`"
