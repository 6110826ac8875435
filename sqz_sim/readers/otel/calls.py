"""Finds the calls to a model among spans. A framework and the client inside it often each make a span of one call."""

from collections import defaultdict
from typing import Any

import msgspec
from msgspec import Struct

from sqz_sim.readers.counts import counted
from sqz_sim.readers.models import first_known_host
from sqz_sim.readers.openai_usage import AnyUsage
from sqz_sim.readers.otel.spans import Span, spans_of
from sqz_sim.readers.source import Source
from sqz_sim.trace.builder.conversation import Usage
from sqz_sim.trace.ids import is_scrubbed, looks_random, unless_scrubbed

_INFERENCE = ("chat", "text_completion", "completion", "generate_content")
_NOT_CHAT = ("embeddings", "embedding", "rerank", "retrieval")
_AROUND_CALLS = ("invoke_agent", "invoke_workflow", "execute_tool")
# Each count under the names that it has had, the current one first.
_COUNTS = {
    "prompt_tokens": ("input_tokens", "prompt_tokens"),
    "completion_tokens": ("output_tokens", "completion_tokens"),
    "total_tokens": ("total_tokens",),
    "cache_read_input_tokens": (
        "cache_read.input_tokens", "cache_read_input_tokens", "cache_read_tokens", "cached_tokens",
        "input_tokens.cached", "details.cache_read_tokens", "details.cache_read_input_tokens",
    ),
    "cache_creation_input_tokens": (
        "cache_write.input_tokens", "cache_creation.input_tokens", "cache_creation_input_tokens", "cache_write_tokens",
        "input_tokens.cache_write", "details.cache_write_tokens", "details.cache_creation_input_tokens",
    ),
}  # fmt: skip

# OpenInference's spans travel in the same files, and must not be taken for spans with no usage.
_OPENINFERENCE = {
    "llm.token_count.prompt": "gen_ai.usage.input_tokens",
    "llm.token_count.completion": "gen_ai.usage.output_tokens",
    "llm.token_count.total": "gen_ai.usage.total_tokens",
    "llm.token_count.prompt_details.cache_read": "gen_ai.usage.cache_read.input_tokens",
    "llm.token_count.prompt_details.cache_write": "gen_ai.usage.cache_write.input_tokens",
    "llm.model_name": "gen_ai.request.model",
    "llm.provider": "gen_ai.provider.name",
}
_MAIN_COUNTS = {f"gen_ai.usage.{name}" for name in (*_COUNTS["prompt_tokens"], *_COUNTS["completion_tokens"])}

SpanKey = tuple[str, str]


class SpanCall(Struct, eq=False):
    span: Span
    usage: AnyUsage | None

    def text(self, *keys: str) -> str | None:
        return next((value for key in keys if isinstance(value := self.span.attributes.get(key), str) and value), None)

    @property
    def session(self) -> str:
        return self.text("gen_ai.conversation.id", "session.id") or self.span.trace

    @property
    def models(self) -> tuple[str | None, str | None]:
        """The one that was asked for, and the one that answered."""
        return self.text("gen_ai.request.model"), self.text("gen_ai.response.model")

    @property
    def tier(self) -> str | None:
        return self.text("openai.response.service_tier", "gen_ai.openai.response.service_tier")

    @property
    def host(self) -> str | None:
        """The address goes first, since a client names its own maker as the provider wherever it is pointed."""
        server = self.text("server.address")
        named = self.text("gen_ai.provider.name", "gen_ai.system") or ""
        hosts = self.text("gen_ai.openai.api_base"), server and f"https://{server}", named, named.rpartition(".")[2]
        return first_known_host(*hosts)

    @property
    def reply_id(self) -> str | None:
        return unless_scrubbed(self.text("gen_ai.response.id")) or None

    @property
    def name(self) -> str:
        return f"{self.span.trace}/{self.span.id}"


