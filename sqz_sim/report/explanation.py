"""A layer's largest changes, for a terminal. It shows text from the logs, so it has no other form."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from sqz_sim.report import numbers
from sqz_sim.report.text import printable

if TYPE_CHECKING:
    import polars as pl


def explanation(changes: "pl.DataFrame") -> str:
    """Plain lines with no markup, in which control characters are spelled out."""
    if changes.is_empty():
        return "Nothing in these logs was changed.\n"
    lines = [line for number, row in enumerate(changes.to_dicts(), 1) for line in (*_lines(number, row), "")]
    lines.append("Dollars are each change's part of what its layer saves alone. `replay` gives the totals.")
    if changes["file"].has_nulls():
        lines.append("A store has no paths or text. Give the logs themselves to see those.")
    return "".join(printable(line) + "\n" for line in lines)


def _lines(number: int, row: dict[str, Any]) -> Iterator[str]:
    place = ":".join(str(part) for part in (row["file"] or "(no log)", row["line"], row["column"]) if part)
    yield f"{number}. {row['layer']}  {place}"
    sizes = [
        f"{row[f'{unit}_before']:,} -> {row[f'{unit}_after']:,} {unit}"
        for unit in ("bytes", "tokens")
        if row[f"{unit}_after"] is not None
    ]
    by = f"line {row['needed_by_line']}, " * bool(row["needed_by_line"]) + _call(
        row["needed_by_tool"], row["needed_by_call"]
    )
    facts = {
        "What": _what(row),
        "Size": ", ".join(sizes),
        "Bill": _bill(row["gross_usd"], row["net_usd"]),
        "Removed": row["removed"],
        "Added": row["added"],
        "Needed by": row["refetched"] and (by or "a later call"),
        "It used": row["needed"],
    }
    yield from (f"   {label:<9}  {_one_line(text)}" for label, text in facts.items() if text)


def _what(row: dict[str, Any]) -> str:
    kind = row["kind"].replace("_", " ") + " message" * (row["kind"] in ("user", "assistant"))
    block = _call(row["tool"] if row["kind"] == "tool_result" else kind, row["call"])
    # New text has no block of its own and is counted with the one before it.
    is_inserted = kind != "opening" and row["bytes_after"] is None and row["tokens_after"] > row["tokens_before"]
    return f"New text, after {block}" if is_inserted else block


def _call(tool: str | None, arguments: str | None) -> str:
    return ": ".join(filter(None, (tool, arguments)))


def _bill(gross_usd: float | None, net_usd: float | None) -> str:
    if gross_usd is None or net_usd is None:
        return numbers.UNPRICED
    lost = f", after {numbers.dollars(gross_usd - net_usd)} for fetches and the cache" * (net_usd < gross_usd)
    return numbers.effect(-net_usd) + lost


def _one_line(text: str) -> str:
    return re.sub(r"[ \t]+", " ", text)
