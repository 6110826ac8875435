"""The events of `codex exec --json`. They name no model and no request; each turn ends with the thread's total."""

import re
from collections.abc import Iterator

from msgspec import Struct

from sqz_sim.readers.counts import has_search_fee, usage_within
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import Source, TokenSum
from sqz_sim.trace.builder.conversation import Origin, Total, Usage
from sqz_sim.trace.ids import unless_scrubbed

_MARK = re.compile(rb'"type"\s*:\s*"(?:thread\.started|turn\.(?:started|completed|failed))"')
_HINT = "For a replay of a `codex exec` run, give its rollout under ~/.codex/sessions, which is named after its thread."


class _Usage(Struct, gc=False):
    input_tokens: TokenSum = 0
    cached_input_tokens: TokenSum | None = 0
    cache_write_input_tokens: TokenSum | None = 0
    output_tokens: TokenSum = 0


class _Item(Struct, gc=False):
    type: str = ""
    action: object = None


class _Event(Struct, gc=False):
    type: str = ""
    thread_id: str = ""
    usage: _Usage | None = None
    item: _Item | None = None


def read(source: Source) -> Iterator[Total]:
    origin, is_counted, searches = Origin("codex"), True, 0
    run, so_far = "", Usage()
    for event in source.records(_Event, lambda event: event.get("type") in ("thread.started", "turn.completed")):
        if event.type == "thread.started" and unless_scrubbed(event.thread_id) != (origin.session or None):
            source.unlogged_calls += not is_counted
            origin, is_counted, searches = Origin("codex", session=unless_scrubbed(event.thread_id)), True, 0
            run, so_far = "", Usage()
        elif event.type == "turn.started":
            is_counted = False
        elif event.type == "item.completed" and event.item and event.item.type == "web_search":
            searches += has_search_fee(event.item.action)
        elif event.type == "turn.completed" and (used := event.usage):
            read, written = used.cached_input_tokens, used.cache_write_input_tokens
            usage = usage_within(used.input_tokens, read, used.output_tokens, written)
            is_counted = usage.prompt > 0
            if is_counted and (usage.prompt < so_far.prompt or not (origin.session or run)):
                # A total that falls has started afresh. One with no thread is known by its first counts alone.
                run = f"{origin.session}/{usage}"
            so_far = usage if is_counted else so_far
            yield Total(origin=origin, counter="exec", run=run, model="unknown", usage=usage, searches=searches)
    source.unlogged_calls += not is_counted


READER = Reader(name="codex-exec", hint=_HINT, recognises=lambda head: _MARK.search(head) is not None, read=read)
