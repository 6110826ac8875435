"""What a layer is, what it is given, and what it gives back. Built-in layers and users' are the same in all three."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from sqz_sim.core.errors import InputError
from sqz_sim.layers.plausible import Plausible
from sqz_sim.trace import Ints, Kind, Mask, Trace

NEEDS_UNKNOWN = (
    "A store made before 0.2.0 does not say what the agent needed again, so no such fetch is charged there and the "
    "saving may be too high. Ingest its logs again."
)
PREVIEW_RETURNED_SHARE = 0.32
"""How often a real agent went back to an output that it had only previewed. docs/accuracy.md has the count."""


@dataclass(frozen=True, eq=False)
class Models:
    """What the price table's model allows, for each request."""

    context_tokens: Ints
    """0 where it is unknown."""
    inline_tools: Mask
    may_rewrite: Mask
    """False where thinking is bound to its prefix."""


class Proposal(NamedTuple):
    """Just before `request` is sent, call `apply(context, *arguments)`."""

    request: int
    apply: Callable[..., object]
    arguments: tuple[Any, ...] = ()


class Layer(ABC):
    """Its settings are the parameters of its constructor. One whose name ends in `_file` is a path."""

    name: str
    summary: str = ""
    """What it does, in one line that a newcomer understands."""
    in_all: bool = False
    """It is on by default."""
    lossless: bool = False
    """The model can still see all that it saw. Otherwise the saving is labelled assumed."""
    cache_effect: bool = False
    """It only helps the cache, so it counts towards the cache's effect and not the layers' saving."""
    clears_history: bool = False
    """It calls `Context.clear`."""
    gated: bool = False
    """Its clearings wait until they should pay for the cache that they break."""
    confined_to: Literal["", "opening", "results"] = ""
    """All that it looks at or changes in a context. Layers confined to different parts are planned apart, once."""
    returned_share: float = 0.0
    """The share of what it removes that the model fetches again at once, besides what the log shows that it needed."""
    made_from: tuple[str, Mapping[str, Any]] | None = None
    """Its name and section, if settings made it. Layers made from the same share their proposals."""
    _recipe: tuple[Callable[..., "Layer"], tuple[Any, ...]] | None = None

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A user's layer travels to a worker as the call that made it, since no package there holds its class."""
        return self._recipe or super().__reduce_ex__(protocol)

    @abstractmethod
    def propose(self, trace: Trace, models: Models) -> Iterable[Proposal]: ...

    def may_remove(self, trace: Trace) -> Mask:
        """The results that it might cut. Needs are looked for only in those, so a narrower answer reads faster."""
        results: Mask = (trace.blocks["kind"] == Kind.TOOL_RESULT) & (not self.lossless)
        return results

    def assumptions(self, trace: Trace) -> list[str]:
        """What the saving on this trace rests on besides the recorded bytes."""
        return []

    def without_parts(self) -> Mapping[str, "Layer"]:
        """For each part of it that gets a figure of its own, this layer without that part."""
        return {}

    def plausible(self) -> Mapping[str, Plausible | tuple[float, float]]:
        """The settings besides `returned_share` that are assumptions and not choices, with the values to expect."""
        return {}

    def lacks(self, trace: Trace) -> Mapping[str, Mask]:
        """The threads whose log lacks something besides messages that it needs, by a reason to follow "since"."""
        return {}

    def unavailable(self, models: Models) -> Mask | None:
        """The requests whose model rules it out."""
        return ~models.may_rewrite if self.clears_history else None

    def worth_trying(self) -> Mapping[str, Mapping[str, Any]]:
        """For advice: each change in words, with its settings. A tie goes to the first."""
        return {self.summary or f"Turn on {self.name}": {}}


def identity_of(layer: Layer) -> Hashable:
    """Equal for layers that can share their work."""
    return layer.made_from or id(layer)


def assumptions_of(layer: Layer, trace: Trace) -> list[str]:
    """Empty only if the saving is measured."""
    stated = layer.assumptions(trace)
    found = [stated] if isinstance(stated, str) else list(stated)
    if not (found or layer.lossless):
        found.append("The model needs none of what this layer removes, apart from what it later quotes.")
    return found + [NEEDS_UNKNOWN] * bool((layer.may_remove(trace) & ~trace.blocks["needs_known"]).any())


def plausible_of(layer: Layer, section: Mapping[str, Any]) -> dict[str, tuple[float, Plausible]]:
    """By setting: the value in use, and those to expect. Whatever a lossy layer declares, all may come back or none."""
    declared: dict[str, Any] = dict(layer.plausible())
    if not layer.lossless:
        meaning = f"the share of what `{layer.name}` removes that is fetched again"
        declared["returned_share"] = Plausible(0.0, 1.0, meaning)
    found = {}
    for key, pair in declared.items():
        value = section.get(key, getattr(layer, key, None))
        is_pair = isinstance(pair, tuple | list) and (isinstance(pair, Plausible) or len(pair) == 2)
        if not (is_pair and all(isinstance(each, int | float) for each in (value, *pair[:2]))):
            raise InputError(
                f"The layer `{layer.name}`: `plausible` must give two numbers for a numeric setting: `{key}`."
            )
        ends = pair if isinstance(pair, Plausible) else Plausible(pair[0], pair[1], is_ordered=False)
        found[key] = value, ends.around(value)
    return found
