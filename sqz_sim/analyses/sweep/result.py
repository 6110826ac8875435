"""What a sweep gives, and where its points lie among one another."""

from collections.abc import Sequence
from typing import Any, Literal

from sqz_sim.engine.result import MainAssumption, ModelChange, PricedBill, Provenance, Range, brief


class Point(PricedBill, kw_only=True):
    values: dict[str, Any]
    usd_range: Range | None
    """An assumption that is itself swept keeps the point's value."""
    refetches: int | None
    change_usd: float | None
    """From the bill as configured."""
    change_share: float | None


class Sweep(Provenance, kw_only=True):
    kind: Literal["sweep"] = "sweep"
    points: list[Point]
    """In the order of the values given, with the last key changing fastest."""
    best: int
    """The cheapest, or where nothing has a price, the one that sends the fewest tokens. A tie goes to the first."""
    at_edge: list[str]
    """The keys of whose numbers the best point has the lowest or the highest."""
    indistinct: list[int]
    """Neighbours that the best point does not beat at both ends of the range, or by more than sessions vary."""
    configured: Point
    """The settings as they were given, with none of the values."""
    change_range: Range | None
    """Of the best point's bill less that one, with the same assumptions on both sides."""
    main_assumption: MainAssumption | None
    model_change: ModelChange | None
    """Of the best point, if it moves work to another model."""
    cache: str
    layers: list[str]
    prices: str
    """These three as configured."""
    turned_on: list[str]
    """Layers that are off as configured, and on at every point."""
    recorded: PricedBill

    def __repr__(self) -> str:
        best = self.points[self.best]
        return f"<Sweep: points {len(self.points)}; best {best.values} at {brief(best.usd)}>"


def is_numeric(points: Sequence[Point], key: str) -> bool:
    return all(type(point.values[key]) in (int, float) for point in points)


def through(points: Sequence[Point], at: int, *keys: str) -> list[int]:
    """The points that differ from this one in these keys at most. Numbers are put in order."""
    fixed = {key: repr(value) for key, value in points[at].values.items() if key not in keys}
    found = [n for n, point in enumerate(points) if all(repr(point.values[key]) == fixed[key] for key in fixed)]
    numeric = [key for key in keys if is_numeric(points, key)]
    return sorted(found, key=lambda number: [points[number].values[key] for key in numeric])


def neighbours(points: Sequence[Point], at: int) -> list[int]:
    """The next number up and down for each key, and every other value of a key that is no number."""
    found = []
    for key in points[at].values:
        line = through(points, at, key)
        place = line.index(at)
        found += line[max(0, place - 1) : place + 2] if is_numeric(points, key) else line
    return sorted(set(found) - {at})


def edges(points: Sequence[Point], at: int) -> list[str]:
    lines = {key: through(points, at, key) for key in points[at].values if is_numeric(points, key)}
    return [key for key, line in lines.items() if line[1:] and at in (line[0], line[-1])]
