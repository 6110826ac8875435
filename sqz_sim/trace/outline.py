"""The little of each trace that the parent process needs in order to index them all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sqz_sim.trace.pauses import pauses
from sqz_sim.trace.schema import Action, Kind, Recorder
from sqz_sim.trace.stated import COUNT_COLUMNS
from sqz_sim.trace.table import Ints, Table
from sqz_sim.trace.trace import Trace


@dataclass
class Outline:
    files: Table
    threads: Table
    """With the `recorder` of each one's format."""
    lengths: Ints
    """The requests in each thread."""
    requests: Table
    """What tells copies apart, what a selection looks at, what totals are set against, openings and pauses."""
    totals: Table
    delegations: Table
    """For each report from a subagent, the request that it is `first` in and the `digest` of its id, or 0."""
    models: set[tuple[str, str]]
    names: dict[int, str]

    def records(self) -> Table:
        """The requests, each with its thread's number and columns."""
        thread = np.arange(len(self.threads)).repeat(self.lengths)
        return Table(thread=thread, **self.requests.columns, **self.threads[thread].columns)


def outline(trace: Trace, recorder_of: Callable[[str], Recorder] = lambda _: Recorder.AGENT) -> Outline:
    sources, of_threads = np.unique(trace.threads["source"], return_inverse=True)
    recorders = np.array([recorder_of(trace.name(source)) for source in sources], np.uint8)
    requests, blocks, files = trace.requests, trace.blocks, trace.files
    reports = (blocks["action"] == Action.DELEGATE) & (blocks["kind"] == Kind.TOOL_RESULT)
    used = {*requests.select("model", "variant").tolist(), *trace.totals.select("model", "variant").tolist()}
    labels = {*files["source"].tolist(), *files["path"].tolist(), *trace.threads["session"].tolist()}
    labels.update(*used, *trace.totals.select("session", "project").tolist())
    labels.update(*trace.threads.select("project", "version").tolist())
    kept = (
        "key",
        "reply",
        "branch",
        "model",
        "variant",
        "opening_tokens",
        "estimated",
        "output_is_floor",
        "reply_tokens",
        *COUNT_COLUMNS,
    )
    return Outline(
        files=files,
        threads=Table(**trace.threads.columns, recorder=recorders[of_threads]),
        lengths=np.diff(trace.thread_starts),
        requests=requests.select(*kept, **pauses(trace).columns),
        totals=trace.totals,
        delegations=blocks.select("first", "digest")[reports & ~blocks["failed"] & ~blocks["carried"]],
        models={(trace.name(model), trace.name(variant)) for model, variant in used},
        names={label: trace.names[label] for label in labels & trace.names.keys()},
    )
