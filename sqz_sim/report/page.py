"""Writes blocks as one offline HTML file, with plotly inlined if there is a chart."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache, lru_cache
from hashlib import sha256
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, Template
from markupsafe import Markup

from sqz_sim.report.blocks import Block, Cell, Figure, Switch, Table, View
from sqz_sim.report.text import printable, spans

_ASSETS = Path(__file__).with_name("assets")


def page(title: str, subtitle: str, blocks: Sequence[Block], switches: Sequence[Switch] = ()) -> bytes:
    figures: dict[bytes, int] = {}
    chosen = {switch.key: switch.chosen for switch in switches}

    def figure_number(figure: Figure) -> int:
        return figures.setdefault(msgspec.json.encode(figure), len(figures))

    def is_hidden(view: View) -> bool:
        return any(chosen[key] != option for key, option in view.when.items())

    macros: Any = template().make_module({"figure_number": figure_number, "is_hidden": is_hidden})
    body = macros.body(subtitle, blocks, switches)
    scripts = [(_ASSETS / "page.js").read_bytes(), *([_plotly()] if figures else [])]
    hashes = " ".join(f"'sha256-{b64encode(sha256(script).digest()).decode()}'" for script in scripts)
    head = macros.head(title, hashes, Markup((_ASSETS / "page.css").read_text("utf-8")))
    data = b",".join(figures).replace(b"<", b"\\u003c")
    # Scripts come last, so that the words are on screen while plotly is still being parsed.
    parts = [head.encode(), body.encode(), b'<script type="application/json" id="figures">[', data, b"]</script>"]
    for script in scripts:
        parts += [b"\n<script>", script, b"</script>"]
    return b"".join([*parts, b"\n</body></html>\n"])


def _plotly() -> bytes:
    """Found without importing plotly, which would take longer than the rest of the report."""
    package = find_spec("plotly")
    assert package and package.origin
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_bytes()


@cache
def template() -> Template:
    environment = Environment(autoescape=True, trim_blocks=True, optimized=False)
    compiled = environment.from_string((_ASSETS / "page.html").read_text("utf-8"))
    compiled.globals.update(
        words=lru_cache(maxsize=1024)(lambda text: Markup(_words(text))),
        rows=_rows,
        kind=lambda block: type(block).__name__,
        when=lambda view: " ".join(f"{key}={option}" for key, option in view.when.items()),
    )
    return compiled


@lru_cache(maxsize=4096)
def _words(text: str) -> str:
    if "`" not in text:
        return escape(printable(text))
    return "".join(f"<code>{escape(part)}</code>" if is_name else escape(part) for part, is_name in spans(text))


def _rows(table: Table) -> Markup:
    """Built here, since cells are most of a page and a template takes several times as long over each."""
    sides = ["word" if column < table.text_columns else "num" for column in range(len(table.columns))]
    heads = "".join(f'<th class="{side}">{_words(text)}</th>' for side, text in zip(sides, table.columns, strict=True))
    lines = [f"<thead><tr>{heads}</tr></thead>"]
    for number, row in enumerate(table.rows):
        start = '<tr class="strong">' if number == table.strong_row else "<tr>"
        lines.append(f"{start}{''.join(map(_cell, row, sides))}</tr>")
    return Markup("\n".join(lines))


def _cell(cell: str | Cell, side: str) -> str:
    if isinstance(cell, str):
        return f'<td class="{side}">{_words(cell)}</td>'
    detail = f"<small>{_words(cell.detail)}</small>" if cell.detail else ""
    if cell.bar is None:
        return f'<td class="{side} {cell.tone}">{_words(cell.text)}{detail}</td>'
    bar = f'<i><b style="width:{max(0.0, cell.bar):.1%}"></b></i>'
    return f'<td class="{side} bar {cell.tone}"><div>{bar}<span>{_words(cell.text)}</span></div>{detail}</td>'
