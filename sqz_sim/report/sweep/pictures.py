"""A sweep's curves, each with its range as a band, and its heat map."""

from typing import Any

from sqz_sim.analyses.sweep.result import Point, Sweep, is_numeric, through
from sqz_sim.report.elements import Chart, Columns, Element, Note, Plot, Section
from sqz_sim.report.numbers import dollars
from sqz_sim.report.plots import BLUE, GREY, ORANGE, SKY, axis, layout, plain
from sqz_sim.report.sweep.tables import plane, short_keys, size_of, value_label
from sqz_sim.report.text import label

_BAND = "rgba(86,180,233,0.25)"
_LOG_FROM_RATIO = 20
_LABELLED_VALUES = 12


def pictures(sweep: Sweep) -> list[Element]:
    keys = short_keys(sweep)
    curves = [Chart(curve(sweep, key), f"The bill at each value of {label(key)}") for key in keys]
    if len(keys) == 1:
        return [Section("The bill at each value", curves, link="Curve")]
    rest = Note("The other settings are at their best values.")
    heat = Chart(heat_map(sweep), "The bill at each pair of values of the first two settings")
    return [
        Section(
            "The bill at each pair of values",
            [heat, Note("Darker is dearer, and the best is framed."), *[rest] * (len(keys) > 2)],
            link="Map",
        ),
        Section("Each setting alone", [Columns(curves), rest], link="Curves"),
    ]


def curve(sweep: Sweep, key: str) -> Plot:
    """Through the best point. Values that are no numbers have no order, so they get whiskers and no line."""
    best, numeric = sweep.points[sweep.best], is_numeric(sweep.points, key)
    line = [sweep.points[at] for at in through(sweep.points, sweep.best, key)]
    line = [point for point in line if (point.usd is None) == (best.usd is None)]
    x = [point.values[key] for point in line] if numeric else list(range(len(line)))
    y = [_height(point) for point in line]
    lows, highs = zip(*(point.usd_range or (at, at) for point, at in zip(line, y, strict=True)), strict=True)
    hover = {"hovertext": [_about(point) for point in line], "hoverinfo": "text"}
    bill = {"x": x, "y": y, "name": "Tokens sent" if best.usd is None else "Cost", "line": {"color": BLUE}, **hover}
    data: list[dict[str, Any]] = [bill | {"mode": "lines+markers" if numeric else "markers"}]
    if lows != highs:
        band: dict[str, Any] = {"name": "Range", "mode": "lines", "hoverinfo": "skip"}
        if numeric and line[1:]:
            band |= {"x": x + x[::-1], "y": highs + lows[::-1], "fill": "toself", "fillcolor": _BAND}
        else:
            band |= {"x": [each for at in x for each in (at, at, None)]}
            band |= {"y": [each for ends in zip(lows, highs, strict=True) for each in (*ends, None)]}
        data.insert(0, band | {"line": {"color": _BAND, "width": 0 if "fill" in band else 22}})
    if best.usd is None or best.change_usd is not None:
        ends = [min(x), max(x)] if numeric else [-0.5, len(x) - 0.5]
        level = {"x": ends, "y": [_height(sweep.configured)] * 2, "line": {"color": GREY, "dash": "dash", "width": 1}}
        data.append(level | {"name": "As configured", "mode": "lines", "hoverinfo": "skip"})
    marker = {"color": ORANGE, "size": 13, "symbol": "diamond"}
    star = {"x": [x[line.index(best)]], "y": [_height(best)], "marker": marker}
    data.append(star | {"name": "Best", "mode": "markers", "hoverinfo": "skip"})

    is_log = numeric and min(x) > 0 and max(x) / min(x) >= _LOG_FROM_RATIO
    xaxis = axis(title={"text": plain(key, 60)}, type="log" if is_log else "linear", showgrid=False, zeroline=False)
    if not numeric or len(x) <= _LABELLED_VALUES:
        xaxis |= {"tickvals": x, "ticktext": [_tick(point, key) for point in line]}
    yaxis = axis() if best.usd is None else axis(tickprefix="$")
    return {"data": data, "layout": layout(340, xaxis=xaxis, yaxis=yaxis, showlegend=True)}


def heat_map(sweep: Sweep) -> Plot:
    down, across, *_ = sweep.points[0].values
    lines, best = plane(sweep), sweep.points[sweep.best]
    rows = [[sweep.points[at] for at in line] for line in lines]
    cells = {
        "type": "heatmap",
        "z": [[_height(each) if (each.usd is None) == (best.usd is None) else None for each in row] for row in rows],
        "text": [[f"<b>{size_of(each)}</b><br>{_range(each)}" for each in row] for row in rows],
        "texttemplate": "%{text}",
        "hovertext": [list(map(_about, row)) for row in rows],
        "hoverinfo": "text",
        "colorscale": [[0, "#f0f7fc"], [1, SKY]],
        "textfont": {"color": "#16202c"},
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    y, x = next((y, line.index(sweep.best)) for y, line in enumerate(lines) if sweep.best in line)
    frame = {
        "type": "rect",
        "x0": x - 0.5,
        "x1": x + 0.5,
        "y0": y - 0.5,
        "y1": y + 0.5,
        "line": {"color": ORANGE, "width": 3},
    }

    def labelled(key: str, points: list[Point], **more: Any) -> dict[str, Any]:
        ticks = {"tickvals": list(range(len(points))), "ticktext": [_tick(point, key) for point in points]}
        return axis(title={"text": plain(key, 60), "standoff": 12}, showgrid=False, zeroline=False, **ticks, **more)

    yaxis = labelled(down, [row[0] for row in rows], autorange="reversed")
    height = max(260, min(900, 90 + 52 * len(rows)))
    return {"data": [cells], "layout": layout(height, xaxis=labelled(across, rows[0]), yaxis=yaxis, shapes=[frame])}


def _height(point: Point) -> float:
    return point.prompt_tokens if point.usd is None else point.usd


def _tick(point: Point, key: str) -> str:
    return plain(value_label(point.values[key]), 30)


def _range(point: Point) -> str:
    low, high = point.usd_range or (None, None)
    return f"{dollars(low)} to {dollars(high)}" * (low != high)


def _about(point: Point) -> str:
    values = ", ".join(_tick(point, key) for key in point.values)
    return f"{values}: {size_of(point)}" + f" ({_range(point)})" * bool(_range(point))
