"""Links each edit and re-read to the earlier views of its file that are still in the context."""

from collections import defaultdict

from sqz_sim.trace import Action, LinkKind
from sqz_sim.trace.builder.conversation import Item
from sqz_sim.trace.builder.link_rows import LinkRows
from sqz_sim.trace.builder.patches import Edit
from sqz_sim.trace.builder.tool_use import ToolUse
from sqz_sim.trace.builder.views import View, Wanted
from sqz_sim.trace.schema import BlockRow

_READ, _EDIT, _REREAD = Action.READ, LinkKind.EDIT, LinkKind.REREAD

OPEN = -1
"""The end of a block that is still in the prompt."""

# These keep the work linear on a thread that returns to one file thousands of times.
MAX_VIEWS_OF_A_FILE = 128
MAX_DIFFED_VIEWS = 12
MAX_SEARCHES = 256
MAX_REVERTIBLE_EDITS = 512


class Linker:
    def __init__(self, links: LinkRows) -> None:
        self._links = links
        self._views: dict[str, list[View]] = defaultdict(list)
        self._searches: list[tuple[View, str]] = []
        self._searches_checked: dict[str, int] = {}
        self._standing: dict[str, dict[tuple[str, str], list[slice]]] = defaultdict(dict)

    def add_result(self, item: Item, use: ToolUse, block: BlockRow, number: int) -> None:
        if item.is_pointer:
            for view in self._live(use.path):
                if view.is_read and view.block.first_line in (0, use.first_line):
                    self._links.add(LinkKind.POINTER, number, view.number, (0, 0))
        elif item.view:
            view = View(item.view, block, number, use.action is _READ, use.first_line)
            if not view.is_read:
                self._searches.append((view, use.path))
            elif use.path:
                self._add_read(view, use.path)
        elif not item.carried:
            for edit in use.edits:
                self._add_edit(edit, block, number)

    def _live(self, path: str) -> list[View]:
        views = self._views[path]
        if views:
            views[:] = [view for view in views[-MAX_VIEWS_OF_A_FILE:] if view.block.end == OPEN]
        return views

    def _add_read(self, view: View, path: str) -> None:
        if views := self._live(path):
            diffed = list(filter(view.may_repeat, views))[-MAX_DIFFED_VIEWS:]
            for earlier in diffed:
                for span in view.shared_with(earlier):
                    self._links.add(_REREAD, view.number, earlier.number, span)
            if len(diffed) == MAX_DIFFED_VIEWS:
                diffed[0].forget_lines()
        views.append(view)

    def _views_with_searches(self, path: str) -> list[View]:
        """A search is a view of a file if it was aimed at that file or names it."""
        unchecked = self._searches[max(self._searches_checked.get(path, 0), len(self._searches) - MAX_SEARCHES) :]
        if unchecked:
            self._searches_checked[path] = len(self._searches)
            name = path.rpartition("/")[2].encode() + b":"
            found = [view for view, target in unchecked if target == path or _quotes(view.text, name, path)]
            if found:
                self._views[path] = sorted(self._views[path] + found, key=lambda view: view.number)
        return self._live(path)

    def _add_edit(self, edit: Edit, block: BlockRow, number: int) -> None:
        self._note_reverts(edit, block.first)
        views = self._views_with_searches(edit.path)
        if not views:
            return
        wanted, path_bytes = Wanted(edit.old or ""), len(edit.path.encode())
        if edit.old is not None and not wanted.anchor.strip():
            return
        links, first = self._links, self._links.count
        for age, view in enumerate(reversed(views)):
            if edit.old is not None:
                kind, spans = _EDIT, view.find(wanted)
            else:
                # A search across files says more than this write made wrong.
                only_this_file = view.is_read or view.block.file == block.file
                kind, spans = LinkKind.OVERWRITE, [(0, len(view.text))] * only_this_file
            for span in spans:
                links.add(kind, number, view.number, span, age, path_bytes)
        if links.count > first and edit.old is not None:
            standing = self._standing[edit.path]
            standing.setdefault((edit.old, edit.new), []).append(slice(first, links.count))
            if len(standing) > MAX_REVERTIBLE_EDITS:
                del standing[next(iter(standing))]

    def _note_reverts(self, edit: Edit, request: int) -> None:
        if standing := self._standing.get(edit.path):
            if edit.old is None:
                undone = [(old, new) for old, new in standing if old in edit.new and old not in new]
            else:
                undone = [(edit.new, edit.old)]
            for key in undone:
                for rows in standing.pop(key, ()):
                    self._links.revert(rows, request)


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
