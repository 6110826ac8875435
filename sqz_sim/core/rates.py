"""The one type for what tokens cost."""

from typing import Generic, NamedTuple, TypeVar

Rate = TypeVar("Rate")


class Rates(NamedTuple, Generic[Rate]):
    """Picodollars a token, which is millionths of a dollar per million: one number each, or one for each request."""

    uncached: Rate
    read: Rate
    write_short: Rate
    write_long: Rate
    output: Rate
