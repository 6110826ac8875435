"""The charts, as plain plotly dicts. Each function is pure, and `plotly.graph_objects.Figure` takes what it returns."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from itertools import pairwise
from typing import Any, NamedTuple

from sqz_sim.engine.result import Attribution, Group, Result, Timeline
from sqz_sim.report.blocks import Figure
from sqz_sim.report.numbers import dollars, duration, tokens
from sqz_sim.report.text import label

# Okabe and Ito's palette, which people with any common colour blindness can tell apart, on white or on black.
SKY, BLUE, ORANGE, VERMILION, GREEN, GREY = "#56b4e9", "#1f83c3", "#e69f00", "#d55e00", "#009e73", "#8b95a1"
SLATE = "#6f7fb5"
_GRID = "rgba(128,140,155,0.2)"
MAX_MARKS = 20
_LABELS_ACROSS = 7

TOKEN_KINDS = {
    "cache_read_tokens": ("Cache read", SKY),
    "cache_write_short_tokens": ("Written, for the shorter time", ORANGE),
    "cache_write_long_tokens": ("Written, for the longer time", VERMILION),
    "input_tokens": ("Uncached", GREY),
    "output_tokens": ("Output", GREEN),
}


def bills_by_mode(result: Result, prices: str | None = None) -> Figure:
    stacks = [("Without layers", [], GREY), ("With layers", result.layers, BLUE)][: 2 if result.layers else 1]
    data = []
    for title, layers, colour in stacks:
        bills = [result.scenario(mode, layers, prices).usd for mode in result.modes]
        data.append(_bars(title, result.modes, bills, colour) | _labelled([dollars(usd) for usd in bills]))
    return _rows_figure(data, len(result.modes), {"tickprefix": "$"})


def tokens_by_mode(result: Result, prices: str | None = None) -> Figure:
    bills = [result.scenario(mode, None, prices) for mode in result.modes]
    data = [
        _bars(title, result.modes, [getattr(bill, field) for bill in bills], colour)
        | {"hovertemplate": "%{x:,} tokens"}
        for field, (title, colour) in TOKEN_KINDS.items()
    ]
    figure = _rows_figure(data, len(result.modes), {})
    figure["layout"] |= {"barmode": "stack", "bargap": 0.4}
    figure["layout"]["margin"]["r"] = 16
    return figure


def savings_waterfall(attribution: Attribution) -> Figure:
    """From nothing to the net saving: by layer where the result has the parts, and in tokens where it has no price."""
    total, priced = attribution.total, attribution.total.net_usd is not None
    steps: list[tuple[str, float | None, int]]
    if attribution.layers:
        steps = [(row.layer, row.alone.net_usd, row.alone.net_tokens) for row in attribution.layers if row.alone]
        if len(steps) > 1:
            steps.append(("overlap", -(attribution.overlap_usd or 0), -attribution.overlap_tokens))
    else:
        steps = [
            ("changed prompts", total.gross_usd, total.gross_tokens),
            ("cached text paid again", -(total.rebill_usd or 0), 0),
            ("extra requests", -(total.extra_requests_usd or 0), -total.extra_request_tokens),
        ]
    steps.append(("net saving", total.net_usd, total.net_tokens))
    values = [usd or 0 if priced else count for _, usd, count in steps]
    write = dollars if priced else tokens
    # Each figure stands beside its name, where it cannot run into a bar or off a narrow screen.
    names = [
        f"{_plain(step[0])}  <b>{write(value, signed=True)}</b>" for step, value in zip(steps, values, strict=True)
    ]
    trace = {
        "type": "waterfall",
        "orientation": "h",
        "y": names,
        "x": values,
        "measure": ["relative"] * (len(steps) - 1) + ["total"],
        "increasing": {"marker": {"color": SKY}},
        "decreasing": {"marker": {"color": ORANGE}},
        "totals": {"marker": {"color": BLUE if values[-1] >= 0 else VERMILION}},
        "connector": {"line": {"color": GREY, "width": 1}},
        "hoverinfo": "skip",
    }
    ticks = "$,.2f" if 0.1 <= max(map(abs, values)) < 10 else "$,~g"
    title = {"text": "Saved" if priced else "Tokens saved", "standoff": 6}
    figure = _rows_figure([trace], len(steps), {"title": title} | ({"tickformat": ticks} if priced else {}))
    figure["layout"] |= {
        "showlegend": False,
        "height": 56 + 32 * len(steps),
        "margin": {"l": 8, "r": 16, "t": 4, "b": 44},
    }
    return figure


def weekly_trend(weeks: Sequence[Group], *, in_dollars: bool) -> Figure:
    sizes = [week.recorded.usd if in_dollars else week.recorded.prompt_tokens for week in weeks]
    write = dollars if in_dollars else tokens
    bars = {
        "type": "bar",
        "x": [week.name for week in weeks],
        "y": sizes,
        "width": 6 * 86_400_000,
        "marker": {"color": SLATE},
        "hovertext": [f"week of {week.name}: {write(size)}" for week, size in zip(weeks, sizes, strict=True)],
        "hoverinfo": "text",
    }
    yaxis = _axis(tickprefix="$") if in_dollars else _axis(title={"text": "Tokens sent"})
    layout = {"margin": {"l": 56, "r": 8, "t": 8, "b": 40}, "xaxis": _axis(type="date", showgrid=False), "yaxis": yaxis}
    return {"data": [bars], "layout": _layout(230) | layout}


def timeline_layout() -> dict[str, Any]:
    """For the page's timelines, which its script draws."""
    xaxis = _axis(title={"text": "Request", "standoff": 4}, showgrid=False, tickformat="d")
    margin = {"l": 48, "r": 8, "t": 30, "b": 40}
    return _layout(240) | {"barmode": "overlay", "showlegend": True, "margin": margin, "xaxis": xaxis, "yaxis": _axis()}


