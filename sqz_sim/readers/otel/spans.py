"""Spans in one shape, from the layouts of OTLP, Tempo and Jaeger."""

from collections.abc import Iterator
from typing import Any

from msgspec import Raw, Struct, field

from sqz_sim.readers.source import Source, epoch_ms

_STATUS_ERROR = (2, "2", "STATUS_CODE_ERROR", "ERROR")


class Span(Struct, eq=False):
    trace: str
    id: str
    parent: str
    name: str
    time_ms: int | None
    failed: bool
    attributes: dict[str, Any]
    """Those of its events too, which is where some libraries put the messages."""


class _Attribute(Struct, gc=False):
    key: str
    value: Any = None


class _Event(Struct, gc=False):
    attributes: list[_Attribute] | None = None
    fields: list[_Attribute] | None = None


class _Status(Struct, gc=False):
    code: Any = None


class _OtlpSpan(Struct, rename="camel"):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str = ""
    start_time_unix_nano: int = 0
    attributes: list[_Attribute] | None = None
    events: list[_Event] | None = None
    status: _Status | None = None

    def span(self) -> Span:
        listed = [each for event in self.events or () for each in event.attributes or ()] + (self.attributes or [])
        return Span(
            trace=self.trace_id, id=self.span_id, parent=self.parent_span_id or "", name=self.name,
            time_ms=epoch_ms(self.start_time_unix_nano // 10**6), attributes={a.key: _plain(a.value) for a in listed},
            failed=bool(self.status and self.status.code in _STATUS_ERROR),
        )  # fmt: skip


class _Reference(Struct, gc=False):
    span: str = field(name="spanID")


class _JaegerSpan(Struct, rename="camel"):
    trace: str = field(name="traceID")
    id: str = field(name="spanID")
    operation_name: str = ""
    references: list[_Reference] | None = None
    start_time: int = 0
    tags: list[_Attribute] | None = None
    logs: list[_Event] | None = None

    def span(self) -> Span:
        listed = [each for event in self.logs or () for each in event.fields or ()] + (self.tags or [])
        attributes = {each.key: each.value for each in listed}
        return Span(
            trace=self.trace, id=self.id, parent=self.references[0].span if self.references else "",
            name=self.operation_name, time_ms=epoch_ms(self.start_time // 1000), attributes=attributes,
            failed=attributes.get("error") is True or attributes.get("otel.status_code") in _STATUS_ERROR,
        )  # fmt: skip


class _Holder(Struct, rename="camel"):
    """Any of the levels above a span. Each exporter nests them under names of its own."""

    resource_spans: "list[_Holder] | None" = None
    batches: "list[_Holder] | None" = None
    scope_spans: "list[_Holder] | None" = None
    instrumentation_library_spans: "list[_Holder] | None" = None
    data: "list[_Holder] | None" = None
    trace: "_Holder | None" = None
    result: "_Holder | None" = None
    jaeger_trace: str | None = field(name="traceID", default=None)
    spans: list[Raw] | None = None


def spans_of(source: Source) -> Iterator[Span]:
    for record in source.records(_Holder):
        holders = [record]
        for holder in holders:
            if holder.jaeger_trace:
                yield from (each.span() for each in source.each(holder.spans or (), _JaegerSpan))
            elif holder.spans:
                yield from (each.span() for each in source.each(holder.spans, _OtlpSpan))
            lists = holder.resource_spans, holder.batches, holder.scope_spans, holder.instrumentation_library_spans
            holders += [inner for inners in (*lists, holder.data) for inner in inners or ()]
            holders += filter(None, (holder.trace, holder.result))


def _plain(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict) or len(value) != 1:
        return None
    ((kind, inner),) = value.items()
    if kind not in ("arrayValue", "kvlistValue"):
        return inner
    listed = inner.get("values") if isinstance(inner, dict) else None
    members = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    if kind == "arrayValue":
        return list(map(_plain, members))
    return {str(member.get("key")): _plain(member.get("value")) for member in members}
