"""Each session's change from one side to the other, and its main cause."""

from collections import defaultdict
from math import fsum

from msgspec import Struct

from sqz_sim.analyses.measures import Change, change, without_noise
from sqz_sim.engine.result import Result


class ThreadChange(Struct, kw_only=True):
    id: str
    session: str
    kind: str
    start: str | None
    requests: int
    change: Change


class SessionChange(Struct, kw_only=True):
    session: str
    start: str | None
    change: Change
    layers_usd: float
    """The part of the change that is a change in the layers' effect. The rest is in the bill without layers."""
    cause: str


def paired_threads(before: Result, after: Result) -> list[ThreadChange]:
    """Both results hold the same threads in the same order, which comes from the recorded bill."""
    return [
        ThreadChange(
            id=thread.id,
            session=thread.session,
            kind=thread.kind,
            start=thread.start,
            requests=thread.requests,
            change=change(thread.usd[before.mode][1], twin.usd[after.mode][1]),
        )
        for thread, twin in zip(before.threads, after.threads, strict=True)
        if thread.usd
    ]


def changed_sessions(before: Result, after: Result) -> list[SessionChange]:
    """Largest change first."""
    threads = defaultdict(list)
    for thread, twin in zip(before.threads, after.threads, strict=True):
        if thread.usd:
            threads[thread.session].append((thread.start, (*thread.usd[before.mode], *twin.usd[after.mode])))
    found = []
    for session, rows in threads.items():
        base_bare, base, head_bare, head = map(fsum, zip(*(usd for _, usd in rows), strict=True))
        moved, layers = change(base, head), without_noise(head - head_bare - (base - base_bare))
        if moved.usd:
            start = min(filter(None, (start for start, _ in rows)), default=None)
            cause = "layers" if layers / moved.usd > 0.5 else "cache"
            found.append(SessionChange(session=session, start=start, change=moved, layers_usd=layers, cause=cause))
    return sorted(found, key=lambda each: (-abs(each.change.usd or 0), each.session))
