"""Each session's change from one side to the other, and its main cause."""

from collections import defaultdict

from msgspec import Struct

from sqz_sim.analyses.measures import Change, SessionChange, change, largest_first
from sqz_sim.engine.result import Result


class ThreadChange(Struct, kw_only=True):
    id: str
    session: str
    kind: str
    start: str | None
    requests: int
    change: Change


def paired_threads(before: Result, after: Result, prices: str) -> list[ThreadChange]:
    """The priced ones. Both results hold the same threads in the same order, which comes from the recorded bill."""
    bills = (_usd(side, side.layers, prices) for side in (before, after))
    return [
        ThreadChange(
            id=thread.id,
            session=thread.session,
            kind=thread.kind,
            start=thread.start,
            requests=thread.requests,
            change=change(base, head),
        )
        for thread, base, head in zip(before.threads, *bills, strict=True)
        if base is not None
    ]


def changed_sessions(before: Result, after: Result, on_base_models: Result, prices: str) -> list[SessionChange]:
    starts: dict[str, str] = {}
    for thread in sorted((each for each in before.threads if each.start), key=lambda each: each.start or ""):
        starts.setdefault(thread.session, thread.start or "")
    base, head = _parts(before, prices), _parts(after, prices)
    between = head if on_base_models is after else _parts(on_base_models, prices)
    found = []
    for session, was in base.items():
        moved = change(was["bill", ""], head[session]["bill", ""])
        if moved.usd:
            cause, rest = "the change of model", between[session]["bill", ""] - was["bill", ""]
            if rest / moved.usd > 0.5:
                # Signed so that what moves the way that the bill does is positive.
                parts = {key: (between[session][key] - was[key]) / rest for key in was | between[session]}
                cause = _cause(parts, rest < 0, before.mode, after.mode)
            found.append(SessionChange(session=session, start=starts.get(session), change=moved, cause=cause))
    return largest_first(found)


def _usd(side: Result, layers: list[str], prices: str) -> list[float | None]:
    assert side.detail
    return side.detail.usd(side.mode, layers, prices)


def _parts(side: Result, prices: str) -> dict[str, dict[tuple[str, str], float]]:
    """By session: its bill with layers and without, each layer's effect alone, and what each cause of misses cost."""
    assert side.detail
    sessions = [thread.session for thread in side.threads]
    parts: dict[str, dict[tuple[str, str], float]] = defaultdict(lambda: defaultdict(float))
    bare = _usd(side, [], prices)
    for session, without, bill in zip(sessions, bare, _usd(side, side.layers, prices), strict=True):
        parts[session]["bare", ""] += without or 0
        parts[session]["bill", ""] += bill or 0
    for layer in side.layers:
        for session, without, alone in zip(sessions, bare, _usd(side, [layer], prices), strict=True):
            parts[session]["layer", layer] += (alone or 0) - (without or 0)
    for misses in side.detail.misses:
        if (misses.cache, misses.prices) == (side.mode, prices):
            for thread, cause, usd in zip(misses.thread, misses.cause, misses.usd, strict=True):
                parts[sessions[thread]]["miss", cause] += usd or 0
    return parts


def _cause(parts: dict[tuple[str, str], float], is_cheaper: bool, base_mode: str, head_mode: str) -> str:
    """Each part is a share of the change."""
    if parts["bare", ""] < 0.5:
        part, layer = max((part, name) for (kind, name), part in parts.items() if kind == "layer")
        return f"the layer `{layer}`" if part >= 0.25 else "the layers together"
    if "off" in (base_mode, head_mode):
        return "the discount on cache reads" if is_cheaper == (base_mode == "off") else "the premium on cache writes"
    if parts.get(("miss", "expiry"), 0) >= 0.5:
        return f"{'less' if is_cheaper else 'more'} paid after pauses outlast the cache"
    return f"{'less' if is_cheaper else 'more'} paid to keep text in the cache"
