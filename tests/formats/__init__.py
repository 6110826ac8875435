"""Writes the conversation of `conversation.py` in every format.

A format is one module here with a list `WRITERS`, one for each form that its reader takes. A writer keeps the
conversation's times, usage, ids and tool output, and adds the format's own tool names and wrappers, but no line numbers
unless its reader depends on them. The contract test finds the modules by itself.
"""

import importlib
import json
import pkgutil
from collections.abc import Callable
from typing import NamedTuple

from formats.conversation import Conversation


class Writer(NamedTuple):
    reader: str
    """The `NAME` of the reader that must claim the file."""
    file_name: str
    """Unique among the writers. It names the test cases."""
    write: Callable[[Conversation], bytes]
    layout: str = "lines"
    """`lines` for one JSON value a line, `document` for one in all, or `binary`."""
    has_text: bool = True


def all_writers(*, partial=False):
    """With `partial`, also those of formats that show no request or name no model."""
    modules = (importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))
    lists = ("WRITERS", "PARTIAL") if partial else ("WRITERS",)
    return [writer for module in modules for name in lists for writer in getattr(module, name, ())]


def as_lines(records):
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()


def as_document(value):
    return (json.dumps(value, indent=1) + "\n").encode()
