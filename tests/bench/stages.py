"""Where a replay's CPU time goes, and how fast each reader is, on one core.

    python tests/bench/stages.py CLAUDE_CODE_LOGS [REAL...]

Each REAL has folders of logs that are named after their readers. A reader with none is timed on made-up sessions.
"""

import sys
import tempfile
import time
from collections import deque
from functools import partial
from itertools import pairwise
from pathlib import Path
from unittest import mock

import inputs
import msgspec
from timing import table

from sqz_sim import load, render, replay
from sqz_sim.core.collector import collector_paused
from sqz_sim.engine.config import as_settings
from sqz_sim.readers import claude_code
from sqz_sim.readers.claude_code.lines import Line
from sqz_sim.readers.source import Source

REPEATS = 3


def cpu_s(*works, repeats=REPEATS):
    """The least time of each. They take turns, so that a change in the machine's load falls on all alike."""
    times = [[] for _ in works]
    for _ in range(repeats):
        for work, taken in zip(works, times, strict=True):
            with collector_paused():
                started = time.process_time()
                work()
                taken.append(time.process_time() - started)
    return list(map(min, times))


def load_for(layers, logs):
    return load(logs, workers=1, only_for=[as_settings(layers=layers)])


class Nothing(msgspec.Struct):
    pass


def stages(logs):
    files, loaded = inputs.transcripts_in(logs), load_for("all", logs)
    result = replay(loaded, workers=1)

    def decode(shape):
        return lambda: [deque(Source(file).records(shape), 0) for file in files]

    def load_without_links():
        with mock.patch("sqz_sim.trace.builder.assemble.find_links", lambda *_, **__: b""):
            load_for("none", logs)

    # Each of these does the work of the one before, and then more.
    reading = {
        "Reading lines and passing over their JSON": decode(Nothing),
        "Decoding the fields that bear on the bill": decode(Line),
        "Rebuilding requests; measuring and hashing text": lambda: [len(claude_code.read(Source(f))) for f in files],
        "Sizing blocks and packing the tables": load_without_links,
        "Matching edits and diffing re-reads": partial(load_for, "none", logs),
        "Finding the needs in what the default layers can cut": partial(load_for, "all", logs),
        "Finding those in every other result, as `ingest` and `load()` do": lambda: load(logs, workers=1),
    }
    *so_far, replayed, written = cpu_s(*reading.values(), lambda: replay(loaded, workers=1), lambda: render(result))
    seconds = {stage: after - before for stage, (before, after) in zip(reading, pairwise([0, *so_far]), strict=True)}
    seconds |= {f"Replaying {len(result.scenarios)} scenarios and their ranges": replayed, "Writing the HTML": written}
    heading = (f"Stage, on {inputs.size_of(logs) / 1e6:,.0f} MB", "CPU")
    print(table(heading, *((stage, f"{taken:.2f} s") for stage, taken in seconds.items())))


def cost_of_needs(logs):
    """Finding and charging them. The difference is small, so it takes more runs."""

    def default_replay():
        render(replay(logs, workers=1))

    def without_needs():
        with mock.patch("sqz_sim.analyses.load.text_work.add_needs", lambda *_: None):
            default_replay()

    times = cpu_s(without_needs, default_replay, repeats=3 * REPEATS)
    names = ("Without needs", "With needs")
    rows = ((name, f"{taken:.2f} s", f"{taken / times[0]:.2f}x") for name, taken in zip(names, times, strict=True))
    print(table((f"The default replay of {inputs.size_of(logs) / 1e6:,.0f} MB", "CPU", "Against no needs"), *rows))


def readers(made_up, real):
    rows = []
    for own in sorted(made_up.iterdir()):
        logs = next((folder / own.name for folder in real if (folder / own.name).is_dir()), own)
        megabytes = inputs.size_of(logs) / 1e6
        speed = megabytes / cpu_s(partial(load_for, "all", logs))[0]
        rows.append((own.name, f"{megabytes:,.1f} MB, {'made up' if logs is own else 'real'}", f"{speed:.0f}"))
    print(table(("Reader", "Input", "MB/s"), *rows))


if __name__ == "__main__":
    logs, *real = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as work:
        inputs.sample(logs, Path(work, "sample"))
        stages(Path(work, "sample"))
        cost_of_needs(Path(work, "sample"))
        inputs.every_format(Path(work, "formats"))
        readers(Path(work, "formats"), real)