class _Mark(NamedTuple):
    request: int
    label: str
    hover: str


def thread_timeline(timeline: Timeline, mode: str) -> Figure:
    """`mode` may also be `recorded`. Pauses, misses and switches each have a lane above the bars."""
    series, starts = timeline.series[mode], timeline.requests
    steps = {after - before for before, after in pairwise(starts)} or {1}
    step = min(steps)
    places = {"x0": starts[0], "dx": step} if len(steps) == 1 else {"x": starts}
    what = "request %{x}" if max(steps) == 1 else f"mean of up to {max(steps)} requests from request %{{x}}"
    data = [
        {"type": "bar", "name": title, "y": values, "marker": {"color": colour}, "width": step, "offset": -0.5}
        | places
        | {"hovertemplate": f"{what}: %{{y:,}} tokens"}
        for title, values, colour in (
            ("Read", series.read, SKY),
            ("Written", series.written, VERMILION),
            ("Uncached", series.uncached, GREY),
        )
    ]
    pauses = sorted(timeline.pauses, key=lambda pause: -pause[1])
    lanes = {
        ("pause", "line-ns-open", GREY): [
            _Mark(at, duration(gap), f"a pause of {duration(gap)}") for at, gap in pauses
        ],
        ("miss", "x", VERMILION): [
            _Mark(miss.request, miss.cause, f"{miss.cause}, {tokens(miss.tokens)} tokens, {dollars(miss.usd)}")
            for miss in series.misses
        ],
        ("switch", "diamond", GREEN): [
            _Mark(switch.request, f"to {switch.window}", f"to {switch.window}: {switch.reason}")
            for switch in series.switches
        ],
    }
    used = [_lane(*lane, marks[:MAX_MARKS], starts) for lane, marks in lanes.items() if marks]
    bars_px, lanes_px, margins_px = 170, 32 * len(used), 84
    split = bars_px / (bars_px + lanes_px)
    span = [starts[0] - 0.5, starts[-1] + step - 0.5]
    layout = _layout(bars_px + lanes_px + margins_px) | {
        "barmode": "stack",
        "margin": {"l": 52, "r": 12, "t": 44, "b": 40},
        "xaxis": _axis(title={"text": "Request", "standoff": 4}, showgrid=False, range=span)
        | ({"dtick": 1} if span[1] - span[0] < 12 else {}),
        "yaxis": _axis(domain=[0, split]),
    }
    if used:
        order = [lane["name"] for lane in reversed(used)]
        layout["yaxis2"] = _axis(domain=[split, 1], type="category", categoryarray=order, range=[-0.5, len(used) - 0.5])
    return {"data": data + used, "layout": layout}


def _lane(title: str, symbol: str, colour: str, marks: Sequence[_Mark], starts: list[int]) -> dict[str, Any]:
    """The first marks matter most, so they are labelled first, wherever there is room."""
    first, length = starts[0], starts[-1] - starts[0] + 1
    labelled: list[int] = []
    texts = []
    for mark in marks:
        has_room = all(abs(mark.request - other) > length / _LABELS_ACROSS for other in labelled)
        labelled += [mark.request] * has_room
        texts.append(_plain(mark.label) if has_room else "")
    sides = [bisect_right((0.03, 0.93), (mark.request - first) / length) for mark in marks]
    return {
        "type": "scatter",
        "mode": "markers+text",
        "name": title,
        "yaxis": "y2",
        "x": [mark.request for mark in marks],
        "y": [title] * len(marks),
        "text": texts,
        "textposition": [("top right", "top center", "top left")[side] for side in sides],
        "textfont": {"size": 11},
        "hovertext": [f"request {mark.request}: {escape(mark.hover)}" for mark in marks],
        "hoverinfo": "text",
        "marker": {"symbol": symbol, "color": colour, "size": 8, "line": {"width": 2 * symbol.endswith("open")}},
        "cliponaxis": False,
        "showlegend": False,
    }


@lru_cache(maxsize=256)
def _plain(text: str) -> str:
    """Plotly reads tags and links in any text."""
    return escape(label(text, 24), quote=False)


def _bars(title: str, names: Sequence[str], values: Sequence[float | None], colour: str) -> dict[str, Any]:
    rows = [_plain(name) for name in names]
    return {"type": "bar", "orientation": "h", "name": title, "y": rows, "x": values, "marker": {"color": colour}}


def _labelled(texts: list[str]) -> dict[str, Any]:
    return {"text": texts, "textposition": "outside", "cliponaxis": False, "constraintext": "none", "hoverinfo": "skip"}


def _axis(**settings: Any) -> dict[str, Any]:
    plain = {"gridcolor": _GRID, "zerolinecolor": GREY, "fixedrange": True}
    return plain | {"exponentformat": "B", "ticklabelstandoff": 4} | settings


def _layout(height: int) -> dict[str, Any]:
    return {
        "height": height,
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"size": 12},
        "legend": {"orientation": "h", "traceorder": "normal", "yref": "container", "y": 1, "yanchor": "top", "x": 0},
    }


def _rows_figure(data: list[dict[str, Any]], rows: int, xaxis: dict[str, Any]) -> Figure:
    yaxis = _axis(type="category", autorange="reversed", automargin=True, showgrid=False)
    layout = {"margin": {"l": 8, "r": 64, "t": 34, "b": 26}, "xaxis": _axis(**xaxis), "yaxis": yaxis}
    return {"data": data, "layout": _layout(70 + 44 * max(rows, 2)) | layout}
