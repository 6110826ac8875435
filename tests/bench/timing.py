"""Times whole commands, interleaved, so that a change in the machine's load falls on all of them alike."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


@dataclass(eq=False)
class Case:
    name: str
    command: list
    """Empty for a peer that is not installed."""
    before: Callable[[], object] = lambda: None
    """Untimed work for each run."""
    once: bool = False
    runs: list[Run] = field(default_factory=list)
    failure: str = ""

    @property
    def problem(self):
        return self.failure or ("" if self.command else "missing")

    @property
    def seconds(self):
        return statistics.median(run.seconds for run in self.runs)

    @property
    def cpu_seconds(self):
        return statistics.median(run.cpu_seconds for run in self.runs)

    @property
    def megabytes(self):
        """The peak of the largest process in any run."""
        return max(run.peak_bytes for run in self.runs) / 1e6

    def run(self, folder, environment):
        self.before()
        with tempfile.TemporaryFile() as errors:
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": errors}
            started = time.perf_counter()
            process = subprocess.Popen(list(map(str, self.command)), cwd=folder, env=environment, **streams)
            # This usage covers the process and the children that it waited for.
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            self.runs.append(Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * _RSS_UNIT_BYTES))
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                self.failure = f"failed with exit code {process.returncode}"
                errors.seek(0)
                print(
                    f"\n{self.name} {self.failure}:\n{errors.read()[-2000:].decode(errors='replace')}", file=sys.stderr
                )


def measure(cases, repeats, folder, environment):
    for number in range(repeats):
        print(f"Round {number + 1} of {repeats}", file=sys.stderr)
        for case in cases:
            if not (case.problem or (case.once and case.runs)):
                case.run(folder, environment)


def table(*rows):
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:], ""])
