"""Names a shell command by its first program and subcommand, from the list in `data/commands.toml`."""

import re
from functools import cache
from typing import Any

from msgspec import Struct

from sqz_sim.core.datafiles import DATA, read_toml

OTHER = "other"

# Enough for a `cd` and a few variables. A script's body is never looked at.
_MAX_CHARACTERS = 500
_WORD = r"""(?:"[^"]*+"|'[^']*+'|[^\s;&|'"]++)++"""
_FOLDER, _VERSION = r"(?:[^\s;&|]*/)?", r"(?:3[\d.]*)?"


class _Known(Struct, forbid_unknown_fields=True):
    programs: str
    runners: str
    preparations: str
    subcommands: dict[str, str]


@cache
def _known() -> tuple[re.Pattern[str], dict[str, frozenset[str]]]:
    """What finds a line's program and the word after its options, and each program's subcommands."""
    known = read_toml(DATA / "commands.toml", _Known)
    preparations = "|".join(map(re.escape, known.preparations.split()))
    runners = "|".join(f"{_VERSION} +".join(runner.split()) for runner in known.runners.split(","))
    skipped = (
        r"[\s(;&\\]++",
        r"#[^\n]*+",
        rf"\w+=(?:{_WORD})?",
        rf"(?:{preparations})(?: ++{_WORD})*+ *+(?=[;&\n]\s*+[^\s;])",
        rf"{_FOLDER}(?:{runners})(?: ++[-\d]\S*+)*+ ++(?=[\w.~]*/|\w)",
        rf"{_FOLDER}(?:ba|z)?sh ++-l?c ++['\"]?",
    )
    options = rf"(?: ++(?:-[Cc] ++{_WORD}|[-+]\S*+))*+"
    line = rf"(?:{'|'.join(skipped)})*+{_FOLDER}([\w+-]+?){_VERSION}(?![^\s;&|)'\"]){options}(?: ++([\w-]++))?"
    subcommands = {program: frozenset(words.split()) for program, words in known.subcommands.items()}
    return re.compile(line), dict.fromkeys(known.programs.split(), frozenset[str]()) | subcommands


def command_name(command: Any) -> str:
    """`command` is a line or a list of words. The name is made only of words from the list."""
    line = command if isinstance(command, str) else " ".join(map(str, command)) if isinstance(command, list) else ""
    pattern, programs = _known()
    found = pattern.match(line, 0, _MAX_CHARACTERS)
    if not found or found[1] not in programs:
        return OTHER
    return f"{found[1]} {found[2]}" if found[2] in programs[found[1]] else found[1]
