"""Which shell commands only read, only search, or apply a patch."""

import posixpath
import re
from typing import Any

from msgspec import Struct

from sqz_sim.trace import Action
from sqz_sim.trace.builder.shell_syntax import Pipeline, Words, pipelines

# A longer line is a script, not a plain read, and is not worth parsing.
MAX_PLAIN_CHARACTERS = 4000

_READ, _SEARCH = Action.READ, Action.SEARCH
_SHELLS = frozenset({"bash", "sh", "zsh", "dash"})
_PATCHERS = frozenset({"apply_patch", "applypatch"})
_READERS = frozenset({"cat", "nl", "head", "tail", "sed"})
_MATCHERS = frozenset({"rg", "grep", "egrep", "fgrep"})
_LISTERS = frozenset({"ls", "find", "wc"})
_FILTERS = frozenset({"sort", "uniq", "cut", "tr"})
_CAPTIONS = frozenset({"echo", "printf", "pwd", "true"})

_FIRST_COMMANDS = "|".join(sorted(_PATCHERS | _READERS | _MATCHERS | _LISTERS | _CAPTIONS))
_MAY_BE_PLAIN = re.compile(rf"\s*(?:cd [^&;\n]+(?:&&|;|\n)\s*)?({_FIRST_COMMANDS}|git grep|git ls-files)\b")
_NEVER_PLAIN = re.compile(r"<<| >>? |\$\(")
_PRINTS_LINES = re.compile(r"(?:\s*(?:\d+|\$|/[^/]*/)(?:,(?:\+?\d+|\$|/[^/]*/))?\s*p\s*(?:;|$))+")
_ONE_RANGE = re.compile(r"(\d{1,9})(?:,[^;]+)?p;?")
_FROM_LINE = re.compile(r"(?:-n|--lines=)?\+(\d{1,9})")
_WILDCARD = re.compile(r"[*?{]")

# Options that take the next word as their value.
_MATCHER_OPTIONS = "-A -B -C -e -f -g -m -t -T --context --exclude --exclude-dir --glob --include --max-count --type"
_VALUE_OPTIONS = {
    name: frozenset(options.split())
    for names, options in (
        (_MATCHERS, _MATCHER_OPTIONS),
        (("head", "tail"), "-n -c"),
        (("nl",), "-b -n -s -v -w"),
        (("sort",), "-k -t"),
        (("cut",), "-c -d -f"),
    )
    for name in names
}
# Options with which a command writes, runs another or never ends.
_SIDE_EFFECTS = {
    "find": re.compile(r"-(?:exec|ok|delete|fprint|fls)"),
    "git": re.compile(r"-O|--open"),
    "rg": re.compile(r"--pre(?:=|$)"),
    "sed": re.compile(r"-(?![nEre]+$)"),
    "sort": re.compile(r"-[a-z]*o|--output"),
    "tail": re.compile(r"-\w*[fF]|--follow"),
}


class ShellUse(Struct, frozen=True, gc=False):
    action: Action
    path: str = ""
    """The one file that the output shows, if there is just one."""
    first_line: int = 0
    folder: str = ""
    """Where a leading `cd` went."""
    patch: str = ""


def classify(command: Any) -> ShellUse | None:
    """None for a command that is neither a plain read, a plain search nor a patch."""
    if isinstance(command, str):
        return _classify_line(command)
    if not (isinstance(command, list) and command and all(isinstance(word, str) for word in command)):
        return None
    if len(command) == 3 and posixpath.basename(command[0]) in _SHELLS and command[1] in ("-c", "-lc"):
        return _classify_line(command[2])
    return _classify_pipelines([[command]])


def _classify_line(line: str) -> ShellUse | None:
    start = _MAY_BE_PLAIN.match(line)
    if not start or (start[1] not in _PATCHERS and (len(line) > MAX_PLAIN_CHARACTERS or _NEVER_PLAIN.search(line))):
        return None
    parsed = pipelines(line)
    return _classify_pipelines(parsed) if parsed else None


def _classify_pipelines(parsed: list[Pipeline]) -> ShellUse | None:
    folder = ""
    match parsed:
        case [[["cd", folder]], *parsed]:
            pass
    match parsed:
        case [[[name, patch]]] if name in _PATCHERS and patch:
            return ShellUse(Action.EDIT, folder=folder, patch=patch)
    uses = []
    for pipeline in parsed:
        if len(pipeline) > 1 or pipeline[0][0] not in _CAPTIONS:
            if (use := _pipeline_use(pipeline)) is None:
                return None
            uses.append(use)
    if not uses:
        return None
    first = uses[0]
    if len(parsed) == 1:
        return ShellUse(first.action, first.path, first.first_line, folder)
    action = _READ if any(use.action is _READ for use in uses) else _SEARCH
    one_file = all(use.path == first.path and use.action is action for use in uses)
    return ShellUse(action, first.path if one_file else "", 0, folder)


def _pipeline_use(pipeline: Pipeline) -> ShellUse | None:
    action, path, first_line = _READ, "", 1
    for place, words in enumerate(pipeline):
        name = words[0]
        if (effect := _SIDE_EFFECTS.get(name)) and any(map(effect.match, words[1:])):
            return None
        files = _operands(words)
        if name in _READERS:
            if name == "sed" and not ("-n" in words and files and _PRINTS_LINES.fullmatch(files.pop(0))):
                return None
            if bool(files) == bool(place):
                return None
            start = _start_line(words)
            first_line = first_line + start - 1 if first_line and start else 0
        elif name in _MATCHERS:
            action = _SEARCH
            files = [] if "--files" in words else files if "-e" in words else files[1:]
        elif name in _LISTERS or words[:2] in (["git", "grep"], ["git", "ls-files"]):
            action, path, files = _SEARCH, "", []
        elif place and name in _FILTERS and (name == "tr" or not files):
            action = _SEARCH
        else:
            return None
        if not place and len(files) == 1 and not _WILDCARD.search(files[0]):
            path = files[0]
    return ShellUse(action, path, first_line if path and action is _READ else 0)


def _operands(words: Words) -> Words:
    takes_value = _VALUE_OPTIONS.get(words[0], ())
    found: Words = []
    rest = iter(words[1:])
    for word in rest:
        if word == "--":
            found += rest
        elif word in takes_value:
            next(rest, None)
        elif not word.startswith("-"):
            found.append(word)
    return found


def _start_line(words: Words) -> int:
    """The line of its input at which a reader's output starts, or 0 if that is unknown or it skips some."""
    if words[0] not in ("sed", "tail"):
        return 1
    pattern = _ONE_RANGE if words[0] == "sed" else _FROM_LINE
    starts = [int(found[1]) for word in words[1:] if (found := pattern.fullmatch(word))]
    return starts[0] if len(starts) == 1 and "-c" not in words else 0
