"""Writes elements as GitHub Markdown, short enough for a pull-request comment."""

import json
import re
from collections.abc import Iterable, Iterator

from sqz_sim.report.elements import (
    Bullets,
    Cards,
    Cell,
    Element,
    Headline,
    Listing,
    Note,
    Row,
    Section,
    Sketch,
    Terms,
    TextTable,
)
from sqz_sim.report.text import label, spans

MAX_BYTES = 8000
_CUT_SHORT = "The rest is left out for length. The HTML and JSON reports have it."
_MARKUP = re.compile(r"[\\*_\[\]|~#]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LINK_STARTS = re.compile(r"@|:(?=//)|(?<=www)\.", re.IGNORECASE)
_BROKEN_LINK = "\\g<0>\N{ZERO WIDTH SPACE}"
# In a code span nothing links, mentions or renders. But a pipe still ends a table cell, and not every renderer
# looks for code spans before tags.
_LOOKALIKES = str.maketrans("|<>", "\N{BROKEN BAR}\u2039\u203a")
_NOT_PLAIN = re.compile(r"[^A-Za-z0-9 .,()+-]")
_CHART_STYLE = {"themeVariables": {"xyChart": {"plotColorPalette": "#1f83c3"}}}


def write(title: str, elements: Iterable[Element]) -> str:
    """Elements that would pass the limit are left out, and the document says so. Put the most important first."""
    parts = [f"### {inline(title)}"]
    room = MAX_BYTES - len(parts[0].encode()) - len(_CUT_SHORT) - 4
    for part in _parts(elements):
        room -= len(part.encode()) + 2
        if room < 0:
            parts.append(_CUT_SHORT)
            break
        parts.append(part)
    return "\n\n".join(parts) + "\n"


def inline(text: str) -> str:
    return "".join(f"`{part.translate(_LOOKALIKES)}`" if is_name else _escaped(part) for part, is_name in spans(text))


def _escaped(text: str) -> str:
    return _LINK_STARTS.sub(_BROKEN_LINK, _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES))


def _parts(elements: Iterable[Element]) -> Iterator[str]:
    for element in elements:
        match element:
            case str() if element:
                yield inline(element)
            case Headline():
                yield f"**{inline(element.text)}**"
            case Note() if element.text:
                yield f"<sub>{inline(element.text)}</sub>"
            case Listing():
                yield f"```\n{element.text}\n```"
            case Terms():
                meanings = (f"**{inline(term)}:** {inline(text)}" for term, text in element.meanings.items())
                yield f"<sub>{' '.join(meanings)}</sub>"
            case Bullets() if element.items:
                yield "\n".join(f"- {inline(item)}" for item in element.items)
            case Cards():
                yield "\n".join(
                    f"- **{inline(f'{card.label}: {card.figure}')}**{inline(f' ({card.tag})') * bool(card.tag)}. "
                    + inline(card.sentence)
                    for card in element.cards
                )
            case Sketch():
                yield _mermaid(element)
            case TextTable():
                yield _table(element)
            case Section():
                title, body = inline(element.title), "\n\n".join(_parts(element.elements))
                # Code spans do not work in a summary, so names there are escaped like any other text.
                summary = _LINK_STARTS.sub(_BROKEN_LINK, label(element.title, 200).translate(_ENTITIES))
                folded = f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"
                yield folded if element.folded else f"#### {title}\n\n{body}"


def _table(table: TextTable) -> str:
    def cells(row: Row) -> list[str]:
        texts = [inline(cell.text if isinstance(cell, Cell) else cell) for cell in row]
        for column in (0, -1) if table.explained else ():
            if isinstance(cell := row[column], Cell) and cell.detail:
                texts[column] += f"<br><sub>{inline(cell.detail)}</sub>"
        return texts

    rule = [":--" if column < table.text_columns else "--:" for column in range(len(table.columns))]
    lines = [cells(table.columns), rule, *map(cells, table.rows)]
    if table.total:
        lines.append([cell and f"**{cell}**" for cell in cells(table.total)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _mermaid(sketch: Sketch) -> str:
    labels: list[str] = []
    for text, _ in sketch.bars:
        # Mermaid has no escapes, and draws bars that share a label on top of each other.
        plain = _NOT_PLAIN.sub("_", text.replace("`", ""))
        labels.append(f"{plain} ({len(labels) + 1})" if plain in labels else plain)
    values = [value for _, value in sketch.bars]
    lines = [
        "```mermaid",
        f"%%{{init: {json.dumps(_CHART_STYLE | {'xyChart': {'width': 700, 'height': 90 + 36 * len(values)}})}}}%%",
        "xychart-beta horizontal",
        f"  x-axis {json.dumps(labels)}",
        f'  y-axis "{_NOT_PLAIN.sub("_", sketch.title)}" 0 --> {_decimal(1.05 * max(values) or 1)}',
        f"  bar [{', '.join(map(_decimal, values))}]",
        "```",
    ]
    return "\n".join(lines)


def _decimal(value: float) -> str:
    """Mermaid reads no exponents."""
    return f"{value:.6f}".rstrip("0").rstrip(".")
