"""Undoes Squeezy's deferral of tool definitions: the opening as it would be with every tool in the list."""

import re
from typing import Any

from sqz_sim.readers.source import Source
from sqz_sim.readers.squeezy.records import Request
from sqz_sim.trace import digest
from sqz_sim.trace.builder.conversation import Opening, utf8_size
from sqz_sim.trace.definitions import Definition, definition_of

LOAD_TOOL = "load_tool_schema"
# A tool that was never loaded shows only its row of the index. Its parameters are assumed to add this much.
ASSUMED_SCHEMA_BYTES = 300

_ROW = re.compile(r"^- (\S+) \| capability=[^\n]*", re.MULTILINE)
_INDEX_START, _INDEX_END = "<tools_index>", "</tools_index>"


class ToolIndex:
    def __init__(self, requests: list[Request], source: Source) -> None:
        """A definition is known if any request of the session shows it."""
        self._lists: dict[bytes, list[Definition]] = {}
        for request in requests:
            if (tools := bytes(request.tools)) not in self._lists:
                entries = source.each([tools], list[dict[str, Any]])
                self._lists[tools] = [definition_of(entry) for listed in entries for entry in listed]
        self._known = {tool.name: tool for tools in self._lists.values() for tool in tools}
        self.opening: Opening | None = None
        self._shown: tuple[str, bytes] | None = None
        self._deferred: dict[str, Definition] = {}
        self._loaded: set[str] = set()
        self._overhead_bytes = 0

    @property
    def restored_bytes(self) -> int:
        waiting = sum(tool.size for name, tool in self._deferred.items() if name not in self._loaded)
        return waiting - self._overhead_bytes

    def see(self, request: Request) -> None:
        shown = (request.instructions, bytes(request.tools))
        tools = self._lists[shown[1]]
        self._loaded = {tool.name for tool in tools}
        if shown == self._shown:
            return
        self._shown = shown
        before, found, rest = request.instructions.rpartition(_INDEX_START)
        index, _, after = rest.partition(_INDEX_END)
        rows = sorted(_ROW.finditer(index), key=lambda row: row[1]) if found else []
        self._deferred = {row[1]: self._known.get(row[1]) or _assumed(row[1], row[0]) for row in rows}
        system = before + after if rows else request.instructions
        loader = sum(tool.size for tool in tools if tool.name == LOAD_TOOL) if rows else 0
        core = [tool for tool in tools if not rows or (tool.name != LOAD_TOOL and tool.name not in self._deferred)]
        self._overhead_bytes = utf8_size(request.instructions) - utf8_size(system) + loader
        self.opening = Opening(system, (*core, *self._deferred.values()))

    def load(self, name: str) -> None:
        """Needed once requests are too long to be logged."""
        self._loaded.add(name)

    def forget_loads(self) -> None:
        self._loaded.clear()


def _assumed(name: str, row: str) -> Definition:
    return Definition(name, utf8_size(row) + ASSUMED_SCHEMA_BYTES, utf8_size(row), digest(row))
