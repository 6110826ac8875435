"""The system text and tool definitions of a request, as far as they are in the cached prefix."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import Struct

from sqz_sim.readers.responses_items import with_server
from sqz_sim.trace.builder.conversation import Opening
from sqz_sim.trace.definitions import definition_of

# Claude Code's first system block holds a hash that differs between requests. The API does not cache on it.
_BILLING_LINE = "x-anthropic-billing-header:"
_AGENT_MARKS = (
    ("claude-code", ("You are Claude Code", "You are a Claude agent")),
    ("codex", ("You are Codex", "Codex CLI")),
    ("opencode", ("You are opencode", "You are OpenCode")),
)


class Front(Struct, frozen=True, eq=False, gc=False):
    opening: Opening
    defers_tools: bool
    agent: str


def front_of(systems: list[Any], tool_lists: list[Any]) -> Front:
    """Each system is a string or a list of text parts."""
    system = "\n".join(text for system in systems for text in _texts(system) if not text.startswith(_BILLING_LINE))
    definitions, defers = [], False
    for namespace, tool in (pair for tools in tool_lists for pair in _flat(tools)):
        found, deferred = definition_of(tool, partial(with_server, namespace)), bool(tool.get("defer_loading"))
        defers |= deferred or found.name.startswith(("tool_search", "ToolSearch"))
        if not deferred:
            definitions.append(found)
    agent = next((name for name, marks in _AGENT_MARKS if any(mark in system[:300] for mark in marks)), "api")
    return Front(Opening(system, tuple(definitions)), defers, agent)


def _texts(system: Any) -> list[str]:
    parts = system if isinstance(system, list) else [system] if system else []
    return [part if isinstance(part, str) else part.get("text") or "" for part in parts]


def _flat(tools: Any, namespace: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    for tool in tools or ():
        if tool.get("type") == "namespace":
            yield from _flat(tool.get("tools"), str(tool.get("name")))
        else:
            yield namespace, tool
