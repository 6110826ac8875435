"""Where a replay's CPU time goes, and how fast each reader is, on one core.

    python tests/bench/stages.py CORPUS

CORPUS has a folder of logs for each format. A format without one is timed on made-up sessions.
"""

import sys
import tempfile
import time
from collections import deque
from itertools import pairwise
from pathlib import Path
from unittest import mock

import inputs
import msgspec
from run import table

from sqz_sim import load, render, replay
from sqz_sim.core.collector import collector_paused
from sqz_sim.readers import claude_code
from sqz_sim.readers.claude_code.lines import Line
from sqz_sim.readers.source import Source
from sqz_sim.trace.builder.links import Linker

REPEATS = 5


def cpu_s(*works):
    """The least time of each. They take turns, so that a change in the machine's load falls on all alike."""
    times = [[] for _ in works]
    for _ in range(REPEATS):
        for work, taken in zip(works, times, strict=True):
            with collector_paused():
                started = time.process_time()
                work()
                taken.append(time.process_time() - started)
    return list(map(min, times))


class Nothing(msgspec.Struct):
    pass


def stages(logs):
    files, loaded = inputs.transcripts_in(logs), load(logs, workers=1)
    result = replay(loaded, workers=1)

    def decode(shape):
        return lambda: [deque(Source(file).records(shape), 0) for file in files]

    def load_without_links():
        with mock.patch.object(Linker, "add_result", lambda *_: None):
            load(logs, workers=1)

    # Each of these does the work of the one before, and then more.
    reading = {
        "Reading lines and passing over their JSON": decode(Nothing),
        "Decoding the fields that bear on the bill": decode(Line),
        "Rebuilding requests; measuring and hashing text": lambda: [len(claude_code.read(Source(f))) for f in files],
        "Sizing blocks and packing the tables": load_without_links,
        "Matching edits and diffing re-reads": lambda: load(logs, workers=1),
    }
    *so_far, replayed, written = cpu_s(*reading.values(), lambda: replay(loaded, workers=1), lambda: render(result))
    seconds = {stage: after - before for stage, (before, after) in zip(reading, pairwise([0, *so_far]), strict=True)}
    seconds |= {f"Replaying {len(result.scenarios)} scenarios": replayed, "Writing the HTML": written}
    heading = (f"Stage, on {inputs.size_of(logs) / 1e6:,.0f} MB", "CPU")
    print(table(heading, *((stage, f"{taken:.2f} s") for stage, taken in seconds.items())))


def readers(corpus):
    rows = []
    with tempfile.TemporaryDirectory() as made_up:
        for reader in sorted(inputs.every_format(Path(made_up))):
            real = (corpus / reader).is_dir()
            logs = corpus / reader if real else Path(made_up) / "many" / reader
            megabytes = inputs.size_of(logs) / 1e6
            speed = megabytes / cpu_s(lambda logs=logs: load(logs, workers=1))[0]
            rows.append((reader, f"{megabytes:,.1f} MB, {'real' if real else 'made up'}", f"{speed:.0f}"))
    print(table(("Reader", "Input", "MB/s"), *rows))


if __name__ == "__main__":
    stages(Path(sys.argv[1]) / "claude-code")
    readers(Path(sys.argv[1]))
