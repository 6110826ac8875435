"""Reads each form of a report back, and makes the inputs that the report tests share."""

import re
from html.parser import HTMLParser

from conftest import ROOT
from made_up import Call, Chat, code, read
from markdown_it import MarkdownIt

DEMO = ROOT / "fixtures" / "transcript.jsonl"
FORMS = ("terminal", "markdown", "html", "json")
HOSTILE = [
    "</script><img src=x onerror=window.hacked=1>",
    "a|b`c\\|[link](https://example.com) @everyone #1",
    "\x1b[31m[bold red]x\r\n# heading\u202e",
    '{{ 7*191 }}" onfocus="window.hacked=1<!--',
]


class Page(HTMLParser):
    """What a browser with no JavaScript shows, folded parts included."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.rows, self._parts, self._hidden = set(), [], [], [False]
        self._in_cell = False
        self.feed(re.sub(r"(<(script|style)\b[^>]*>).*?(</\2>)", r"\1\3", html, flags=re.DOTALL))
        self.text = " ".join("".join(self._parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "div":
            self._hidden.append(self._hidden[-1] or "hidden" in dict(attributes))
        if self._hidden[-1]:
            return
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
        # A cell's small second line is not part of its figure.
        self._in_cell = tag in ("td", "th") or (self._in_cell and tag not in ("small", "br"))
        self._parts += [" "] * (tag != "code")

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")
        if tag == "div":
            self._hidden.pop()

    def handle_data(self, data):
        if not self._hidden[-1]:
            self._parts.append(data)
            if self._in_cell:
                self.rows[-1][-1] += data


def shown(document, form):
    """The words and the table rows that a reader sees."""
    if form == "terminal":
        return " ".join(document.split()), [
            re.split(r" {2,}", line.replace("->", " → ")) for line in document.splitlines()
        ]
    page = Page(as_html(document) if form == "markdown" else document)
    return page.text, page.rows


def as_html(markdown):
    return MarkdownIt("commonmark").enable("table").render(markdown)


def save_hostile(folder):
    """Each hostile name is a model, a tool, a session, a project and a file."""
    for number, name in enumerate(HOSTILE):
        chat = Chat(session=name, project=name)
        chat.ask().reply(Call(name, {}, code(40)), read(name, code(40))).reply()
        chat.switch(name).ask().reply()
        chat.session = f"chat-{number}"
        chat.save(folder)
    return folder
