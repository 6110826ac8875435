"""Where the dollars in the logs went: sorted bars by each key, and the trend by week."""

from sqz_sim.engine.result import Group, Result
from sqz_sim.report.blocks import Bar, Block, Cell, Chart, Columns, Note, Row, Section, Table
from sqz_sim.report.figures import weekly_trend
from sqz_sim.report.numbers import NOT_KNOWN, dollars, share, tokens
from sqz_sim.report.replay.causes import MEANINGS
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


def spending_blocks(result: Result) -> list[Block]:
    if not result.spending:
        return []
    blocks: list[Block] = []
    if (weeks := [week for week in result.spending["week"] if week.start])[1:]:
        chart = Chart(weekly_trend(weeks, in_dollars=result.recorded.usd is not None), "The logs' bill in each week")
        blocks.append(Section("By week, in the logs", [chart]))
    kinds, *others = (_table(result, key) for key in _HEADINGS)
    key = Note("Shares are of the whole bill. Files go by a digest, unless the report was made with `--show-paths`.")
    tables: list[Block] = [kinds, Columns([table for table in others if table.rows]), key]
    return [*blocks, Section("By what was sent, in the logs", [_INTRO, *tables])]


def _table(result: Result, key: str) -> Table:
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
    return Table([_HEADINGS[key], "Cost", "Share", "Tokens"], rows)


def _tokens(group: Group) -> int:
    return group.recorded.prompt_tokens + group.recorded.output_tokens
