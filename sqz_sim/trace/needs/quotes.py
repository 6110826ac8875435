"""The parts of a tool call that the agent is unlikely to have written without seeing them first."""

import re
import string
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

WORD_BYTES = (string.ascii_letters + string.digits + "_").encode()
_ALL_BUT_WORDS_TO_SPACES = bytes(byte if byte in WORD_BYTES else ord(" ") for byte in range(256))

# A shorter line, such as a closing brace or `return None`, is everywhere.
MIN_LINE_BYTES = 16
MAX_QUOTE_BYTES = 200
_DISTINCTIVE = re.compile(
    rb"""(?x) (?!\w{200}) (?:
      (?!(?:19|20)\d\d$)[1-9]\d\d+(?<!00)(?<=\d{4})               # a number that is neither round nor a year
    | (?=\w{7})[A-Za-z]*+\d++[A-Za-z]++\d\w*+                     # a hash or an id
    | (?=\w{8})_?[A-Za-z][A-Za-z0-9]*(?:_|(?<=[a-z])[A-Z])\w+     # a name of several words
    )"""
)
_FILE_ENDING = re.compile(
    rb"\.(?:[cm]?[jt]sx?|pyi?|rs|go|java|kt|swift|rb|php|[ch](?:pp)?|cs|dart|exs?|lua|sh|sql|vue|svelte|s?css|html"
    rb"|mdx?|rst|txt|jsonl?|ya?ml|toml|ini|cfg|conf|xml|csv|ipynb|proto|tf|png|jpg|svg|pdf)(?![\w(])"
)


def plain_text(arguments: Any) -> str:
    """The values of a call's arguments, without their keys or JSON's escapes."""
    texts, pending = [], [arguments]
    for value in pending:
        if isinstance(value, str):
            texts.append(value)
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list):
            pending += value
        elif type(value) is int:
            texts.append(str(value))
    return "\n".join(texts)


class Names:
    """Gives each distinctive name, number and file name the first time that a call holds it."""

    def __init__(self) -> None:
        self._met = set(_well_known())

    def new_in(self, text: bytes) -> list[bytes]:
        files = set(_file_names(text)) - self._met
        words = set(text.translate(_ALL_BUT_WORDS_TO_SPACES).split()) - self._met
        self._met.update(files, words)
        words.difference_update(file.partition(b".")[0] for file in files)
        return sorted([*files, *filter(_DISTINCTIVE.fullmatch, words)])


def _file_names(text: bytes) -> Iterator[bytes]:
    for ending in _FILE_ENDING.finditer(text):
        before = text[max(0, ending.start() - MAX_QUOTE_BYTES) : ending.start()]
        if stem := before[len(before.rstrip(WORD_BYTES + b".-")) :].lstrip(b".-"):
            yield stem + ending[0]


def replaced_lines(replaced: bytes) -> list[bytes]:
    """A rule of dashes is no more telling than a short line."""
    lines = (line.strip()[:MAX_QUOTE_BYTES] for line in replaced.split(b"\n"))
    return [line for line in lines if len(line.strip(b"-=*#/ ")) >= MIN_LINE_BYTES]


@cache
def _well_known() -> frozenset[bytes]:
    lines = Path(__file__).with_name("well_known.txt").read_bytes().splitlines()
    return frozenset(name for line in lines if not line.startswith(b"#") for name in line.split())
