"""OpenTelemetry's GenAI spans, as OTLP JSON or as Jaeger and Tempo export them."""

import re

from sqz_sim.core.serving import variant_of
from sqz_sim.readers.api_log.calls import CallLog
from sqz_sim.readers.api_log.content import MALFORMED
from sqz_sim.readers.bare_calls import steps_by_size
from sqz_sim.readers.models import answering_model
from sqz_sim.readers.otel.calls import SpanCall, SpanTree
from sqz_sim.readers.otel.messages import as_record
from sqz_sim.readers.registry import observers_reader
from sqz_sim.trace.builder.conversation import Origin, Step

_OTLP = re.compile(rb'"(?:resourceSpans|scopeSpans|instrumentationLibrarySpans)"\s*:\s*\[')
_JAEGER = re.compile(rb'"spanID"\s*:')


def recognises(head: bytes) -> bool:
    return _OTLP.search(head) is not None or (b'"operationName"' in head and _JAEGER.search(head) is not None)


class Traces(SpanTree):
    def steps(self) -> list[Step]:
        """A call whose messages were captured is read as an API log's is. The others are joined by their sizes."""
        log = CallLog()
        bare = [_bare_step(call) for call in self.calls() if not _added(call, log)]
        return log.steps() + steps_by_size(bare)


def _added(call: SpanCall, log: CallLog) -> bool:
    try:
        if record := as_record(call):
            log.add_record(record)
    except MALFORMED:
        return False
    return record is not None


def _bare_step(call: SpanCall) -> Step:
    return Step(
        origin=Origin("api", session=call.session), key=call.name, reply_id=call.reply_id,
        model=answering_model(*call.models) or "unknown", time_ms=call.span.time_ms,
        usage=call.usage.counts() if call.usage else None, variant=variant_of(call.host, call.tier),
    )  # fmt: skip


READER = observers_reader("otel", recognises, Traces)
