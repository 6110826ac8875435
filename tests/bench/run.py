"""Times squeezy-sim beside its peers, and prints Markdown tables.

Peers are found on PATH, or through the variables CCUSAGE and KVLEAK.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import inputs
from timing import Case, measure

UNPACK = Path(__file__).resolve().parents[3] / "shared" / "tools" / "unpack_corpus.py"
SIM = [sys.executable, "-m", "sqz_sim"]
API = {
    "load": "from sqz_sim.analyses.load.transcripts import load; load(sys.argv[1])",
    "replay": "from sqz_sim.analyses.replay import replay; replay(sys.argv[1])",
}


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="Claude Code logs; by default, 1 GB made from the corpus")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs of each command (default 5)")
    parser.add_argument(
        "--scale", action="store_true", help="add ten times the logs, one huge file and one long thread"
    )
    parser.add_argument("--goals-only", action="store_true", help="leave out the other commands, readers and layers")
    asked = parser.parse_args()
    if asked.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not asked.folder and not UNPACK.exists():
        parser.error("the corpus is not beside this checkout. Give a folder of Claude Code logs")
    if asked.folder and not inputs.transcripts_in(asked.folder):
        parser.error(f"{asked.folder} holds no .jsonl logs")
    return asked


def logs_folder(given, work):
    if not given:
        subprocess.run([sys.executable, UNPACK, given := work / "corpus", "--copies", "8"], check=True)
    return next(path for path in (given / "claude-code/projects", given / "projects", given) if path.is_dir()).resolve()


def peer(name, *options):
    program = shutil.which(os.environ.get(name.upper()) or name)
    return Case(f"`{name} {' '.join(options)}`", [Path(program).absolute(), *options] if program else [])


def made(function, *values):
    """In another process, because a command's peak memory is never measured as less than this one's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *values).result()


def ratio(ours, other, of="seconds"):
    return ours.problem or other.problem or f"{getattr(ours, of) / getattr(other, of):.2f}x"


def memory(case):
    return case.problem or f"{case.megabytes:,.0f} MB"


def table(*rows):
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:], ""])


