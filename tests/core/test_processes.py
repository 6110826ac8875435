import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_ctrl_c_as_a_worker_starts_prints_nothing(method):
    script = """
import multiprocessing.process as process, os, signal, time
from sqz_sim.core.workers import Workers
signal.signal(signal.SIGINT, signal.default_int_handler)
os.register_at_fork(after_in_child=lambda: time.sleep(0.2))
start = process.BaseProcess.start
process.BaseProcess.start = lambda self: (start(self), time.sleep(0.03), os.kill(self.pid, signal.SIGINT))
with Workers(2) as pool:
    print(*pool.map("", abs, [(-1,), (-2,)]))"""
    environment = os.environ | {"SQUEEZY_SIM_START_METHOD": method}
    ran = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, timeout=60)
    assert (ran.stdout, ran.stderr) == (b"1 2\n", b"")
