"""How many tokens each request reads from the cache, and how many it writes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sqz_sim.cache.chain import Chain, Windows
from sqz_sim.cache.entries import OPENING
from sqz_sim.trace import Ints, Mask


class Split(NamedTuple):
    """A prompt's four disjoint parts, for each request."""

    uncached: Ints
    read: Ints
    write_short: Ints
    write_long: Ints

    @property
    def prompt(self) -> Ints:
        return self.uncached + self.read + self.write_short + self.write_long


@dataclass(frozen=True)
class Sizes:
    """Token counts for each request in one scenario."""

    prompt: Ints
    cacheable: Ints
    """The prompt less any volatile text behind the last breakpoint."""
    opening: Ints
    at_least: Ints
    """What is read even if the thread's own entries give less."""
    at_most: Ints
    rounded: Mask
    """False where the recording shows what was read, so that the provider's steps are already in it."""


def entry_tokens(entries: Ints, sizes: Sizes) -> Ints:
    tokens = sizes.cacheable.take(entries, mode="clip")
    cold = np.flatnonzero(entries < 0)
    tokens[cold] = sizes.opening[cold] * (entries[cold] == OPENING)
    return tokens


def served(chain: Chain, sizes: Sizes, offered: Ints, at: int | Ints | slice = slice(None)) -> Ints:
    """What the provider serves of the tokens that an entry offers."""
    read = np.minimum(np.maximum(offered, sizes.at_least[at]), sizes.at_most[at])
    if chain.any_model("unread_tail_tokens", 0):
        tail = chain.rule("unread_tail_tokens")[at]
        read -= tail * ((sizes.prompt[at] - read < tail) & sizes.rounded[at])
    if chain.any_model("granularity_tokens", 1):
        read -= read % chain.rule("granularity_tokens")[at] * sizes.rounded[at]
    read[read < chain.rule("minimum_tokens")[at]] = 0
    return read


def writes(chain: Chain, sizes: Sizes) -> Mask:
    """Whether what a caching request does not read is billed as a write."""
    billed: Mask = chain.rule("breakpoints") & (sizes.cacheable >= chain.rule("minimum_tokens"))
    return billed


def split(chain: Chain, sizes: Sizes, windows: Windows, offered: Ints) -> Split:
    read = served(chain, sizes, offered)
    read *= windows.cached
    written = sizes.cacheable - read
    written *= writes(chain, sizes) & windows.cached
    long = written * windows.long
    if windows.long_opening is not None:
        long += np.clip(np.minimum(windows.long_opening, sizes.opening) - read, 0, written)
    return Split(sizes.prompt - read - written, read, written - long, long)


def repeated(chain: Chain, sizes: Sizes, windows: Windows, at: Ints | slice, warm: Mask | bool = True) -> Split:
    """These requests' prompts sent once more at once, as an extra request does."""
    whole = replace(sizes, at_least=sizes.cacheable, at_most=sizes.cacheable, rounded=np.ones_like(sizes.rounded))
    read = served(chain, whole, sizes.cacheable[at], at) * (windows.cached[at] & warm)
    nothing = np.zeros_like(read)
    return Split(sizes.prompt[at] - read, read, nothing, nothing)
