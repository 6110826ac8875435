"""Usage that pi logs outside its replies: a summary's, a tool's or an extension's."""

from msgspec.structs import replace

from sqz_sim.core.serving import variant_of
from sqz_sim.readers.pi.entries import Counts, Entry, Message
from sqz_sim.readers.source import epoch_ms
from sqz_sim.trace import ThreadKind
from sqz_sim.trace.builder.conversation import Origin, Step, Total

UNNAMED_MODEL = "pi-unnamed-model"
_SAME_RATE = 0.01


def side_call(origin: Origin, entry: Entry, counts: Counts, latest_reply: Message | None) -> Step | Total:
    model, provider = entry.model, entry.provider
    if not model and latest_reply and _may_share_a_model(counts, latest_reply.usage):
        model, provider = latest_reply.answering_model(), latest_reply.provider
    model, variant = model or UNNAMED_MODEL, variant_of(provider)
    usage, time_ms = counts.counts(), epoch_ms(entry.timestamp)
    if entry.message:
        # A tool's usage may be the sum of many calls.
        run = f"pi/{entry.timestamp}/{entry.message.tool_call_id}/{usage}"
        return Total(origin=origin, counter="", run=run, model=model, variant=variant, time_ms=time_ms, usage=usage)
    return Step(
        origin=replace(origin, kind=ThreadKind.SIDE_CALL),
        key=f"pi/{entry.timestamp}/{usage}",
        model=model,
        variant=variant,
        time_ms=time_ms,
        usage=usage,
    )


def _may_share_a_model(one: Counts, other: Counts | None) -> bool:
    """Such usage names no model, but pi's own cost for its output tells when it was not the session's."""
    rate, other_rate = one.output_rate(), other.output_rate() if other else None
    return rate is None or other_rate is None or abs(rate - other_rate) <= _SAME_RATE * other_rate
