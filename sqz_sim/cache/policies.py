"""A cache mode is a policy that picks each request's window."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sqz_sim.cache.chain import Chain, Windows
from sqz_sim.cache.earlier_pauses import EarlierPauses
from sqz_sim.core.errors import InputError
from sqz_sim.core.plugins import blaming
from sqz_sim.core.rates import Rates
from sqz_sim.trace import Ints, Mask, Table, Trace


@dataclass(frozen=True)
class Work:
    """What a policy may look at. To be one that a client could follow, it must use only the past of each request."""

    chain: Chain
    prices: Rates[Ints]
    thread_starts: Ints
    pauses: Table
    """See `trace.pauses`."""
    earlier_pauses: EarlierPauses
    trace: Trace


class Policy(ABC):
    name: str

    @abstractmethod
    def windows(self, work: Work) -> Windows | ArrayLike:
        """A boolean for each request, true for the long window. `Windows` can also skip the cache and give reasons."""


def chosen_windows(policy: Policy, work: Work) -> Windows:
    with blaming(f"The policy `{policy.name}`"):
        answer, requests = policy.windows(work), len(work.trace.requests)

    def checked(values: ArrayLike) -> Mask:
        flags = np.asarray(values)
        if flags.shape != (requests,) or flags.dtype != bool:
            raise InputError(
                f"The policy `{policy.name}` gave {flags.dtype} values of shape {flags.shape}. "
                f"Give one boolean, never null, for each of the {requests} requests in `work.trace`."
            )
        return flags

    if not isinstance(answer, Windows):
        return Windows(np.ones(requests, bool), checked(answer), {})
    if not all(0 <= request < requests for request in answer.reasons):
        raise InputError(f"The policy `{policy.name}` gave a reason for an unknown request. Use rows of `work.trace`.")
    return Windows(checked(answer.cached), checked(answer.long), answer.reasons)


class Fixed(Policy):
    def __init__(self, name: str) -> None:
        self.name = name

    def windows(self, work: Work) -> Windows:
        requests = len(work.chain.gap_ms)
        return Windows(np.full(requests, self.name != "off"), np.full(requests, self.name == "long"), {})
