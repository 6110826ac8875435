"""Edits, and the `*** Begin Patch` text that several agents write them in."""

import re
from collections.abc import Iterator

from msgspec import Struct

_FILE_HEADER = re.compile(r"\n\*\*\* (Add|Update|Delete) File: ([^\n]+?)\r?$", re.MULTILINE)
_CHANGED_RUN = re.compile(r"\n[-+][^\n]*+(?:\n[-+][^\n]*+)*+")
_REMOVED, _ADDED = re.compile(r"\n-([^\n]*+)"), re.compile(r"\n\+([^\n]*+)")


class Edit(Struct, frozen=True, gc=False):
    path: str
    old: str | None
    """The replaced text; None when the whole file is written."""
    new: str


def patch_edits(patch: str) -> Iterator[Edit]:
    """One edit for each added file and each run of removed lines. Context lines are not replaced text."""
    pieces = _FILE_HEADER.split("\n" + patch)
    for verb, path, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        if verb == "Delete":
            continue
        for run in _CHANGED_RUN.findall(body):
            old = None if verb == "Add" else "\n".join(_REMOVED.findall(run))
            if old != "":
                yield Edit(path, old, "\n".join(_ADDED.findall(run)))
