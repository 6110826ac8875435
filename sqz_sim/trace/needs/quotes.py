"""The parts of a tool call that the agent is unlikely to have written without seeing them first."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import filterfalse
from pathlib import Path
from typing import Any

from sqz_sim.trace.needs.words import WORD_BYTES

_NAME_BYTES = WORD_BYTES + b".-"
_ALL_BUT_PATHS_TO_SPACES = bytes(byte if byte in _NAME_BYTES + b"/" else ord(" ") for byte in range(256))

# A shorter line, such as a closing brace or `return None`, is everywhere, so it counts only with the rest of its edit.
MIN_LINE_BYTES = 16
_MIN_PASSAGE_BYTES = 3
MAX_QUOTE_BYTES = 200
_DISTINCTIVE = re.compile(
    rb"""(?x) (?!\w{200}) (?:
      (?!(?:19|20)\d\d$)[1-9]\d\d+(?<!00)(?<=\d{4})               # a number that is neither round nor a year
    | (?=\w{7})[A-Za-z]*+\d++[A-Za-z]++\d\w*+                     # a hash or an id
    | (?=\w{8})_?[A-Za-z][A-Za-z0-9]*(?:_|(?<=[a-z])[A-Z])\w+     # a name of several words
    )"""
)
_DISTINCTIVE_PHRASE = re.compile(
    rb"""(?x) (?=.{6,200}$) (?:
      [\w.-]{2,}+/[\w.-]{2,}+                                     # the end of a path
    | [A-Za-z]\w*+(?:-\w++){2,}+ | [A-Za-z]{4}[\w-]*-[a-z]*\d\w*  # a branch, a pod or a package
    | \d++(?:\.\d++){2,}+(?<!\.0\.0)                              # a version or an address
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

    def __init__(self, working_folder: str) -> None:
        self._met = set(_well_known())
        self._folder = working_folder.replace("\\", "/").rstrip("/").rpartition("/")[2].encode()

    def new_in(self, text: bytes, words: list[bytes], path: bytes, is_source: bool) -> list[bytes]:
        """`path` is the file that the call names. The paths in source text are mostly imports, and easy to guess."""
        files = _file_names(text, path) - self._met
        new_words = set(words) - self._met
        self._met.update(files, new_words)
        for file in files:
            new_words.discard(file.partition(b".")[0])
        names = {*files, *filter(_DISTINCTIVE.fullmatch, new_words)}
        return sorted([*names, *self._phrases(path if is_source else text, names)])

    def _phrases(self, text: bytes, names: set[bytes]) -> Iterable[bytes]:
        """Plain words that tell only together. A path is spelled in several ways, so its end stands for it."""
        phrases = set()
        for word in filterfalse(bytes.isalnum, text.translate(_ALL_BUT_PATHS_TO_SPACES).split()):
            end = word.rstrip(b"./").rsplit(b"/", 2)[-2:]
            if end[-1] not in names:
                phrases.add(end[-1])
                if end[0] != self._folder:
                    phrases.add(b"/".join(end))
        phrases -= self._met
        self._met |= phrases
        return filter(_DISTINCTIVE_PHRASE.fullmatch, phrases)


def _file_names(text: bytes, path: bytes) -> set[bytes]:
    own = path.rpartition(b"/")[2]
    names = {own} if own.find(b".", 1) > 0 and own in text else set()
    for ending in _FILE_ENDING.finditer(text):
        dot = ending.start()
        before = text[max(0, dot - MAX_QUOTE_BYTES) : dot]
        if stem := before[len(before.rstrip(_NAME_BYTES)) :].lstrip(b".-"):
            names.add(stem + ending[0])
    return names


def quotes_of(replaced: bytes) -> list[bytes]:
    """Its long lines, or else all its lines as one passage, with a line break after each. A rule of dashes is short."""
    lines = list(filter(None, map(bytes.strip, replaced.split(b"\n"))))
    if long := [line for line in lines if len(line.strip(b"-=*#/ ")) >= MIN_LINE_BYTES]:
        return [end for line in long for end in dict.fromkeys((line[:MAX_QUOTE_BYTES], line[-MAX_QUOTE_BYTES:]))]
    is_telling = max(map(len, lines), default=0) >= _MIN_PASSAGE_BYTES and re.search(rb"\w", replaced)
    return [b"".join(line + b"\n" for line in lines)] if is_telling else []


@cache
def _well_known() -> frozenset[bytes]:
    lines = Path(__file__).with_name("well_known.txt").read_bytes().splitlines()
    return frozenset(name for line in lines if not line.startswith(b"#") for name in line.split())