class Bench:
    def __init__(self, logs, work):
        self.logs, self.work, self.cases, self.goals = logs, work, [], []
        self.small, self.store = work / "small.jsonl", work / "store"
        for name in ("home", "config"):
            (work / name).mkdir()
        (work / "config" / "projects").symlink_to(logs)
        passed_on = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
        self.environment = passed_on | {"HOME": str(work / "home"), "CLAUDE_CONFIG_DIR": str(work / "config")}
        made(inputs.small_transcript, logs, self.small)
        self.prepare("ingest", logs, "--store", self.store)
        self.whole = self.replay("logs", logs)

    def prepare(self, *options):
        subprocess.run([*SIM, *options], cwd=self.work, env=self.environment, stdout=subprocess.DEVNULL, check=True)

    def add(self, case):
        self.cases.append(case)
        return case

    def command(self, name, what, path, *options, clears=None):
        size = inputs.size_of(path) / 1e6
        return self.add(Case(f"`{name}`, {what} ({size:,.1f} MB)", [*SIM, *name.split(), path, *options], clears))

    def replay(self, what, path):
        return self.command("replay", what, path)

    def add_goals(self):
        whole = self.whole
        ccusage = self.add(peer("ccusage", "claude", "daily", "--offline", "--json"))
        kvleak = self.add(peer("kvleak", "whatif", "--since", "2000d"))
        stored, small = self.replay("their store", self.store), self.replay("one transcript", self.small)
        libraries = "import polars, typer, jinja2, genai_prices"
        imports = self.add(Case(f"`{libraries}`", [sys.executable, "-c", libraries]))
        share = inputs.size_of(self.store) / inputs.size_of(self.logs)
        self.goals += [
            ("Logs, against ccusage's time", "1.5x", "1x", lambda: ratio(whole, ccusage)),
            ("Logs, times as fast as kvleak whatif", "10x", "20x", lambda: ratio(kvleak, whole)),
            ("Their store, against ccusage's time", "1x", "0.5x", lambda: ratio(stored, ccusage)),
            ("Store size, against the logs", "2%", "1%", lambda: f"{share:.2%}"),
            ("Largest process", "500 MB", "300 MB", lambda: memory(whole)),
            ("One transcript, against importing its libraries", "2x", "1.5x", lambda: ratio(small, imports)),
        ]

    def add_scale(self):
        made(inputs.tenfold, self.logs, self.work / "tenfold")
        tenfold = self.replay("ten times the logs", self.work / "tenfold")
        self.goals += [
            ("Ten times the logs: time", "11x", "", lambda: ratio(tenfold, self.whole)),
            ("Ten times the logs: largest process", "2x", "", lambda: ratio(tenfold, self.whole, "megabytes")),
        ]
        for name, share in (("quarter", 0.25), ("whole", 1)):
            made(inputs.one_file, self.logs, self.work / f"file-{name}.jsonl", share)
            made(inputs.one_thread, self.work / f"thread-{name}.jsonl", int(inputs.THREAD_REQUESTS * share))
        self._add_growth("file", "the logs as one file")
        self._add_growth("thread", f"one thread of {inputs.THREAD_REQUESTS:,} requests")

    def _add_growth(self, stem, what):
        quarter = self.replay(f"a quarter of {what}", self.work / f"{stem}-quarter.jsonl")
        whole = self.replay(what, self.work / f"{stem}-whole.jsonl")
        self.goals += [
            (f"{what.capitalize()}: time, against a quarter of it", "4x", "", lambda: ratio(whole, quarter)),
            (f"{what.capitalize()}: largest process", "1,000 MB", "", lambda: memory(whole)),
        ]

    def add_the_rest(self):
        for name in ("--help", "prices"):
            self.add(Case(f"`{name}`", [*SIM, name]))
        for number, (what, path) in enumerate((("one transcript", self.small), ("logs", self.logs))):
            result, store = self.work / f"result-{number}.json", self.work / f"store-{number}"
            self.prepare("replay", path, "--no-html", "--json", result)
            self.command("compare", what, path)
            self.command("advise", what, path)
            self.command("diff", f"the result of {what}", result, result)
            self.command("ingest", what, path, "--store", store, clears=store)
            self.command("ingest", f"{what} again", path, "--store", store)
            for name, code in API.items():
                self.add(Case(f"Python `{name}()`, {what}", [sys.executable, "-c", f"import sys; {code}", path]))
        for layer in ("none", *made(inputs.layer_names)):
            for what, path in (("one transcript", self.small), ("the store", self.store)):
                self.command(f"replay --no-html --layers {layer}", what, path)
        formats = self.work / "formats"
        for reader in made(inputs.every_format, formats):
            self.replay(f"one made-up {reader} session", formats / reader)
            self.replay(f"many made-up {reader} sessions", formats / "many" / reader)

    def report(self, repeats):
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        machine = f"{platform.system()} {platform.machine()}, {cores} cores, Python {platform.python_version()}"
        goals = [(name, measured(), required, goal) for name, required, goal, measured in self.goals]
        times = [
            (case.name, case.problem, "", "")
            if case.problem
            else (case.name, f"{case.seconds:.2f} s", f"{min(case.runs)[0]:.2f}-{max(case.runs)[0]:.2f}", memory(case))
            for case in self.cases
        ]
        print(f"Medians of {repeats} interleaved runs with a warm file cache. {machine}.\n")
        print(table(("Work", "Measured", "Required", "Goal"), *goals))
        print(table(("Command", "Median", "Range", "Largest process"), *times))


def main():
    asked = arguments()
    with tempfile.TemporaryDirectory(prefix="squeezy-bench-") as folder:
        print("Making the inputs", file=sys.stderr)
        bench = Bench(logs_folder(asked.folder, Path(folder)), Path(folder))
        bench.add_goals()
        if asked.scale:
            bench.add_scale()
        if not asked.goals_only:
            bench.add_the_rest()
        measure(bench.cases, asked.repeats, folder, bench.environment)
        bench.report(asked.repeats)
    return any(case.failure for case in bench.cases)


if __name__ == "__main__":
    sys.exit(main())
