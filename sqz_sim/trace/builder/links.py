"""Links each edit and re-read to the earlier views of its file that are still in the context."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from sqz_sim.trace import Action, Kind, LinkKind
from sqz_sim.trace.builder.blocks import Block
from sqz_sim.trace.builder.patches import Edit
from sqz_sim.trace.builder.tool_use import ToolUse
from sqz_sim.trace.builder.views import Span, View, Wanted
from sqz_sim.trace.schema import dtype, packer

_READ, _RESULT, _EDIT, _REREAD = Action.READ, Kind.TOOL_RESULT, LinkKind.EDIT, LinkKind.REREAD
_pack = packer("links")

# These keep the work linear on a thread that returns to one file thousands of times.
MAX_VIEWS_OF_A_FILE = 128
MAX_DIFFED_VIEWS = 12
MAX_SEARCHES = 256
MAX_REVERTIBLE_EDITS = 512


def find_links(blocks: Iterable[tuple[int, Block]], compactions: Sequence[int], end: int, thread: int = 0) -> bytes:
    """The rows for a thread's numbered blocks. Each read also has its lines noted on its block."""
    rows, context = bytearray(), 0
    linker = _Linker(rows, thread, end)
    for number, block in blocks:
        item = block.item
        if item.kind is _RESULT and (use := item.use) and (item.view or use.edits or item.is_pointer):
            if context != (context := bisect_right(compactions, block.first)):
                linker = _Linker(rows, thread, end)
            if not item.failed:
                linker.add_result(number, block, use)
    return bytes(rows)


class _Linker:
    """Rows are packed as they are found, since a file that is read and edited in turn gives fifty a request."""

    def __init__(self, rows: bytearray, thread: int, end: int) -> None:
        self._rows, self._thread, self._end = rows, thread, end
        self._number = self._request = 0
        """Those of the result in hand."""
        self._views: dict[str, list[View]] = defaultdict(list)
        self._searches: list[View] = []
        self._searches_checked: dict[str, int] = {}
        self._standing: dict[str, dict[tuple[str, str], list[slice]]] = defaultdict(dict)

    def add_result(self, number: int, block: Block, use: ToolUse) -> None:
        item, self._number, self._request = block.item, number, block.first
        if item.is_pointer:
            for view in self._live(use.path):
                if view.is_read and view.block.first_line in (0, use.first_line):
                    self._link(LinkKind.POINTER, view, (0, 0))
        elif item.view:
            view = View(item.view, block, number, use.path, use.action is _READ, use.first_line)
            if not view.is_read:
                self._searches.append(view)
            elif use.path:
                self._add_read(view)
        elif not item.carried:
            for edit in use.edits:
                self._add_edit(edit, use.path)

    def _link(self, kind: LinkKind, view: View, span: Span, newer_views: int = 0, path_bytes: int = 0) -> None:
        start, end = span
        self._rows += _pack(
            self._thread, kind, self._number, view.number, start, end, newer_views, path_bytes, self._end
        )

    def _live(self, path: str) -> list[View]:
        views = self._views[path]
        if views:
            views[:] = [view for view in views[-MAX_VIEWS_OF_A_FILE:] if view.block.end > self._request]
        return views

    def _add_read(self, view: View) -> None:
        if views := self._live(view.path):
            diffed = list(filter(view.may_repeat, views))[-MAX_DIFFED_VIEWS:]
            for earlier in diffed:
                for span in view.shared_with(earlier):
                    self._link(_REREAD, earlier, span)
            if len(diffed) == MAX_DIFFED_VIEWS:
                diffed[0].forget_lines()
        views.append(view)

    def _views_with_searches(self, path: str) -> list[View]:
        """A search is a view of a file if it was aimed at that file or names it."""
        unchecked = self._searches[max(self._searches_checked.get(path, 0), len(self._searches) - MAX_SEARCHES) :]
        if unchecked:
            self._searches_checked[path] = len(self._searches)
            name = path.rpartition("/")[2].encode() + b":"
            found = [view for view in unchecked if view.path == path or _quotes(view.text, name, path)]
            if found:
                self._views[path] = sorted(self._views[path] + found, key=lambda view: view.number)
        return self._live(path)

    def _add_edit(self, edit: Edit, main_path: str) -> None:
        self._note_reverts(edit)
        views = self._views_with_searches(edit.path)
        if not views:
            return
        wanted, path_bytes = Wanted(edit.old or ""), len(edit.path.encode())
        if edit.old is not None and not wanted.anchor.strip():
            return
        first = len(self._rows)
        for age, view in enumerate(reversed(views)):
            if edit.old is not None:
                for span in view.find(wanted):
                    self._link(_EDIT, view, span, age, path_bytes)
            # A search across files says more than this write made wrong.
            elif view.is_read or view.path == main_path:
                self._link(LinkKind.OVERWRITE, view, (0, len(view.text)), age, path_bytes)
        if len(self._rows) > first and edit.old is not None:
            standing = self._standing[edit.path]
            standing.setdefault((edit.old, edit.new), []).append(slice(first, len(self._rows)))
            if len(standing) > MAX_REVERTIBLE_EDITS:
                del standing[next(iter(standing))]

    def _note_reverts(self, edit: Edit) -> None:
        if standing := self._standing.get(edit.path):
            if edit.old is None:
                undone = [(old, new) for old, new in standing if old in edit.new and old not in new]
            else:
                undone = [(edit.new, edit.old)]
            for key in undone:
                for rows in standing.pop(key, ()):
                    np.frombuffer(memoryview(self._rows)[rows], dtype("links"))["reverted"] = self._request


def _quotes(text: bytes, name: bytes, path: str) -> bool:
    """Whether search output has a line of this file, as in `src/a.py:12:...`."""
    at = text.find(name)
    if at < 0:
        return False
    wanted = path.encode()
    return any(
        wanted.endswith(line.partition(b":")[0].removeprefix(b"./"))
        for line in text[text.rfind(b"\n", 0, at) + 1 :].split(b"\n")
        if name in line
    )
