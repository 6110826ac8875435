"""Writes elements for a terminal, in colour only where standard output is one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from sqz_sim.report.elements import Bullets, Cards, Cell, Element, Headline, Listing, Note, Section, Terms, TextTable
from sqz_sim.report.text import spans

MAX_WIDTH = 100
_NARROWEST_WRAP = 12
_STYLES = {"": "", "good": "cyan", "bad": "yellow", "muted": "dim"}


def write(title: str, elements: Iterable[Element]) -> str:
    """A blank line sets off each table, section and row of cards. An empty string is one too. No title is shown."""
    console = Console()
    lines: list[Text] = []
    for line in _lines(elements, console):
        if line.plain or (lines and lines[-1].plain):
            lines.append(line)
    with console.capture() as captured:
        console.print(Text("\n").join(lines), soft_wrap=True)
    return "".join(line.rstrip() + "\n" for line in captured.get().rstrip().splitlines())


def _lines(elements: Iterable[Element], console: Console) -> Iterator[Text]:
    def wrapped(text: Text, lead: str = "") -> Iterator[Text]:
        for number, line in enumerate(text.wrap(console, max(20, min(console.width, MAX_WIDTH) - len(lead)))):
            yield Text.assemble((" " * len(lead) if number else lead, "bold"), line)

    for element in elements:
        if isinstance(element, TextTable | Section | Cards):
            yield Text()
        match element:
            case str():
                yield from wrapped(_text(element))
            case Headline():
                yield from wrapped(_text(element.text, "bold"))
            case Note() if element.text:
                yield from wrapped(_text(element.text, "dim"))
            case Listing():
                yield from (Text(line) for line in ("", *element.text.splitlines(), ""))
            case Terms():
                yield from wrapped(_text(" ".join(f"{term}: {text}" for term, text in element.meanings.items()), "dim"))
            case Bullets():
                for item in element.items:
                    yield from wrapped(_text(item), "- ")
            case Cards():
                indent = max(len(_text(card.label)) for card in element.cards) + 2
                for card in element.cards:
                    rest = _text(f"{f' ({card.tag})' * bool(card.tag)}. {card.sentence}")
                    line = Text.assemble(_text(card.figure, f"bold {_STYLES[card.tone]}"), rest)
                    yield from wrapped(line, _text(card.label).plain.ljust(indent))
            case TextTable():
                for above, line, below in _table(element, console):
                    yield from wrapped(above) if above else ()
                    yield line
                    yield from wrapped(below, "  ") if below else ()
            case Section():
                yield from wrapped(_text(element.title, "bold"))
                inner = list(_lines(element.elements, console))
                yield from inner[1:] if inner and not inner[0].plain else inner


def _text(text: str, style: str = "") -> Text:
    return Text("".join(part for part, _ in spans(text)).replace(" \N{RIGHTWARDS ARROW} ", "->"), style)


def _table(table: TextTable, console: Console) -> Iterator[tuple[Text, Text, Text]]:
    """Each line between its words. Padded here, since a rich table would cut figures to fit a narrow window."""
    room, body = console.width, [*table.rows, *filter(None, [table.total])]
    for heads, columns, may_wrap in _layouts(table):
        rows = [[Cell(text, "muted") for text in line] for line in heads]
        rows += [[cell if isinstance(cell, Cell) else Cell(cell) for cell in row] for row in body]
        texts = [[_text(cell.text, _STYLES[cell.tone]) for cell in row] for row in rows]
        widths = {column: max(cell_len(line[column].plain) for line in texts) for column in columns}
        excess = sum(widths.values()) + 2 * len(widths) - 2 - room
        if may_wrap:
            widest = max((column for column in columns if column < table.text_columns), key=widths.__getitem__)
            longest_word = max(cell_len(word) for line in texts for word in line[widest].plain.split(" "))
            if widths[widest] - excess >= max(longest_word, _NARROWEST_WRAP):
                widths[widest], excess = widths[widest] - excess, 0
        if excess <= 0:
            break
    for row, cells in zip(rows, texts, strict=True):
        style = "bold" if table.total and row is rows[-1] else ""
        details = _text("; ".join(filter(None, [row[0].detail, row[-1].detail])) * table.explained, "dim")
        pieces = [cells[column].wrap(console, max(width, 1)) for column, width in widths.items()]
        *first, last = (_padded(line, widths, table.text_columns, style) for line in zip_longest(*pieces))
        yield from ((Text(), line, Text()) for line in first)
        if 0 in widths:
            yield Text(), last, details
        else:
            words = Text("  ", style).join(filter(None, [*cells[: table.text_columns], details]))
            yield words, Text("  " * (len(last) + 2 <= room)) + last, Text()


def _padded(line: Sequence[Text | None], widths: dict[int, int], text_columns: int, style: str) -> Text:
    cells = [cell or Text() for cell in line]
    for cell, (column, width) in zip(cells, widths.items(), strict=True):
        cell.align("left" if column < text_columns else "right", width)
    return Text("  ", style).join(cells)


def _layouts(table: TextTable) -> Iterator[tuple[Sequence[Sequence[str]], list[int], bool]]:
    """Lines of headings, the columns on a line and whether the widest words may wrap, ever narrower.

    In the last, a row's words go above it.
    """
    columns = list(range(len(table.columns)))
    yield [table.columns], columns, False
    halves = [text.rpartition(" ")[::2] if text.replace(" ", "").isalpha() else ("", text) for text in table.columns]
    for spare in (None, *table.spare):
        columns = [column for column in columns if table.columns[column] != spare]
        yield list(zip(*halves, strict=True)), columns, False
    if table.text_columns:
        yield [table.columns], columns, True
    if figures := list(range(table.text_columns, len(table.columns))):
        yield [table.columns], figures, False
