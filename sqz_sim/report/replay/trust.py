"""What the figures rest on: a test of the replay against the logs, gaps in the input, and the settings."""

from collections.abc import Iterator
from typing import Any

import msgspec

from sqz_sim.engine.result import Backtest, Result, SkippedFile
from sqz_sim.report.elements import Bullets, Columns, Element, Note, Row, Section, TextTable
from sqz_sim.report.numbers import count, share
from sqz_sim.report.parts.inputs import gaps, provenance
from sqz_sim.report.text import label, listed, name

MAX_MODELS = 200


def verdict(result: Result) -> str:
    test = result.backtest
    if test is None:
        return "The replay is unchecked: no priced conversation in these logs used a cache."
    side = "too high" if test.blind.total > 0 else "too low" if test.blind.total else "off"
    return (
        f"As a check, the logs were replayed with the cache settings that they really had. From sizes and times "
        f"alone, the cost of the tokens sent comes out {share(abs(test.blind.total))} {side}. With hints from the "
        f"logs, as every replay here has them, it is {share(abs(test.observed.total))} off."
    )


def trust_section(result: Result) -> Section:
    elements: list[Element] = [verdict(result)]
    if test := result.backtest:
        hints = (
            "Hints are what no model can foresee: text that other work had already cached, and misses with no visible "
            f"cause. They touch {share(test.event_request_share)} of requests and {share(test.event_cost_share)} of "
            "the cost. This checks the cache on the logs' own models. It does not check the layers or other models."
        )
        elements += [_backtest_table(test, result.backtest_by_source), Note(hints)]
    inputs: list[Element] = [Bullets([_files_read(result), *gaps(result)])]
    if result.inputs.skipped:
        inputs.append(Section("Files with skipped input", [_skipped_table(result)], folded=True))
    assumptions = Section("Assumptions", [Bullets([*result.assumptions, provenance(result)])])
    elements += [
        Columns([assumptions, Section("Input", inputs)]),
        Section("Models", [_models_table(result)], folded=True),
        Section("Settings", [_settings_table(result)], folded=True),
    ]
    return Section("How far to trust this", elements, link="Trust")


def _files_read(result: Result) -> str:
    inputs = result.inputs
    files = listed([count(number, f"{name(source)} file") for source, number in inputs.files.items()])
    copies = f" Found more than once, and billed once: {count(inputs.copied_requests, 'request')}."
    return f"Read {files or 'a store'}.{copies * bool(inputs.copied_requests)}"


def _backtest_table(total: Backtest, by_source: list[Backtest]) -> TextTable:
    def row(title: str, test: Backtest) -> Row:
        errors = share(test.blind.total, signed=True), share(test.blind.median), share(test.blind.p90)
        return [title, f"{test.threads:,}", *errors, share(test.observed.total, signed=True)]

    columns = ["Error of the replay", "Conversations", "In total", "On the median one", "9 in 10 are within"]
    rows = [row(name(test.source), test) for test in by_source] if by_source[1:] else []
    return TextTable([*columns, "In total, with hints"], rows, total=row("All logs", total))


def _skipped_table(result: Result) -> TextTable:
    rows = [[name(row.file), _skipped(row)] for row in result.inputs.skipped]
    return TextTable(["File", "Skipped"], rows, text_columns=2)


def _skipped(row: SkippedFile) -> str:
    if row.unreadable:
        return f"all of it: {label(row.cause or 'unreadable', 200)}"
    return f"{count(row.skipped_lines, 'line')}, the first at line {row.first_line:,}"


def _models_table(result: Result) -> TextTable:
    models, unpriced = list(result.inputs.models.items()), set(result.unpriced_models)
    rows = [[name(model) + " (unpriced)" * (model in unpriced), f"{used:,}"] for model, used in models[:MAX_MODELS]]
    if rest := models[MAX_MODELS:]:
        rows.append([count(len(rest), "other"), f"{sum(used for _, used in rest):,}"])
    return TextTable(["Model", "Requests"], rows)


def _settings_table(result: Result) -> TextTable:
    return TextTable(["Section", "Settings"], list(_sections("", result.settings)), text_columns=2)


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
