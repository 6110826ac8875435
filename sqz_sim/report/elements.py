"""What a document is made of. `terminal`, `markdown` and `page` each write a list of elements in their own form.

A plain string is a paragraph. Put anything from a log through `text.name` first; each form does the escaping.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec import Struct

Plot = dict[str, Any]
"""A plotly figure: `data` and `layout`."""

Tone = Literal["", "good", "bad", "muted"]
"""Colour only repeats what the words or the sign already say."""


class Bar(NamedTuple):
    """Drawn in a cell, in HTML. Lengths are shares of the cell's width, and colours are classes of the style sheet."""

    parts: Sequence[tuple[str, float]]
    zero: float | None = None
    """Where the axis is, for a bar that has a direction. A negative length goes left from it."""


class Cell(Struct, gc=False):
    text: str
    tone: Tone = ""
    bar: Bar | None = None
    detail: str = ""
    """A second, smaller line, in HTML."""
    value: float | None = None
    """What to sort by, where the text is not a plain figure."""
    switched: Sequence[str] = ()
    """In HTML, its text for each setting of the switches, of which the last changes fastest."""


Row: TypeAlias = Sequence[str | Cell]


class TextTable(Struct):
    """In HTML it sorts, and a long one folds and filters."""

    columns: Sequence[str]
    rows: Sequence[Row]
    text_columns: int = 1
    """This many columns hold words and are set left. The rest hold figures and are set right."""
    total: Row | None = None
    """A last row that stands out, and stays last."""
    explained: bool = False
    """The first and last columns' details are shown in every form."""
    lead: bool = False
    """The picture on the first screen: large, and in a fixed order."""
    spare: Sequence[str] = ()
    """The columns that a narrow terminal can do without, in the order in which they go."""


class Headline(Struct):
    """The answer in a sentence or two."""

    text: str


class Note(Struct):
    """Small print."""

    text: str


class Listing(Struct):
    """Lines to copy, which are never wrapped. They hold nothing from a log."""

    text: str


class Bullets(Struct):
    items: Sequence[str]


class Terms(Struct):
    """What the words just above mean."""

    meanings: Mapping[str, str]


class Legend(Struct):
    """HTML only: what each colour of the bars stands for."""

    labels: Mapping[str, str]


class Card(Struct):
    label: str
    figure: str
    sentence: str
    tone: Tone = ""
    tag: str = ""


class Cards(Struct):
    """The figures that matter most. Outside HTML each is one line: its label, figure, tag and sentence."""

    cards: Sequence[Card]


class Section(Struct):
    title: str
    elements: Sequence["Element"]
    folded: bool = False
    """Closed until clicked, in HTML and Markdown."""
    link: str = ""
    """A word for the page's contents."""


class Chart(Struct):
    """HTML only."""

    figure: Plot
    description: str


class Sketch(Struct):
    """Markdown only: a bar chart that GitHub draws."""

    title: str
    bars: Sequence[tuple[str, float]]


class Drawn(Struct):
    """HTML only: filled in by the script's function of this name, from the page's data."""

    name: str


class Data(Struct):
    """HTML only, among the outermost elements: the JSON that `Drawn` elements are made from."""

    within: Callable[[int], bytes]
    """Makes it, in at most the bytes that the page has left."""


class Columns(Struct):
    """HTML only: elements side by side, where there is room."""

    elements: Sequence["Element"]


class PageSwitch(Struct):
    """HTML only, among the outermost elements: a choice in the page's header."""

    key: str
    label: str
    options: Sequence[str]
    chosen: int


class Pane(Struct):
    """HTML only: shown while each named switch is at the option with that index."""

    when: Mapping[str, int]
    elements: Sequence["Element"]


_EveryForm: TypeAlias = str | Headline | TextTable | Note | Listing | Bullets | Terms | Cards | Section
Element: TypeAlias = _EveryForm | Sketch | Legend | Chart | Drawn | Data | Columns | PageSwitch | Pane


def tone_of_change(change: float | None) -> Tone:
    """A fall in the bill is good."""
    return "" if not change else "good" if change < 0 else "bad"


def bars_of_changes(changes: Sequence[float | None]) -> list[Bar]:
    """On one axis: falls go left of it, and rises right."""
    sizes = [change or 0 for change in changes]
    low, high = min([0, *sizes]), max([0, *sizes])
    span = high - low or 1
    return [Bar([(tone_of_change(size), size / span)], zero=-low / span) for size in sizes]
