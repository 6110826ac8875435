"""The text of a file that a call must match to change it, whether by an edit tool, a patch or a script."""

import re

from sqz_sim.trace import Action
from sqz_sim.trace.builder.tool_use import ToolUse

_HUNK = re.compile(rb"\n(?:@@|\*\*\* Update File)[^\n]*+((?:\n(?!--- )[-+ ][^\n]*+|\n(?=\n))++)")
_OLD_SIDE = re.compile(rb"\n[- ]([^\n]*+)")
_IN_PLACE = re.compile(rb"(?:sed|perl) (?:-\w++ ){0,3}?-\w*i([^\n]*+)")
_SUBSTITUTED = re.compile(rb"(?<![A-Za-z])s([/|#@])\^?((?:\\.|(?!\1).){1,400}+)\1")
_LITERAL = re.compile(rb"""(?s)(?:\.replace\(|\nold\w{0,20} ?=)\s*+r?("{3}|'{3}|["'])((?:\\.|(?!\1).)++)\1""")
_ESCAPE = re.compile(rb"\\(.)")


def replaced_by(use: ToolUse, arguments: bytes) -> list[bytes]:
    """A patch's context counts, as the lines around an edit tool's change do."""
    if use.patch:
        return _old_sides(use.patch.encode())
    if use.action is not Action.SHELL:
        return [edit.old.encode() for edit in use.edits if edit.old]
    found = []
    if b"sed -" in arguments or b"perl -" in arguments:
        found += [
            old.removesuffix(b"$") for run in _IN_PLACE.findall(arguments) for _, old in _SUBSTITUTED.findall(run)
        ]
    if b".replace(" in arguments:
        found += [old for _, old in _LITERAL.findall(arguments)]
    return [_ESCAPE.sub(rb"\1", old.replace(rb"\n", b"\n")) for old in found] + _old_sides(arguments)


def _old_sides(patch: bytes) -> list[bytes]:
    return [b"\n".join(_OLD_SIDE.findall(hunk)) for hunk in _HUNK.findall(patch)]
