"""Joins calls that were logged without their messages into threads, by their sessions, sizes and cache reads."""

from collections import defaultdict, deque
from collections.abc import Iterable

from msgspec.structs import replace

from sqz_sim.trace import Shows
from sqz_sim.trace.builder.conversation import Step, Usage

_MOST_OPEN_THREADS = 32
# Any provider still holds a prompt this recent and this long, so its continuation reads most of it.
_SURELY_ALIVE_MS = 240_000
_SURELY_CACHED_TOKENS = 4096


def steps_by_size(steps: Iterable[Step]) -> list[Step]:
    """Sets each step's parent, and what its origin shows. A call with no session, or alone in one, is only a bill."""
    in_order = sorted(steps, key=lambda step: step.time_ms or 0)
    sessions: dict[str, list[Step]] = defaultdict(list)
    for step in in_order:
        step.origin = replace(step.origin, shows=Shows.BILL)
        if step.origin.session and step.usage:
            sessions[step.origin.session].append(step)
    for calls in sessions.values():
        if len(calls) > 1:
            _join(calls)
    return in_order


def _join(calls: list[Step]) -> None:
    ends: dict[str, deque[Step]] = defaultdict(lambda: deque(maxlen=_MOST_OPEN_THREADS))
    caching_models = {call.model for call in calls if _usage(call).read}
    for call in calls:
        call.origin.shows = Shows.SIZES
        candidates = [end for end in ends[call.model] if _may_extend(call, end, call.model in caching_models)]
        if candidates:
            usage = _usage(call)
            expected = usage.read if usage.read * 2 > usage.prompt else usage.prompt
            call.parent = min(reversed(candidates), key=lambda end: abs(_usage(end).prompt - expected))
            call.origin = call.parent.origin
            ends[call.model].remove(call.parent)
        ends[call.model].append(call)


def _may_extend(call: Step, end: Step, caches: bool) -> bool:
    usage, earlier = _usage(call), _usage(end).prompt
    is_recent = (call.time_ms or 0) - (end.time_ms or 0) < _SURELY_ALIVE_MS
    should_have_hit = caches and is_recent and earlier >= _SURELY_CACHED_TOKENS
    return earlier <= usage.prompt and not (should_have_hit and usage.read * 2 < earlier)


def _usage(step: Step) -> Usage:
    return step.usage or Usage()
