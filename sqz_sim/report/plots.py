"""Charts as plain plotly dicts, which a page draws without importing plotly."""

from collections.abc import Callable, Sequence
from html import escape
from itertools import accumulate
from typing import Any

from sqz_sim.engine.result import Group
from sqz_sim.report.elements import Plot
from sqz_sim.report.numbers import dollars
from sqz_sim.report.text import label

# Okabe and Ito's palette, which people with any common colour blindness can tell apart, on white or on black.
SKY, BLUE, ORANGE, VERMILION, GREEN, GREY = "#56b4e9", "#1f83c3", "#e69f00", "#d55e00", "#009e73", "#8b95a1"
SLATE = "#6f7fb5"


def plain(text: str, longest: int = 24) -> str:
    """Plotly reads tags and links in any text."""
    return escape(label(text, longest), quote=False)


def axis(**settings: Any) -> dict[str, Any]:
    lines = {"gridcolor": "rgba(128,140,155,0.2)", "zerolinecolor": GREY}
    return lines | {"fixedrange": True, "exponentformat": "B", "ticklabelstandoff": 4, "automargin": True} | settings


def layout(height: int, **settings: Any) -> dict[str, Any]:
    return {
        "height": height,
        "margin": {"l": 8, "r": 16, "t": 30, "b": 8},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"size": 12},
        "legend": {"orientation": "h", "traceorder": "normal", "y": 1, "yanchor": "bottom", "x": 0},
    } | settings


def rows_layout(rows: int, **xaxis: Any) -> dict[str, Any]:
    """For bars that lie on their side, the first on top."""
    yaxis = axis(type="category", autorange="reversed", showgrid=False)
    return layout(70 + 40 * max(rows, 2), xaxis=axis(**xaxis), yaxis=yaxis)


def timeline_layout() -> dict[str, Any]:
    xaxis = axis(title={"text": "Request", "standoff": 4}, showgrid=False, tickformat="d")
    return layout(240, barmode="overlay", showlegend=True, xaxis=xaxis, yaxis=axis())


def waterfall(steps: Sequence[tuple[str, float]], write: Callable[..., str] = dollars) -> Plot:
    """Savings that add up to the last step."""
    trace = {
        "type": "waterfall",
        "orientation": "h",
        # Each figure stands beside its name, where it cannot run into a bar or off a narrow screen.
        "y": [f"{plain(title)}  <b>{write(saved, signed=True)}</b>" for title, saved in steps],
        "x": [saved for _, saved in steps],
        "measure": ["relative"] * (len(steps) - 1) + ["total"],
        "increasing": {"marker": {"color": SKY}},
        "decreasing": {"marker": {"color": ORANGE}},
        "totals": {"marker": {"color": BLUE if steps[-1][1] >= 0 else VERMILION}},
        "connector": {"line": {"color": GREY, "width": 1}},
        "hoverinfo": "skip",
    }
    title = {"text": "Dollars saved" if write is dollars else "Tokens saved", "standoff": 6}
    return {"data": [trace], "layout": rows_layout(len(steps), title=title)}


def bill_waterfall(bill: float, steps: Sequence[tuple[str, float, str]]) -> Plot:
    """A bill, each saving with its risk, and what is left. Plotly's own waterfall has one colour for all falls."""
    left = [bill - saved for saved in accumulate(saved for _, saved, _ in steps)]
    rows = [("Today", bill, 0.0, "bill")]
    rows += [(title, saved, base, risk) for (title, saved, risk), base in zip(steps, left, strict=True)]
    rows.append(("With the plan", left[-1], 0.0, "bill"))
    titles = [
        f"{plain(title, 32)}  <b>{dollars(size if kind == 'bill' else -size)}</b>" for title, size, _, kind in rows
    ]
    traces = []
    for kind, colour in {"bill": SLATE, "none": GREEN, "lossy": ORANGE, "other-model": VERMILION}.items():
        if own := [(title, row[1], row[2]) for title, row in zip(titles, rows, strict=True) if row[3] == kind]:
            bars = dict(zip(("y", "x", "base"), zip(*own, strict=True), strict=True))
            look = {"name": f"risk: {kind}", "showlegend": kind != "bill", "marker": {"color": colour}}
            traces.append({"type": "bar", "orientation": "h", "hoverinfo": "skip", **bars, **look})
    shape: dict[str, Any] = rows_layout(len(rows), tickprefix="$") | {"barmode": "overlay", "showlegend": True}
    shape["yaxis"] |= {"categoryorder": "array", "categoryarray": titles}
    return {"data": traces, "layout": shape}


def weekly_trend(weeks: Sequence[Group], replayed: tuple[str, Sequence[float | None]] | None) -> Plot:
    """`replayed` is a replay's title and its cost in each week. Without it, the bars are tokens."""
    hover = "week of %{x|%Y-%m-%d}: " + ("%{y:$,.2f}" if replayed else "%{y:,} tokens")
    shared = {"x": [week.name for week in weeks], "hovertemplate": hover}
    sizes = [_rounded(week.recorded.usd) if replayed else week.recorded.prompt_tokens for week in weeks]
    bars = {"type": "bar", "name": "In the logs", "y": sizes, "width": 6 * 86_400_000, "marker": {"color": SLATE}}
    data = [shared | bars]
    if replayed:
        title, costs = plain(replayed[0], 80), list(map(_rounded, replayed[1]))
        data.append(shared | {"mode": "markers", "name": title, "y": costs, "marker": {"color": ORANGE}})
    yaxis = axis(tickprefix="$") if replayed else axis(title={"text": "Tokens sent"})
    return {"data": data, "layout": layout(250, xaxis=axis(type="date", showgrid=False), yaxis=yaxis)}


def _rounded(usd: float | None) -> float | None:
    return usd and round(usd, 4)
