"""A result's charts as plotly figures, for notebooks. `prices` and `cache` default to the headline ones."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from plotly.graph_objects import Bar, Figure, Scatter

from sqz_sim.core.datafiles import require_one_of
from sqz_sim.core.errors import InputError
from sqz_sim.engine.result import Result
from sqz_sim.pricing.tables import RECORDED
from sqz_sim.report import numbers, plots
from sqz_sim.report.numbers import dollars, duration
from sqz_sim.report.plots import BLUE, GREEN, GREY, ORANGE, SKY, VERMILION, plain

_TOKEN_KINDS = {
    "cache_read_tokens": ("Read", SKY),
    "cache_write_short_tokens": ("Written, shorter time", ORANGE),
    "cache_write_long_tokens": ("Written, longer time", VERMILION),
    "input_tokens": ("Uncached", GREY),
    "output_tokens": ("Output", GREEN),
}


def bills(result: Result, *, prices: str | None = None) -> Figure:
    """The bill under each cache mode, without layers and with them."""
    table = _table(result, prices)
    if result.scenario(result.mode, None, table).usd is None:
        raise InputError("No model here has a price. Use `charts.tokens`, or replay with a price table of your own.")
    data = []
    for title, layers, colour in [("Without layers", [], GREY), ("With layers", result.layers, BLUE)]:
        costs = [result.scenario(mode, layers, table).usd for mode in result.modes]
        data.append(_by_mode(result, title, costs, colour).update(text=list(map(dollars, costs)), hoverinfo="skip"))
    layout = plots.rows_layout(len(result.modes), tickprefix="$")
    return _titled(data[: 2 if result.layers else 1], layout, f"The bill by cache mode, {_at(table)}")


def tokens(result: Result, *, prices: str | None = None) -> Figure:
    """The tokens read, written and sent uncached under each cache mode, without layers."""
    table = _table(result, prices)
    found = [result.scenario(mode, None, table) for mode in result.modes]
    data = [
        _by_mode(result, title, [getattr(bill, field) for bill in found], colour)
        for field, (title, colour) in _TOKEN_KINDS.items()
    ]
    layout = plots.rows_layout(len(result.modes)) | {"barmode": "stack"}
    return _titled(data, layout, f"Billed tokens by cache mode, {_at(table)}")


def savings(result: Result, *, cache: str | None = None, prices: str | None = None) -> Figure:
    """A waterfall from each layer to their net saving, in tokens where there is no price."""
    mode, table = require_one_of("cache mode", cache or result.mode, result.modes), _table(result, prices)
    if not (found := result.attribution(mode, table)):
        raise InputError("This result has no layers. Replay with some.")
    steps = [(row.layer, row.alone.net_usd, row.alone.net_tokens) for row in found.layers if row.alone]
    if steps[1:]:
        steps.append(("overlap", -(found.overlap_usd or 0), -found.overlap_tokens))
    total, priced = (found.total.net_usd, found.total.net_tokens), found.total.net_usd is not None
    steps = [*(steps or [("the layers", *total)]), ("net saving", *total)]
    sizes = [(title, usd or 0 if priced else size) for title, usd, size in steps]
    title = f"The layers' saving under {mode}, {_at(table)} ({found.basis})"
    return _titled(**plots.waterfall(sizes, dollars if priced else numbers.tokens), title=title)


def timeline(result: Result, thread_id: str | None = None, *, cache: str = RECORDED) -> Figure:
    """One of the eight dearest threads, request by request and without layers: by default the dearest, as recorded."""
    timelines = {each.thread: each for each in result.timelines}
    if not timelines:
        raise InputError("This result has no timelines. Replay without `detail=False`.")
    chosen = timelines[require_one_of("charted thread", thread_id or next(iter(timelines)), timelines)]
    series = chosen.series[require_one_of("cache mode", cache, chosen.series)]
    step = min((after - before for before, after in pairwise(chosen.requests)), default=1)
    hover = ("request %{x}" if step == 1 else f"mean of up to {step} requests from %{{x}}") + ": %{y:,} tokens"
    parts = ("Read", series.read, SKY), ("Written", series.written, VERMILION), ("Uncached", series.uncached, GREY)
    data: list[Any] = [
        Bar(name=title, x=chosen.requests, y=sizes, marker_color=colour, width=step, offset=-0.5, hovertemplate=hover)
        for title, sizes, colour in parts
    ]
    marks = {
        "pause": [(request, f"a pause of {duration(gap_s)}") for request, gap_s in chosen.pauses],
        "miss": [(miss.request, f"{miss.cause}, {dollars(miss.usd)}") for miss in series.misses],
        "switch": [(each.request, f"to {each.window}: {each.reason}") for each in series.switches],
    }
    data += [_marks(title, found) for title, found in marks.items() if found]
    layout = plots.timeline_layout() | {"height": 320, "barmode": "stack", "yaxis": plots.axis(domain=[0, 0.72])}
    layout["yaxis2"] = plots.axis(domain=[0.76, 1], type="category", autorange="reversed")
    title = f"Prompt tokens of thread {chosen.thread}, {'as' if cache == RECORDED else 'under'} {cache}"
    return _titled(data, layout, title)


def _marks(title: str, marks: Sequence[tuple[int, str]]) -> Scatter:
    """A row above the bars."""
    texts = [f"request {request}: {plain(text, 120)}" for request, text in marks]
    places = {"x": [request for request, _ in marks], "y": [title] * len(marks), "yaxis": "y2"}
    return Scatter(name=title, mode="markers", hovertext=texts, hoverinfo="text", showlegend=False, **places)


def _by_mode(result: Result, title: str, values: Sequence[float | None], colour: str) -> Bar:
    return Bar(name=title, orientation="h", y=list(map(plain, result.modes)), x=values, marker_color=colour)


def _table(result: Result, prices: str | None) -> str:
    return require_one_of("price table", prices or RECORDED, [table.name for table in result.tables])


def _at(table: str) -> str:
    return "at recorded prices" if table == RECORDED else f"estimated for {table}"


def _titled(data: Sequence[Any], layout: dict[str, Any], title: str) -> Figure:
    """A page gives a chart its heading, background and ink. Without them, it is unreadable in a dark notebook."""
    heading = {"text": plain(title, 120), "x": 0.01, "y": 0.97, "yanchor": "top"}
    figure = Figure(data, layout | {"template": "plotly_white", "paper_bgcolor": "white", "title": heading})
    figure.update_layout(height=layout["height"] + 50, margin_t=80)
    return figure.update_traces(marker_line_width=0, selector={"type": "bar"})
