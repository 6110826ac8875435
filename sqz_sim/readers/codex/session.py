"""What a rollout's first line says: whose thread it is, and its system text."""

import re
from typing import Any

import msgspec

from sqz_sim.readers.codex.lines import Payload
from sqz_sim.trace import ThreadKind
from sqz_sim.trace.builder.conversation import Opening, Origin

_DEFERRED = re.compile(rb'"defer_?[lL]oading":true')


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
