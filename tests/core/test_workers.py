"""Local worker processes: the same results from any number, and a clean end however the run ends."""

import os
import select
import signal
import subprocess
import sys

import pytest
from storing import REQUESTS, contents, figures, write_sessions

from sqz_sim.analyses.ingest import ingest
from sqz_sim.core.errors import InputError
from sqz_sim.core.workers import Workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and signals")

# Each worker names itself and then stalls. They all share the script's output, which closes when the last has ended.
STALLED = """
import sys
from sqz_sim.core.workers import Workers

try:
    with Workers(2) as workers:
        list(workers.map("Stalling", exec, [(sys.argv[1], {})] * 6))
except BaseException as error:
    sys.exit(f"{type(error).__name__}: {error}")
"""
STALL = "import os, time; os.write(1, b'%d\\n' % os.getpid()); time.sleep(600)"
DIE_WHILE_SENDING = """
import os
from multiprocessing.connection import Connection
Connection._send_bytes = lambda pipe, data: (pipe._send(b"\\0\\1\\0\\0 half"), os.kill(os.getpid(), 9))
"""

# As users write them: polars has run, and there is no `__main__` guard.
SCRIPT = """
import sys
import polars as pl
import sqz_sim as sqz
import sqz_sim.analyses.load.files as files
from sqz_sim.core.workers import Workers

print(pl.DataFrame({"n": range(100_000)}).group_by(pl.col("n") % 7).len().height)
files.BATCH_BYTES = 1
print(sqz.replay(sys.argv[1], layers="none", workers=2).recorded.requests)
with Workers(2) as workers:
    print(*workers.map("Looking", eval, [("'polars' in __import__('sys').modules", {})] * 2))
"""


@pytest.fixture(params=["fork", "spawn"])
def start_method(request, monkeypatch):
    monkeypatch.setenv("SQUEEZY_SIM_START_METHOD", request.param)


@pytest.fixture
def stalled(tmp_path, start_method):
    (tmp_path / "stalled.py").write_text(STALLED)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, tmp_path / "stalled.py", STALL], start_new_session=True, **pipes) as parent:
        try:
            assert select.select([parent.stdout], [], [], 120)[0]
            yield parent, [int(parent.stdout.readline()) for _ in range(2)]
        finally:
            parent.kill()


def last_words(parent):
    return parent.communicate(timeout=60)[1].decode()


def test_any_number_of_workers_gives_the_same_result_and_store(tmp_path, start_method, monkeypatch):
    logs = write_sessions(tmp_path / "logs", range(7), scale=1)
    whole = figures(logs, cache=None, by="session")
    monkeypatch.setattr("sqz_sim.analyses.load.files.BATCH_BYTES", 1)
    monkeypatch.setattr("sqz_sim.engine.driver.PARTITION_REQUESTS", 30)
    monkeypatch.setattr("sqz_sim.analyses.ingest.update.PART_REQUESTS", 30)
    for count in (1, 3):
        with Workers(count) as workers:
            ingest(logs, store=tmp_path / str(count), workers=workers)
            for path in (logs, tmp_path / str(count)):
                assert figures(path, cache=None, by="session", workers=workers) == whole
    assert contents(tmp_path / "1") == contents(tmp_path / "3")


def test_an_error_in_a_task_reaches_the_caller_and_the_workers_go_on():
    with Workers(2) as workers:
        with pytest.raises(ZeroDivisionError):
            list(workers.map("Dividing", divmod, [(1, 1), (1, 0), (2, 1)]))
        assert list(workers.map("Dividing", divmod, [(7, 2), (9, 4)])) == [(3, 1), (2, 1)]


@pytest.mark.parametrize("which", [0, 1])
def test_a_killed_worker_is_a_short_error(stalled, which):
    parent, workers = stalled
    os.kill(workers[which], signal.SIGKILL)
    assert last_words(parent).startswith("InputError: A worker process was killed")


def test_a_worker_killed_while_it_sends_a_result_is_the_same_error(start_method):
    ran = subprocess.run([sys.executable, "-c", STALLED, DIE_WHILE_SENDING], capture_output=True, timeout=60)
    assert ran.stderr.startswith(b"InputError: A worker process was killed")


def test_a_script_that_has_used_polars_is_neither_forked_nor_run_again(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py", write_sessions(tmp_path / "logs", range(3))]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (ran.stdout, ran.stderr) == (f"7\n{3 * REQUESTS}\nFalse False\n", "")


def test_ctrl_c_ends_every_worker_quietly(stalled):
    parent, _ = stalled
    os.killpg(parent.pid, signal.SIGINT)
    assert last_words(parent).strip() == "KeyboardInterrupt:"


def test_workers_end_when_their_parent_is_killed(stalled):
    parent, _ = stalled
    parent.kill()
    # Where workers are spawned, Python says that it has tidied up the locks of the killed process.
    assert [line for line in last_words(parent).splitlines() if "resource_tracker" not in line] == []


def test_an_unknown_start_method_is_refused(monkeypatch):
    monkeypatch.setenv("SQUEEZY_SIM_START_METHOD", "threads")
    with pytest.raises(InputError, match="Use one of"), Workers(2) as workers:
        workers.map("Dividing", divmod, [(1, 1)] * 2)


@pytest.mark.parametrize("command", ["replay --no-html", "compare", "advise"])
def test_a_command_starts_its_workers_before_it_imports_polars(tmp_path, command):
    """Otherwise they are spawned, and each imports the package again."""
    script = (
        "import sys, sqz_sim.cli as cli, sqz_sim.analyses.load.files as files, sqz_sim.core.processes as processes\n"
        "files.BATCH_BYTES = 1\n"
        "processes.Pool.run = lambda *_: sys.exit(processes.start_method())\n"
        "cli.main()"
    )
    arguments = [*command.split(), write_sessions(tmp_path / "logs", range(2)), "--workers", "2"]
    ran = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, timeout=120)
    assert ran.stderr == "fork\n"


def test_a_disposable_process_takes_even_a_lone_task_and_then_ends():
    with Workers(2) as workers:
        with workers.disposable():
            [process] = workers.map("Reading", os.getpid, [()])
        assert process != os.getpid()
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)
        assert list(workers.map("Reading", os.getpid, [()])) == [os.getpid()]
