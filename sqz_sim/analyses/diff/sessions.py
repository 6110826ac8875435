"""The sessions that two results do not share, or share at another cost."""

from collections import defaultdict
from math import fsum

from sqz_sim.analyses.diff.saved import Saved, SavedThread
from sqz_sim.analyses.measures import SessionChange, change, largest_first


def changed_sessions(before: Saved, after: Saved, names: tuple[str, str]) -> list[SessionChange]:
    """None can be named unless both results list their threads."""
    if not (before.threads and after.threads):
        return []
    sessions: dict[str, tuple[list[SavedThread], list[SavedThread]]] = defaultdict(lambda: ([], []))
    for place, side in enumerate((before, after)):
        for thread in side.threads:
            sessions[thread.session][place].append(thread)
    found = []
    for session, (base, head) in sessions.items():
        moved = change(_usd(base), _usd(head))
        if moved.usd:
            start = min((thread.start for thread in base + head if thread.start), default=None)
            found.append(SessionChange(session=session, start=start, change=moved, cause=_cause(base, head, names)))
    return largest_first(found)


def _usd(threads: list[SavedThread]) -> float:
    return fsum(thread.recorded_usd or 0 for thread in threads)


def _cause(base: list[SavedThread], head: list[SavedThread], names: tuple[str, str]) -> str:
    if not (base and head):
        return f"only in `{names[bool(head)]}`"
    before, after = (sum(thread.requests for thread in side) for side in (base, head))
    moved = _usd(head) - _usd(base)
    if before and _usd(base) * (after / before - 1) / moved >= 0.5:
        return f"{'more' if after > before else 'fewer'} requests"
    return f"{'dearer' if moved > 0 else 'cheaper'} requests"
