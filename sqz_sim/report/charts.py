"""The report's charts as plotly figures that stand alone. `prices` and `cache` default to the headline ones."""

from html import escape

from plotly.graph_objects import Figure

from sqz_sim.core.datafiles import require_one_of
from sqz_sim.core.errors import InputError
from sqz_sim.engine.result import Result
from sqz_sim.pricing.tables import RECORDED
from sqz_sim.report import blocks, figures
from sqz_sim.report.text import label

_TITLE_PX = 44
_LEGEND_PX = 12


def bills(result: Result, *, prices: str | None = None) -> Figure:
    """The bill under each cache mode, without layers and with them."""
    table = _table(result, prices)
    if result.scenario(result.mode, None, table).usd is None:
        raise InputError("No model here has a price. Use `charts.tokens`, or replay with a price table of your own.")
    return _standing_alone(figures.bills_by_mode(result, table), f"The bill by cache mode, {_at(table)}")


def tokens(result: Result, *, prices: str | None = None) -> Figure:
    """The tokens read, written and sent uncached under each cache mode, without layers."""
    table = _table(result, prices)
    return _standing_alone(figures.tokens_by_mode(result, table), f"Billed tokens by cache mode, {_at(table)}")


def savings(result: Result, *, cache: str | None = None, prices: str | None = None) -> Figure:
    """A waterfall from each layer to their net saving."""
    mode, table = require_one_of("cache mode", cache or result.mode, result.modes), _table(result, prices)
    if not (attribution := result.attribution(mode, table)):
        raise InputError("This result has no layers. Replay with some.")
    title = f"The layers' saving under {mode}, {_at(table)} ({attribution.basis})"
    return _standing_alone(figures.savings_waterfall(attribution), title)


def timeline(result: Result, thread_id: str | None = None, *, cache: str = RECORDED) -> Figure:
    """One of the eight dearest threads, request by request and without layers: by default the dearest, as recorded."""
    timelines = {each.thread: each for each in result.timelines}
    if not timelines:
        raise InputError("This result has no timelines. Replay without `detail=False`.")
    chosen = timelines[require_one_of("charted thread", thread_id or next(iter(timelines)), timelines)]
    mode = require_one_of("cache mode", cache, chosen.series)
    title = f"Prompt tokens of thread {chosen.thread}, {'as' if mode == RECORDED else 'under'} {mode}"
    return _standing_alone(figures.thread_timeline(chosen, mode), title)


def _table(result: Result, prices: str | None) -> str:
    return require_one_of("price table", prices or RECORDED, [table.name for table in result.tables])


def _at(table: str) -> str:
    return "at recorded prices" if table == RECORDED else f"estimated for {table}"


def _standing_alone(chart: blocks.Figure, title: str) -> Figure:
    """The page gives a chart its heading, background and ink. Without them, it is unreadable in a dark notebook."""
    figure = Figure(chart)
    height = figure.layout.height + _TITLE_PX
    figure.update_layout(
        template="plotly_white",
        paper_bgcolor="white",
        height=height + _LEGEND_PX,
        margin={"t": figure.layout.margin.t + _TITLE_PX + _LEGEND_PX},
        title={"text": escape(label(title, 120), quote=False), "x": 0.01, "y": 1 - 14 / height, "yanchor": "top"},
        legend={"y": 1 - _TITLE_PX / height},
    )
    return figure.update_traces(marker_line_width=0, selector={"type": "bar"})
