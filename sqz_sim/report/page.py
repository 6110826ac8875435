"""Writes elements as one offline HTML file, with plotly inlined if there is a chart."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, Template
from markupsafe import Markup

from sqz_sim.report.elements import Data, Element, PageSwitch, Pane, Plot, Section
from sqz_sim.report.page_tables import table_html, words

MAX_BYTES = 7_950_000
_ASSETS = Path(__file__).with_name("assets")
# They share one scope, and each uses only those before it.
_SCRIPTS = ("tables.js", "page.js", "sessions.js")


def write(title: str, elements: Sequence[Element]) -> bytes:
    switches = [element for element in elements if isinstance(element, PageSwitch)]
    data = next((element for element in elements if isinstance(element, Data)), None)
    plots: dict[bytes, int] = {}
    chosen = {switch.key: switch.chosen for switch in switches}

    def figure_number(figure: Plot) -> int:
        return plots.setdefault(msgspec.json.encode(figure), len(plots))

    def is_hidden(view: Pane) -> bool:
        return any(chosen[key] != option for key, option in view.when.items())

    macros: Any = template().make_module({"figure_number": figure_number, "is_hidden": is_hidden})
    links = [element.link for element in elements if isinstance(element, Section) and element.link]
    body = macros.body(elements, links, switches)
    scripts = [b"".join((_ASSETS / name).read_bytes() for name in _SCRIPTS), *([_plotly()] if plots or data else [])]
    hashes = " ".join(f"'sha256-{b64encode(sha256(script).digest()).decode()}'" for script in scripts)
    head = macros.head(title, hashes, Markup((_ASSETS / "page.css").read_text("utf-8")))
    start = f'{head}{body}<script type="application/json" id="held">'.encode()
    # Scripts come last, so that the words are on screen while plotly is still being parsed.
    end = [*(part for script in scripts for part in (b"</script>\n<script>", script)), b"</script>\n</body></html>\n"]
    charts = b",".join(plots)
    room = MAX_BYTES - sum(map(len, (start, charts, *end)))
    held = b'{"figures":[%b],"data":%b}' % (charts, data.within(room) if data else b"null")
    return b"".join([start, held.replace(b"<", b"\\u003c"), *end])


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
        words=lambda text: Markup(words(text)),
        table=lambda element: Markup(table_html(element)),
        kind=lambda element: type(element).__name__,
        when=lambda view: " ".join(f"{key}={option}" for key, option in view.when.items()),
    )
    return compiled
