"""A result's groups as CSV."""

import polars as pl

from sqz_sim.core.errors import InputError
from sqz_sim.engine.result import Result
from sqz_sim.report.frames import groups
from sqz_sim.report.text import printable

# What a spreadsheet takes for the start of a formula, in either width. It may also split a cell at a semicolon.
_FORMULA = r"""(^|;)([\s"]*[=+\-@＝＋－＠])"""  # noqa: RUF001


def write_csv(result: object) -> str:
    if not (isinstance(result, Result) and result.grouped_by):
        raise InputError("CSV has a row for each group of a replay. Give what `replay(by=...)` returns.")
    keys = result.grouped_by.split(",")
    rows = groups(result).drop("name").rename(lambda column: column.removeprefix("recorded_"))
    rows = rows.with_columns(pl.Series(key, map(printable, rows[key]), pl.String) for key in keys)
    rows = rows.with_columns(pl.col(keys).str.replace_all(_FORMULA, "$1'$2"))
    rows.columns = pl.Series(map(printable, rows.columns)).str.replace_all(_FORMULA, "$1'$2").to_list()
    return rows.write_csv(float_scientific=False, datetime_format="%Y-%m-%dT%H:%M:%SZ")
