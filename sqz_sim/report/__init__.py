"""Formats a value in one of four forms. Nothing here computes a figure."""

from importlib import import_module

import msgspec

from sqz_sim.core.collector import collector_paused
from sqz_sim.core.datafiles import require_one_of
from sqz_sim.core.errors import InputError
from sqz_sim.engine.result import Result

# By the name of the value's type: the module that has its `TITLE` and `elements(value, form)`.
_REPORTS = {
    "Result": "sqz_sim.report.replay",
    "Comparison": "sqz_sim.report.changes.comparison",
    "Sweep": "sqz_sim.report.sweep",
    "Advice": "sqz_sim.report.advice",
    "Diff": "sqz_sim.report.changes.diff",
}
# By form: the module that has `write(title, elements)`. Each is imported only when used, as that is most of its time.
_WRITERS = {"html": "sqz_sim.report.page", "markdown": "sqz_sim.report.markdown", "terminal": "sqz_sim.report.terminal"}


def render(value: object, form: str = "html") -> str:
    """`form` is `html`, `markdown`, `json` or `terminal`, or `csv` for a replay's groups."""
    return encoded(value, form).decode()


def encoded(value: object, form: str) -> bytes:
    """As UTF-8. A page is made as bytes, since nearly all of it is a script of 5 MB."""
    if type(value).__name__ not in _REPORTS:
        raise InputError(
            f"Cannot render a `{type(value).__name__}`. Give what replay, compare, diff, sweep or advise returns."
        )
    if require_one_of("form", form, (*_WRITERS, "json", "csv")) == "csv":
        from sqz_sim.report.spreadsheet import write_csv

        return write_csv(value).encode()
    if form == "json":
        # Each thread's requests and misses are for the page, and would make the JSON five times as long.
        return (
            msgspec.json.encode(msgspec.structs.replace(value, detail=None) if isinstance(value, Result) else value)
            + b"\n"
        )
    with collector_paused():
        report = import_module(_REPORTS[type(value).__name__])
        document: str | bytes = import_module(_WRITERS[form]).write(report.TITLE, report.elements(value, form))
    return document.encode() if isinstance(document, str) else document
