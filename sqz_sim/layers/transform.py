"""A text transform: a user's function or program that rewrites each tool result before the model sees it.

It runs while the logs are read, since only then is there any text. A replay works with the sizes and links it left.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property, partial
from itertools import combinations
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from xxhash import xxh3_64_hexdigest

from sqz_sim.core.errors import InputError
from sqz_sim.core.parameters import Keys, as_arguments, checked, parameters
from sqz_sim.core.plugins import Code, Program
from sqz_sim.core.settings import Share
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.prompt import Prompt
from sqz_sim.trace import Kind, Mask, Trace
from sqz_sim.trace.trace import Stages
from sqz_sim.trace.transformed import added_column

_TYPES = {"enabled": bool, "tools": Annotated[list[str], Meta(min_length=1)], "returned_share": Share}
_DEFAULTS = {"enabled": True, "tools": ("*",), "returned_share": 0.0}
_TIME_LIMIT_S = 30


@dataclass(eq=False)
class Transform(Layer):
    name: str
    code: Code
    tools: tuple[str, ...] = ("*",)
    """Names, or patterns such as `mcp__*`."""
    returned_share: float = 0.0
    values: Mapping[str, Any] = field(default_factory=dict)
    """A function's parameters, or a program's `timeout_s`."""

    summary = "A text transform of your own, run on each tool result"
    confined_to = "results"

    @classmethod
    def of(cls, name: str, code: Code, section: Mapping[str, Any]) -> "Transform":
        values = {key: value for key, value in section.items() if key not in _TYPES and value is not code}
        layer = cls(name, code, section["tools"], section["returned_share"], values)
        layer.made_from = (name, Keys(section, enabled=True))
        # Worked out here, since a worker has only a copy of a notebook's function.
        _ = layer.key
        return layer

    @cached_property
    def key(self) -> str:
        """The same for transforms that give the same outputs, whatever is assumed about those."""
        said = (self.name, self.code, str(self.code), self.tools, sorted(self.values.items()))
        return xxh3_64_hexdigest(ascii(said).encode())

    def function(self) -> partial[Any]:
        return partial(self.code.load(), **as_arguments(_with_text_and_call(self.code), self.values))

    def worth_trying(self) -> dict[str, dict[str, Any]]:
        return {f"Run `{self.name}` on tool results": {}}

    def assumptions(self, trace: Trace) -> list[str]:
        share = self.returned_share
        return [f"The model fetches {share:.0%} of what is removed at once, and any result that it later quotes."]

    def results_of_tools(self, trace: Trace) -> Mask:
        tools = trace.blocks["tool"]
        names = {tool: trace.name(tool) for tool in np.unique(tools).tolist()}
        wanted = [tool for tool, name in names.items() if any(fnmatchcase(name, each) for each in self.tools)]
        found: Mask = (trace.blocks["kind"] == Kind.TOOL_RESULT) & np.isin(tools, np.array(wanted, tools.dtype))
        return found

    def lacks(self, trace: Trace) -> dict[str, Mask]:
        """Agents name their tools differently, so a list that matches nothing must not read as a saving of zero."""
        if "*" in self.tools:
            return {}
        matches = np.bincount(trace.blocks["thread"][self.results_of_tools(trace)], minlength=len(trace.threads))
        return {"no result in the thread is from one of its `tools`": matches == 0}

    def may_remove(self, trace: Trace) -> Mask:
        """A changed result was searched for needs unless all its text is still there."""
        blocks, is_applied = trace.blocks, added_column(self.key) in trace.blocks.columns
        return (blocks["changed"] > 0) & blocks["needs_known"] if is_applied else np.zeros(len(blocks), bool)

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        added = trace.blocks.columns.get(added_column(self.key), np.zeros(len(trace.blocks), int))
        if len(rows := np.flatnonzero(self.may_remove(trace) | (added != 0))):
            columns = (trace.blocks["first"][rows], rows, added[rows])
            for request, block, tokens in zip(*(column.tolist() for column in columns), strict=True):
                yield Proposal(request, Prompt.transformed, (block, tokens, self.returned_share))


def checked_transform(code: Code, given: Mapping[str, Any], where: str, section: str) -> Keys:
    """A section's other keys, with their defaults."""
    takes = partial(_time_limit) if isinstance(code, Program) else _with_text_and_call(code)
    found = checked(takes, given, _TYPES, where, section)
    for name, each in parameters(takes).items():
        if name in _TYPES:
            raise InputError(f"{where}: `{code}` takes `{name}`, which is a key of every transform. Rename it.")
        if (
            name not in found
            and each.default is each.empty
            and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        ):
            raise InputError(f"{where}: `{code}` needs `{name}`. Set it in `[{section}]`, or give it a default.")
    return Keys(_DEFAULTS | found)


def _time_limit(timeout_s: Annotated[float, Meta(gt=0, le=86_400)] = _TIME_LIMIT_S) -> None:
    """The parameters of every program."""


def _with_text_and_call(code: Code) -> partial[Any]:
    """Its signature is that of the function's own parameters."""
    if not isinstance(found := code.load(), type):
        with suppress(TypeError, ValueError):
            parameters(rest := partial(found, None, None))
            return rest
    raise InputError(f"`{code}` is not a text transform. Write it as `def name(text, call): ...`.")


def transforms_in(layers: Iterable[Layer]) -> tuple[Transform, ...]:
    return tuple(layer for layer in layers if isinstance(layer, Transform))


def stages_of(layers: Iterable[Layer]) -> Stages:
    return tuple(layer.key for layer in transforms_in(layers))


def stacks_of(layers: Iterable[Layer]) -> dict[Stages, tuple[Transform, ...]]:
    """What a replay of these layers runs: each transform alone, all of them in turn, and all but each."""
    own = transforms_in(layers)
    sizes = sorted({1, len(own) - 1, len(own)} - {-1, 0})
    return {stages_of(stack): stack for size in sizes for stack in combinations(own, size)}