class SpanTree:
    """An exporter writes each span as it ends, so those of one trace may be in several files."""

    def __init__(self) -> None:
        self._parents: dict[SpanKey, SpanKey] = {}
        self._calls: dict[SpanKey, SpanCall] = {}
        self._fences: set[SpanKey] = set()

    def add(self, source: Source) -> None:
        for span in spans_of(source):
            if (given := span.attributes).get("openinference.span.kind") == "LLM":
                span.attributes = {ours: given[key] for key, ours in _OPENINFERENCE.items() if key in given} | given
            if is_scrubbed(span.id):
                _rename(span)
            self._parents[key := (span.trace, span.id)] = span.trace, span.parent
            if _operation(span) in _AROUND_CALLS:
                self._fences.add(key)
            try:
                if call := _call(span):
                    self._calls[key] = call
            except msgspec.ValidationError:
                source.skip()

    def calls(self) -> list[SpanCall]:
        """Two libraries may also make spans of one call side by side, with the same reply."""
        found: dict[object, SpanCall] = {}
        for call in _innermost(self._parents, self._calls, self._fences):
            counts = call.usage.counts() if call.usage else Usage()
            key = (call.reply_id, counts.prompt, counts.output) if looks_random(call.reply_id or "") else call.name
            found[key] = _merged(call, [found[key]])[0] if key in found else call
        return list(found.values())


def _rename(span: Span) -> None:
    """With no ids, a call is known by its counts and its second, and is taken to be inside the trace's agent."""
    counts = [value for key, value in sorted(span.attributes.items()) if key in _MAIN_COUNTS]
    is_agent = _operation(span) in _AROUND_CALLS
    span.id, span.parent = ("agent", "") if is_agent else (f"{(span.time_ms or 0) // 1000}/{counts}", "agent")


def _operation(span: Span) -> str:
    stated = span.attributes.get("gen_ai.operation.name") or span.attributes.get("llm.request.type")
    return stated if isinstance(stated, str) else span.name.partition(" ")[0]


def _call(span: Span) -> SpanCall | None:
    attributes, operation = span.attributes, _operation(span)
    if operation in _NOT_CHAT:
        return None
    stated: dict[str, Any] = {}
    if any(key.startswith("gen_ai.usage.") for key in attributes):
        for count, names in _COUNTS.items():
            stated[count] = next(filter(None, (attributes.get(f"gen_ai.usage.{name}") for name in names)), 0)
        stated["total_tokens"] = stated["total_tokens"] or attributes.get("llm.usage.total_tokens")
    usage = msgspec.convert(stated, AnyUsage, strict=False)
    if counted(usage.counts()):
        return SpanCall(span, usage)
    return SpanCall(span, None) if operation in _INFERENCE and not span.failed else None


def _innermost(parents: dict[SpanKey, SpanKey], calls: dict[SpanKey, SpanCall], fences: set[SpanKey]) -> list[SpanCall]:
    """A span that wraps calls repeats their usage or sums it. But a tool or an agent that runs inside a call's span,
    which is a fence, makes calls of its own."""
    children = defaultdict(list)
    for key, parent in parents.items():
        children[parent].append(key)
    # Each span is listed after its parent. Spans that name each other as parents come last, in any order.
    order = [key for key, parent in parents.items() if parent not in parents]
    for key in order:
        order += children.get(key, ())
    order = list(dict.fromkeys([*order, *parents]))
    found: list[SpanCall] = []
    inside: dict[SpanKey, list[SpanCall]] = defaultdict(list)
    """The calls that a span may repeat."""
    holds_usage: set[SpanKey] = set()
    for key in reversed(order):
        inner, call = inside.pop(key, []), calls.get(key)
        if call and not (key in fences and key in holds_usage):
            inner = _merged(call, inner)
        if key in holds_usage or (call and call.usage):
            holds_usage.add(parents[key])
        (found if key in fences else inside[parents[key]]).extend(inner)
    return sorted(found + [call for rest in inside.values() for call in rest], key=lambda call: call.span.time_ms or 0)


def _merged(outer: SpanCall, inner: list[SpanCall]) -> list[SpanCall]:
    """The inner span knows the call best, but the outer one may hold what it lacks, such as the messages."""
    if len(inner) != 1:
        return inner if inner and (not outer.usage or any(call.usage for call in inner)) else [outer]
    (call,) = inner
    call.span.attributes = outer.span.attributes | call.span.attributes
    if outer.usage and (call.usage is None or _cached(call.usage) < _cached(outer.usage)):
        call.usage = outer.usage
    return inner


def _cached(usage: AnyUsage) -> int:
    counts = usage.counts()
    return counts.prompt - counts.input
