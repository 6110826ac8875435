"""`--fail-over`: how much dearer than base the head may be."""

import re
from typing import Literal, Self

from msgspec import Struct

from sqz_sim.analyses.measures import Change, without_noise
from sqz_sim.core.errors import InputError

_UNPRICED = "requests with no price could hide a rise"
_NUMBER = r"(\d{1,12}(?:\.\d*)?|\.\d+)"


class Check(Struct, frozen=True, kw_only=True):
    limit: str
    allowed_usd: float | None
    outcome: Literal["within", "over", "unpriced", "incomparable"]
    reason: str | None = None
    """Why the limit could not be checked, as a clause. None if it was."""


class Threshold(Struct, frozen=True):
    amount: float
    percent: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        """A bare number is refused: it could be either unit, or what a shell left of an unquoted `$25`."""
        word = str(text).strip().lower()
        if found := re.fullmatch(rf"\+?{_NUMBER} ?%", word):
            return cls(float(found[1]), percent=True)
        if found := re.fullmatch(rf"\${_NUMBER}|{_NUMBER} ?usd", word):
            return cls(float(found[1] or found[2]), percent=False)
        raise InputError(f"--fail-over `{text}`: not a limit. Write a rise such as 5%, or '$2' in single quotes.")

    @property
    def limit(self) -> str:
        return f"{self.amount:.12g}%" if self.percent else f"${self.amount:.12g}"

    def unchecked(self, outcome: Literal["unpriced", "incomparable"], reason: str) -> Check:
        return Check(limit=self.limit, allowed_usd=None, outcome=outcome, reason=reason)

    def check(self, change: Change, unpriced_share: float, doubt_share: float = 0.0) -> Check:
        """Unpriced requests need room under the limit: enough for each to rise by a whole average request's cost.

        Gaps in the logs that could move `doubt_share` of the bill must not be able to change the outcome.
        """
        if change.usd is None or change.base_usd is None:
            return self.unchecked("unpriced", _UNPRICED)
        allowed = without_noise(change.base_usd * self.amount / 100) if self.percent else self.amount
        room = allowed - change.usd
        if abs(room) < doubt_share * change.base_usd:
            return self.unchecked("incomparable", "gaps in the logs could decide a change so near the limit")
        if room < 0:
            return Check(limit=self.limit, allowed_usd=allowed, outcome="over")
        if unpriced_share < 1 and change.base_usd * unpriced_share / (1 - unpriced_share) <= room:
            return Check(limit=self.limit, allowed_usd=allowed, outcome="within")
        return Check(limit=self.limit, allowed_usd=allowed, outcome="unpriced", reason=_UNPRICED)
