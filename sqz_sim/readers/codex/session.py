"""What a rollout's first line says: whose thread it is, and where a fork's copy of its parent ends."""

import re
from typing import Any

import msgspec

from sqz_sim.readers.codex.lines import Line, Payload
from sqz_sim.readers.source import epoch_ms
from sqz_sim.trace import ThreadKind
from sqz_sim.trace.builder.conversation import Opening, Origin

_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
_DEFERRED = re.compile(rb'"defer_?[lL]oading":true')
# A fork stamps every copied line as it writes it, which takes milliseconds. A real reply takes longer.
_COPYING_MS = 1000


def origin_of(meta: Payload) -> Origin:
    own = str(meta.id or "")
    origin = Origin("codex", meta.cli_version or "", own, meta.cwd or "")
    origin.defers_tools = _DEFERRED.search(msgspec.json.encode(meta.dynamic_tools)) is not None
    if _inside(meta.source, "subagent"):
        spawner = _inside(meta.source, "subagent", "thread_spawn", "parent_thread_id")
        root = meta.session_id if meta.session_id != own else None
        origin.kind, origin.subagent = ThreadKind.SUBAGENT, own
        origin.session = str(root or meta.parent_thread_id or spawner or own)
    return origin


def opening_of(meta: Payload) -> Opening | None:
    text = _inside(meta.base_instructions, "text") or meta.base_instructions
    return Opening(text) if isinstance(text, str) else None


def _inside(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


class CopiedHistory:
    """The lines at the start of a fork that repeat its parent's, usage included."""

    def __init__(self, line: Line, meta: Payload) -> None:
        self._own_id = str(meta.id)
        self._first_own_ordinal = meta.subagent_history_start_ordinal
        self._forked_ms = epoch_ms(line.timestamp)

    def ends_at(self, line: Line, payload: Payload) -> bool:
        if self._first_own_ordinal is not None and line.ordinal is not None:
            return line.ordinal >= self._first_own_ordinal
        turn = payload.turn_id
        if turn and _TIME_ORDERED_ID.match(turn) and _TIME_ORDERED_ID.match(self._own_id):
            self._forked_ms = None
            return turn > self._own_id
        return self._forked_ms is not None and (epoch_ms(line.timestamp) or 0) > self._forked_ms + _COPYING_MS
