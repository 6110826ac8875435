"""What the figures rest on: the back-test, gaps in the input, and the settings."""

from collections.abc import Iterator
from typing import Any

import msgspec

from sqz_sim.engine.result import Backtest, Result, SkippedFile
from sqz_sim.report.blocks import Table
from sqz_sim.report.numbers import count, share
from sqz_sim.report.text import label, listed, name, names

MAX_MODELS = 30


def gaps(result: Result) -> list[str]:
    """All that was skipped, left unpriced or guessed at. Every form shows these."""
    inputs = result.inputs
    lacking = _counts(
        (inputs.placeholder_outputs, "final output count"),
        (inputs.unlogged_calls, "background call"),
        (inputs.missing_subagents, "subagent"),
    )
    skipped = _counts(
        (result.skipped_lines, "unreadable line"),
        (inputs.unreadable_files, "unreadable file"),
        (inputs.ignored_files, "non-transcript file"),
    )
    causes = sorted({row.cause for row in inputs.skipped if row.cause})
    unpriced = f"{names(result.unpriced_models)} ({count(inputs.unpriced_requests, 'request')})"
    sentences = {
        f"Unpriced, and left out of the dollars: {unpriced}.": result.unpriced_models,
        f"Skipped {skipped}.": skipped,
        f"Unreadable: {'; '.join(label(cause, 200) for cause in causes)}.": causes,
        f"The true bill is higher: the logs lack {lacking}.": lacking,
        f"Sizes are estimated for {count(inputs.estimated_requests, 'request')} with no usage.": (
            inputs.estimated_requests
        ),
        f"No pause is assumed before {count(inputs.untimed_requests, 'request')} with no time.": (
            inputs.untimed_requests
        ),
        f"The filter leaves out {count(inputs.unselected_requests, 'request')}.": inputs.unselected_requests,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _counts(*found: tuple[int, str]) -> str:
    return listed([count(number, noun) for number, noun in found if number])


def provenance(result: Result) -> str:
    return f"Prices are from {result.price_source}, as of {result.price_date}."


def files_read(result: Result) -> str:
    inputs = result.inputs
    files = listed([count(number, f"{name(source)} file") for source, number in inputs.files.items()])
    copies = f" Found more than once, and billed once: {count(inputs.copied_requests, 'request')}."
    return f"Read {files or 'a store'}.{copies * bool(inputs.copied_requests)}"


def backtest_table(total: Backtest, by_source: list[Backtest]) -> Table:
    rows = []
    for test in [total, *by_source] if len(by_source) > 1 else [total]:
        title = "All" if test is total else name(test.source)
        for how, errors in (("blind", test.blind), ("with observed events", test.observed)):
            figures = [share(errors.total, signed=True), share(errors.median), share(errors.p90)]
            rows.append([title, how, f"{test.threads:,}", *figures])
    columns = ["Source", "Replay", "Threads", "Error in total", "Median thread", "90th percentile"]
    return Table(columns, rows, text_columns=2, strong_row=0)


def skipped_table(result: Result) -> Table:
    rows = [[name(row.file), _skipped(row)] for row in result.inputs.skipped]
    return Table(["File", "Skipped"], rows, text_columns=2)


def _skipped(row: SkippedFile) -> str:
    if row.unreadable:
        return f"all of it: {label(row.cause or 'unreadable', 200)}"
    return f"{count(row.skipped_lines, 'line')}, the first at line {row.first_line:,}"


def models_table(result: Result) -> Table:
    models, unpriced = list(result.inputs.models.items()), set(result.unpriced_models)
    rows = [[name(model) + " (unpriced)" * (model in unpriced), f"{used:,}"] for model, used in models[:MAX_MODELS]]
    if rest := models[MAX_MODELS:]:
        rows.append([count(len(rest), "other"), f"{sum(used for _, used in rest):,}"])
    return Table(["Model", "Requests"], rows)


def settings_table(result: Result) -> Table:
    return Table(["Section", "Settings"], list(_sections("", result.settings)), text_columns=2)


def _sections(path: str, section: dict[str, Any]) -> Iterator[list[str]]:
    values = [
        name(f"{key} = {msgspec.json.encode(value).decode()}", 200)
        for key, value in section.items()
        if value is not None and not isinstance(value, dict)
    ]
    if values:
        yield [name(path), ", ".join(values)]
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _sections(f"{path}.{key}" if path else key, value)
