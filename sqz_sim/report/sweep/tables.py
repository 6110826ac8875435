"""A sweep's tables. Outside HTML they also stand in for the curve and the heat map."""

import json

from sqz_sim.analyses.sweep.result import Point, Sweep, through
from sqz_sim.report.elements import Cell, Element, Note, Row, Section, TextTable, tone_of_change
from sqz_sim.report.numbers import NOT_KNOWN, dollars, share, tokens
from sqz_sim.report.text import label, name

_COMMENT_POINTS = 30
_GRID_SIDE = 12
_BAND_LETTERS = 13


def value_label(value: object) -> str:
    if type(value) is int:
        return f"{value:,}"
    return label(value if isinstance(value, str) else json.dumps(value, default=str), 30)


def value_text(value: object) -> str:
    return value_label(value) if type(value) in (int, float) else name(value_label(value))


def short_keys(sweep: Sweep) -> dict[str, str]:
    """Each key's last part, if that tells them apart."""
    found = {key: key.rpartition(".")[2] for key in sweep.points[0].values}
    return found if len(set(found.values())) == len(found) else {key: key.removeprefix("layers.") for key in found}


def size_of(point: Point) -> str:
    return tokens(point.prompt_tokens) if point.usd is None else dollars(point.usd)


def points_table(sweep: Sweep, form: str) -> list[Element]:
    keys, points = short_keys(sweep), sweep.points
    order = through(points, sweep.best, *keys)
    if form == "markdown":
        cheapest = sorted(order, key=lambda at: (at != sweep.best, points[at].usd or points[at].prompt_tokens))
        order = [number for number in order if number in cheapest[:_COMMENT_POINTS]]
    ends = [usd for number in order for usd in points[number].usd_range or ()]

    def row(point: Point, values: Row, mark: str) -> dict[str, str | Cell]:
        low, high = point.usd_range or (None, None)
        return {
            **{name(key): cell for key, cell in zip(keys.values(), values, strict=True)},
            "": Cell(mark, "good" if mark == "best" else "muted"),
            "Tokens sent": tokens(point.prompt_tokens),
            "Cost": dollars(point.usd),
            "Change": Cell(share(point.change_share, signed=True), tone_of_change(point.change_usd)),
            "Range": Cell(f"{dollars(low)} to {dollars(high)}" if low != high else "", value=low),
            "Refetches": "unknown" if point.refetches is None else f"{point.refetches:,}",
            "Curve": _band(point, min(ends), max(ends)) if point.usd_range else NOT_KNOWN,
        }

    marks = dict.fromkeys(sweep.indistinct, "close") | {sweep.best: "best"}
    rows = [row(points[at], [_value_cell(points[at].values[key]) for key in keys], marks.get(at, "")) for at in order]
    is_drawn = form != "html" and len(keys) == 1 and len(set(ends)) > 1
    hidden = {"Curve": not is_drawn, "Tokens sent": form == "terminal" and ends, "Range": not ends}
    columns = [column for column in rows[0] if not hidden.get(column)]
    notes = [
        "The change is from the settings as configured. The range runs from the best assumptions to the worst.",
        "In the curve, `o` is the cost and the dashes are its range." * is_drawn,
        "Points mostly share their assumptions, so ranges that overlap can still have a clear order."
        * any(point.usd_range and point.usd_range[0] < point.usd_range[1] for point in points),
        f"These are the {len(order)} cheapest. The HTML and JSON have all." * (len(order) < len(points)),
    ]
    table = TextTable(columns, [[each[column] for column in columns] for each in rows], text_columns=len(keys) + 1)
    return [table, Note(" ".join(filter(None, notes)))]


def _value_cell(value: object) -> Cell:
    return Cell(value_text(value), value=value if isinstance(value, int | float) else None)


def _band(point: Point, least: float, most: float) -> str:
    low, middle, high = (
        round((usd - least) / (most - least or 1) * (_BAND_LETTERS - 1))
        for usd in (min(point.usd_range or [0]), point.usd or 0, max(point.usd_range or [0]))
    )
    return name(("." * low + "-" * (middle - low) + "o" + "-" * (high - middle)).ljust(_BAND_LETTERS, "."))


def plane(sweep: Sweep) -> list[list[int]]:
    """The first key down and the second across, through the best point."""
    down, across, *_ = sweep.points[0].values
    return [through(sweep.points, first, across) for first in through(sweep.points, sweep.best, down)]


def grid_table(sweep: Sweep) -> list[Element]:
    keys, points = list(short_keys(sweep).items()), sweep.points
    if len(keys) < 2 or max(len(lines := plane(sweep)), len(lines[0])) > _GRID_SIDE:
        return []
    (down, down_title), (across, across_title), *rest = keys
    columns = [name(down_title), *(value_text(points[at].values[across]) for at in lines[0])]
    rows: list[Row] = [
        [
            value_text(points[line[0]].values[down]),
            *(Cell(f"best {size_of(points[at])}", "good") if at == sweep.best else size_of(points[at]) for at in line),
        ]
        for line in lines
    ]
    title = f"By {name(down_title)} down and {name(across_title)} across" + ", with the rest at their best" * bool(rest)
    return [Section(title, [TextTable(columns, rows)])]
