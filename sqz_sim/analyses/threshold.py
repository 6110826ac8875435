"""`--fail-over`: how much dearer than base the head may be."""

import re
from typing import Literal, Self

from msgspec import Struct

from sqz_sim.analyses.measures import Change, without_noise
from sqz_sim.core.errors import InputError

_NUMBER = r"(\d{1,12}(?:\.\d*)?|\.\d+)"


class Check(Struct, frozen=True, kw_only=True):
    limit: str
    allowed_usd: float | None
    outcome: Literal["within", "over", "unpriced"]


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

    def check(self, change: Change, unpriced_share: float) -> Check:
        """Unpriced requests need room under the limit: enough for each to rise by a whole average request's cost."""
        limit = f"{self.amount:.12g}%" if self.percent else f"${self.amount:.12g}"
        if change.usd is None or change.base_usd is None:
            return Check(limit=limit, allowed_usd=None, outcome="unpriced")
        allowed = without_noise(change.base_usd * self.amount / 100) if self.percent else self.amount
        if change.usd > allowed:
            return Check(limit=limit, allowed_usd=allowed, outcome="over")
        covered = unpriced_share < 1 and change.base_usd * unpriced_share / (1 - unpriced_share) <= allowed - change.usd
        return Check(limit=limit, allowed_usd=allowed, outcome="within" if covered else "unpriced")
