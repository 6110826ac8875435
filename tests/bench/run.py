"""Times squeezy-sim beside its peers, and prints the tables of docs/performance.md.

Peers are found on PATH, or through the variables CCUSAGE and KVLEAK.
"""

import argparse
import compileall
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import inputs
from timing import Case, measure, table

SIM = [sys.executable, "-m", "sqz_sim"]
LIBRARIES = "import polars, typer, jinja2, genai_prices"
SWEEP = (
    "--set",
    "layers.step-cap.cap_bytes=10000,25000,50000,100000",
    "--set",
    "cache.keep_alive_minutes=0,15,30,60,120",
)


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Claude Code logs, about 1 GB. They are copied, and never changed")
    parser.add_argument(
        "--real", type=Path, action="append", default=[], help="a folder of logs for each reader's name"
    )
    parser.add_argument("--repeats", type=int, default=3, help="runs of the commands that are compared (default 3)")
    parser.add_argument("--tenfold", action="store_true", help="add ten times the logs")
    asked = parser.parse_args()
    if asked.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not inputs.transcripts_in(asked.folder):
        parser.error(f"{asked.folder} holds no .jsonl logs")
    return asked


def made(function, *values):
    """In another process, because a command's peak memory is never measured as less than this one's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *values).result()


def peer(name, *options, once=False):
    program = shutil.which(os.environ.get(name.upper()) or name)
    return Case(f"`{name} {' '.join(options)}`", [Path(program).absolute(), *options] if program else [], once=once)


def sim(name, *options, **how):
    return Case(name, [*SIM, *options], **how)


def sized(what, path):
    return f"{what} ({inputs.size_of(path) / 1e6:,.1f} MB)"


class Bench:
    """Each section is a heading, its cases, and the case that they are compared with."""

    def __init__(self, given, work):
        self.work, self.logs = work, work / "config" / "projects"
        self.small, self.store = work / "small.jsonl", work / "store"
        shutil.copytree(given / "projects" if (given / "projects").is_dir() else given, self.logs)
        (work / "home").mkdir()
        (work / "filters.py").write_text(inputs.TRANSFORM)
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")} | {
            "HOME": str(work / "home"),
            "XDG_CACHE_HOME": str(work / "home" / ".cache"),
            "CLAUDE_CONFIG_DIR": str(work / "config"),
        }
        made(inputs.small_transcript, self.logs, self.small)
        self.prepare("ingest", self.logs, "--store", self.store)
        self.prepare("replay", self.store, "--no-html", "--json", "result.json")
        self.reread = sim("`replay --reread`", "replay", self.logs, "--reread")

    def prepare(self, *options):
        subprocess.run([*SIM, *options], cwd=self.work, env=self.environment, stdout=subprocess.DEVNULL, check=True)

    def forget(self):
        for path in (self.work / "home").iterdir():
            shutil.rmtree(path)

    def beside_peers(self):
        ccusage, replay = peer("ccusage", "claude", "daily", "--offline", "--json"), ("replay", self.logs)
        grow = partial(inputs.grow, self.logs)
        cases = [
            ccusage,
            self.reread,
            sim("`replay`, first run", *replay, before=self.forget),
            sim("`replay`, second run", *replay),
            sim("`replay`, after the newest 1% of the files grew", *replay, before=partial(grow, newest=True)),
            sim("`replay`, after a random 1% grew", *replay, before=partial(grow, newest=False)),
            sim(sized("`replay` of their store", self.store), "replay", self.store, "--reread"),
            peer("kvleak", "whatif", "--since", "2000d", once=True),
        ]
        return sized("The logs", self.logs), cases, ccusage

    def one_transcript(self):
        imports = Case(f"`{LIBRARIES}`", [sys.executable, "-c", LIBRARIES])
        cases = [sim(f"`{name}`", name, self.small) for name in ("replay", "compare", "advise")]
        return sized("One transcript", self.small), [imports, *cases], imports

    def other_commands(self):
        def reading(name, command, *options):
            return sim(name, command, self.logs, "--reread", *options, once=True)

        def python(name):
            code = f"import sys, sqz_sim; sqz_sim.{name}(sys.argv[1])"
            return Case(f"Python `{name}()`", [sys.executable, "-c", code, self.logs], once=True)

        ingest = ("ingest", self.logs, "--store", "new-store")
        cases = [
            reading("`replay` with a trivial text transform", "replay", "--layers", "all,filters.py:tidy"),
            reading("`compare`", "compare"),
            reading("`sweep` of twenty points", "sweep", *SWEEP),
            reading("`advise`", "advise"),
            sim("`ingest`", *ingest, once=True),
            sim("`ingest` again, with nothing new", *ingest, once=True),
            sim("`diff` of two results", "diff", "result.json", "result.json", once=True),
            python("load"),
            python("replay"),
        ]
        return "Other commands, on the logs", cases, self.reread

    def layers(self):
        options = ("replay", self.store, "--reread", "--no-html", "--layers")
        cases = [sim(f"`{name}`", *options, name, once=True) for name in ("none", *made(inputs.layer_names))]
        return "Each layer, on the store", cases, cases[0]

    def shapes(self, tenfold):
        made(inputs.one_file, self.logs, file := self.work / "file.jsonl")
        made(inputs.one_thread, thread := self.work / "thread.jsonl")
        paths = {"The logs as one file": file, f"One thread of {inputs.THREAD_REQUESTS:,} requests": thread}
        if tenfold:
            made(inputs.tenfold, self.logs, self.work / "tenfold")
            paths["Ten times the logs"] = self.work / "tenfold"
        cases = [sim(sized(what, path), "replay", path, "--reread", once=True) for what, path in paths.items()]
        return "Other shapes of input", cases, self.reread


def row(case, yardstick):
    if case.problem:
        return case.name, case.problem, "", "", ""
    times = [run.seconds for run in case.runs]
    spread = f" ({min(times):.2f}-{max(times):.2f})" * (len(times) > 1)
    ratio = "" if yardstick.problem else f"{case.seconds / yardstick.seconds:.2f}x"
    return case.name, f"{case.seconds:.2f} s{spread}", ratio, f"{case.cpu_seconds:.2f} s", f"{case.megabytes:,.0f} MB"


def main():
    asked = arguments()
    # As installing it does.
    compileall.compile_dir(Path(find_spec("sqz_sim").origin).parent, quiet=1)
    with tempfile.TemporaryDirectory(prefix="squeezy-bench-") as folder:
        print("Making the inputs", file=sys.stderr)
        bench = Bench(asked.folder, Path(folder))
        sections = [bench.beside_peers(), bench.one_transcript(), bench.other_commands(), bench.layers()]
        sections.append(bench.shapes(asked.tenfold))
        every_case = [case for _, cases, _ in sections for case in cases]
        if hasattr(os, "sync"):
            os.sync()
        measure(every_case, asked.repeats, folder, bench.environment)
        print(
            f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}.\n"
        )
        for heading, cases, yardstick in sections:
            columns = (heading, "Time", f"Against {yardstick.name.partition(' claude')[0].strip('`')}", "CPU", "Memory")
            print(table(columns, *(row(case, yardstick) for case in cases)), flush=True)
        stages = [sys.executable, Path(__file__).with_name("stages.py"), bench.logs, *asked.real]
        subprocess.run(stages, env=bench.environment, check=True)
    return any(case.failure for case in every_case)


if __name__ == "__main__":
    sys.exit(main())
