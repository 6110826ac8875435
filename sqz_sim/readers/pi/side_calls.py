"""Usage that pi logs outside its replies: a summary's, a tool's or an extension's."""

from msgspec.structs import replace

from sqz_sim.core.serving import variant_of
from sqz_sim.readers.pi.entries import Counts, Entry, Message
from sqz_sim.readers.source import epoch_ms
from sqz_sim.trace import ThreadKind
from sqz_sim.trace.builder.conversation import Origin, Step

UNNAMED_MODEL = "pi-unnamed-model"
_SAME_RATE = 0.01


def side_call(origin: Origin, entry: Entry, counts: Counts, latest_reply: Message | None) -> Step:
    model, provider = entry.model, entry.provider
    if not model and latest_reply and _may_share_a_model(counts, latest_reply.usage):
        model, provider = latest_reply.answering_model(), latest_reply.provider
    usage, call = counts.counts(), entry.message.tool_call_id if entry.message else ""
    return Step(
        origin=replace(origin, kind=ThreadKind.SIDE_CALL),
        parent=None,
        key=f"pi/{entry.timestamp}{call}/{usage}",
        model=model or UNNAMED_MODEL,
        variant=variant_of(provider),
        time_ms=epoch_ms(entry.timestamp),
        usage=usage,
        sent=[],
        reply=[],
    )


def _may_share_a_model(one: Counts, other: Counts | None) -> bool:
    """Such usage names no model, but pi's own cost for its output tells when it was not the session's."""
    rate, other_rate = one.output_rate(), other.output_rate() if other else None
    return rate is None or other_rate is None or abs(rate - other_rate) <= _SAME_RATE * other_rate
