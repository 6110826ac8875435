"""Where the dollars in the logs went: sorted bars by each key, and the trend by week."""

from sqz_sim.engine.result import Group, PriceTableInfo, Result
from sqz_sim.report.elements import Bar, Cell, Chart, Columns, Element, Note, Row, Section, TextTable
from sqz_sim.report.numbers import NOT_KNOWN, dollars, share, tokens
from sqz_sim.report.plots import weekly_trend
from sqz_sim.report.replay.causes import MEANINGS
from sqz_sim.report.replay.groups import replayed_usd
from sqz_sim.report.text import name

MAX_ROWS = 200
_HEADINGS = {
    "kind": "Kind of text",
    "tool": "Tool",
    "command": "Shell command",
    "file": "File",
    "model": "Model",
    "server": "Tool server (MCP)",
}
# These two cover the whole bill. The others cover only the tool calls and results that have such a name.
_WHOLE = ("kind", "model")
_NAMELESS = ("none", "output", "unitemised")
_INTRO = (
    "Each request's cost is charged to the text that it carried, at the price that each part paid. So a file that is "
    "read once is paid for again on every later request. These are the logs' own figures, which no switch changes."
)


def weekly_elements(result: Result, mode: str, table: PriceTableInfo) -> list[Element]:
    weeks = [week for week in result.spending["week"] if week.start]
    if not weeks[1:]:
        return []
    title = f"Cache {mode}{', with layers' * bool(result.layers)}{f', estimated for {table.name}' * table.estimate}"
    replayed = None if result.recorded.usd is None else (title, [replayed_usd(week, mode, table)[1] for week in weeks])
    return [Section("By week", [Chart(weekly_trend(weeks, replayed), "The bill in each week")])]


def spending_elements(result: Result) -> list[Element]:
    kinds, *others = (_table(result, key) for key in _HEADINGS)
    key = Note(
        "Shares are of the whole bill. Files go by a digest, unless the report was made with `--show-paths`. "
        "To see any of these replayed, without layers and with them, add `--by tool` or the like."
    )
    columns = Columns([table for table in others if table.rows])
    return [Section("By what was sent, in the logs", [_INTRO, kinds, columns, key])]


def _table(result: Result, key: str) -> TextTable:
    priced = result.recorded.usd is not None

    def size(group: Group) -> float:
        return group.recorded.usd or 0 if priced else _tokens(group)

    groups = [group for group in result.spending[key] if key in _WHOLE or group.name not in _NAMELESS]
    groups.sort(key=lambda group: (group.name == "other", -size(group)))
    listed = [group for group in groups if group.name != "other"][:MAX_ROWS]
    largest, whole = max(map(size, listed), default=0) or 1, sum(map(size, result.spending[key])) or 1

    def row(title: str | Cell, members: list[Group], bar: Bar | None = None) -> Row:
        amount, has_price = sum(map(size, members)), any(each.recorded.usd is not None for each in members)
        part = share(amount / whole) if has_price or not priced else NOT_KNOWN
        cost = Cell(dollars(amount if has_price else None), bar=bar)
        return [title, cost, Cell(part, "muted"), tokens(sum(map(_tokens, members)))]

    def title(text: str) -> str | Cell:
        return Cell(text.capitalize(), detail=MEANINGS.get(text, "")) if key == "kind" else name(text)

    rows = [row(title(group.name), [group], Bar([("plain", size(group) / largest)])) for group in listed]
    if rest := groups[len(listed) :]:
        rows.append(row("Other", rest))
    return TextTable([_HEADINGS[key], "Cost", "Share", "Tokens"], rows)


def _tokens(group: Group) -> int:
    return group.recorded.prompt_tokens + group.recorded.output_tokens
