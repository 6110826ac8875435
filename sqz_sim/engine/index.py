"""The one pass over all requests together: which copy of each is billed, and how each project has paused so far."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from sqz_sim.cache.habits import Habits, habits_before, pace
from sqz_sim.engine.job import Selection
from sqz_sim.trace import Action, Ints, Kind, Mask, Table, ThreadKind, Trace, digest
from sqz_sim.trace.packing import PackedArray


@dataclass
class Outline:
    """The little of a trace that the pass needs: about 20 bytes a request."""

    files: Table
    threads: Table
    lengths: Table
    keys: Table
    outputs: PackedArray
    paces: PackedArray
    branches: PackedArray
    delegations: Table
    """For each report from a subagent, its request and the subagent's id, or 0 if the log gives none."""
    models: set[tuple[str, str]]
    names: dict[int, str]


def outline(trace: Trace) -> Outline:
    requests, blocks, files = trace.requests, trace.blocks, trace.files
    reports = blocks.compress((blocks["action"] == Action.DELEGATE) & (blocks["kind"] == Kind.TOOL_RESULT))
    reports = reports[~reports["failed"] & ~reports["carried"]]
    delegations = np.stack([reports["first"].astype(np.uint64), reports["digest"]], axis=1)
    used = set(zip(requests["model"].tolist(), requests["variant"].tolist(), strict=True))
    models = {(trace.name(model), trace.name(variant)) for model, variant in used}
    labels = {*files["source"].tolist(), *files["path"].tolist(), *trace.threads["session"].tolist()}
    names = {label: trace.names[label] for label in labels & trace.names.keys()}
    return Outline(
        files,
        trace.threads,
        np.diff(trace.thread_starts),
        requests["key"].copy(),
        PackedArray(requests["output_tokens"]),
        PackedArray(pace(trace)),
        PackedArray(requests["branch"]),
        delegations,
        models,
        names,
    )


def _repeated(keys: Table) -> Table:
    in_order = np.sort(keys)
    return in_order[1:].compress(in_order[1:] == in_order[:-1])


class Index:
    def __init__(self, outlines: Sequence[Outline], selection: Selection) -> None:
        self.outlines = outlines
        self.request_starts = np.cumsum([0, *(len(part.keys) for part in outlines)])
        self.thread_starts = np.cumsum([0, *(len(part.threads) for part in outlines)])
        self._threads = np.concatenate([part.threads for part in outlines])
        self._lengths = np.concatenate([part.lengths for part in outlines])
        self._first = self._lengths.cumsum() - self._lengths
        time_ms = np.concatenate([part.paces.unpacked()["time_ms"].copy() for part in outlines])
        self._starts_ms = time_ms[self._first]
        self.original = self._originals(time_ms) & ~np.repeat(self._converted(), self._lengths)
        self.billed: Mask = self.original & self._selected(selection, time_ms)

    def _selected(self, selection: Selection, time_ms: Ints) -> Mask:
        selected = np.ones(len(time_ms), bool)
        if (session := selection.session) is not None:
            wanted = [label for part in self.outlines for label, name in part.names.items() if name.startswith(session)]
            selected &= np.repeat(np.isin(self._threads["session"], np.array(wanted, np.uint64)), self._lengths)
        if (branch := selection.branch) is not None:
            selected &= np.concatenate([part.branches.unpacked() == digest(branch) for part in self.outlines])
        if selection.since:
            selected &= time_ms >= selection.since.timestamp() * 1000
        if selection.until:
            selected &= (time_ms < selection.until.timestamp() * 1000) & (time_ms > 0)
        return selected

    def _originals(self, time_ms: Ints) -> Mask:
        """Of the copies of a request, the one with the whole output and a time; then that of the session which ended
        first, since a resume copies an earlier one; then that of the longest thread, since a snapshot is a prefix."""
        keys = np.concatenate([part.keys for part in self.outlines])
        original = np.ones(len(keys), bool)
        repeated = _repeated(keys)
        if not len(repeated):
            return original
        copies = np.flatnonzero(repeated.take(repeated.searchsorted(keys), mode="clip") == keys)
        sessions, session = np.unique(self._threads["session"], return_inverse=True)
        ended = np.zeros(len(sessions), np.int64)
        last = self._first + self._lengths - 1
        np.maximum.at(ended, session, time_ms[last])
        thread = self._first.searchsorted(copies, "right") - 1
        outputs = np.concatenate([part.outputs.unpacked() for part in self.outlines])[copies]
        untimed = time_ms[copies] == 0
        ranks = (keys[last][thread], -self._lengths[thread], ended[session[thread]], untimed, -outputs, keys[copies])
        ranked = copies[np.lexsort(ranks)]
        original[ranked[1:][keys[ranked][1:] == keys[ranked][:-1]]] = False
        return original

    def _converted(self) -> Mask:
        """The threads of ATIF trajectories whose session is also here in the agent's own log, which holds more."""
        threads = self._threads
        is_atif = threads["source"] == digest("atif")
        converted = np.zeros(len(threads), bool)
        for kind in ThreadKind if is_atif.any() else ():
            alike = (threads["kind"] == kind) & (threads["session"] != 0)
            converted |= alike & is_atif & np.isin(threads["session"], threads["session"][alike & ~is_atif])
        return converted

    def habits(self, windows: Collection[tuple[int, int]]) -> Habits:
        group = np.unique(self._threads["project"], return_inverse=True)[1] * len(ThreadKind) + self._threads["kind"]
        originals, groups = (
            np.split(self.original, self.request_starts[1:-1]),
            np.split(group, self.thread_starts[1:-1]),
        )
        parts = (
            (part.paces.unpacked().compress(original), np.repeat(of_threads, part.lengths)[original])
            for part, original, of_threads in zip(self.outlines, originals, groups, strict=True)
        )
        return habits_before(parts, group, self._starts_ms, windows)

    def skipped_lines(self) -> int:
        return sum(int(part.files["skipped_lines"].sum()) for part in self.outlines)

    def missing_subagents(self) -> int:
        reported = [
            agent
            for part, start in zip(self.outlines, self.request_starts.tolist(), strict=False)
            for request, agent in part.delegations.tolist()
            if self.billed[start + request]
        ]
        logged = self._threads["subagent"][self._threads["kind"] == ThreadKind.SUBAGENT].tolist()
        named = set(reported) - {0}
        unclaimed = logged.count(0) + len(set(logged) - named - {0})
        return len(named - set(logged)) + max(0, reported.count(0) - unclaimed)
