"""Tables as HTML. Cells are most of a page, and a template takes several times as long over each."""

from functools import lru_cache
from html import escape

from sqz_sim.report.elements import Bar, Cell, Row, TextTable
from sqz_sim.report.text import printable, spans


@lru_cache(maxsize=4096)
def words(text: str) -> str:
    if "`" not in text:
        return escape(printable(text))
    return "".join(f"<code>{escape(part)}</code>" if is_name else escape(part) for part, is_name in spans(text))


def table_html(table: TextTable) -> str:
    sides = ["word" if column < table.text_columns else "num" for column in range(len(table.columns))]

    def line(row: Row) -> str:
        return f"<tr>{''.join(map(_cell, row, sides))}</tr>\n"

    heads = "".join(f'<th class="{side}">{words(text)}</th>' for side, text in zip(sides, table.columns, strict=True))
    total = f"<tfoot>{line(table.total)}</tfoot>" if table.total else ""
    body = f"<thead><tr>{heads}</tr></thead><tbody>{''.join(map(line, table.rows))}</tbody>{total}"
    return f'<div class="table{" lead" * table.lead}"><table>{body}</table></div>'


def _cell(cell: str | Cell, side: str) -> str:
    if isinstance(cell, str):
        return f'<td class="{side}">{words(cell)}</td>'
    value = "" if cell.value is None else f' data-value="{cell.value:g}"'
    value += f' data-switched="{escape("|".join(cell.switched))}"' if cell.switched else ""
    text = words(cell.text) + (f"<small>{words(cell.detail)}</small>" if cell.detail else "")
    if cell.bar:
        return f'<td class="{side} bar {cell.tone}"{value}><div>{_picture(cell.bar)}<span>{text}</span></div></td>'
    return f'<td class="{side} {cell.tone}"{value}>{text}</td>'


def _picture(bar: Bar) -> str:
    shapes, at = [], bar.zero or 0
    for colour, length in bar.parts:
        if length:
            shapes.append(f'<rect class="{colour}" x="{min(at, at + length):.1%}" width="{abs(length):.2%}"/>')
            at += length
    if bar.zero is not None:
        shapes.append(f'<rect class="axis" x="{bar.zero:.1%}" width="1"/>')
    return f'<svg aria-hidden="true">{"".join(shapes)}</svg>'.replace("/>", ' height="100%"/>')
