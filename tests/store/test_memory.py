"""The cache folder's entries: private, checked, limited in size, and never a cause of failure."""

import os
import shutil
import stat
import subprocess
import sys
import time

import pytest
from conftest import ROOT

from sqz_sim.store import memory as module
from sqz_sim.store.memory import Memory, memory_folder

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="file modes")


@pytest.fixture
def memory():
    return Memory(memory_folder())


def entry(key):
    return memory_folder() / f"{key}.entry"


def last_used(key, days_ago):
    os.utime(entry(key), (moment := time.time() - days_ago * 24 * 3600, moment))


def test_a_value_comes_back_only_under_its_own_key_and_version(memory, home):
    memory.put("a", [1], version="one")
    shutil.copy(entry("a"), entry("b"))
    assert [memory.get("a", "one"), memory.get("a", "two"), memory.get("b", "one")] == [[1], None, None]
    assert entry("a").is_relative_to(home)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-1], lambda data: data.replace(b"abc", b"abd")]
)
def test_a_damaged_entry_is_missing(memory, damage):
    memory.put("a", "abc")
    entry("a").write_bytes(damage(entry("a").read_bytes()))
    assert memory.get("a") is None


@posix_only
def test_it_is_private_and_trusts_no_file_that_others_can_write(memory):
    memory.put("a", 1)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (memory_folder(), entry("a"))] == [0o700, 0o600]
    entry("a").chmod(0o620)
    assert memory.get("a") is None


def test_a_folder_that_cannot_be_made_keeps_nothing(tmp_path):
    (tmp_path / "file").touch()
    memory = Memory(tmp_path / "file" / "cache")
    memory.put("a", 1)
    assert (memory.get("a"), memory.trim()) == (None, set())


@pytest.mark.skipif(sys.platform != "linux", reason="XDG")
def test_it_is_never_in_the_working_folder(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    assert (folder := memory_folder()) is None or folder.is_absolute()


def test_the_least_recently_used_go_beyond_the_limit_and_any_after_thirty_days(memory, monkeypatch):
    for key, days_ago in {"used again": 3, "older": 2, "newer": 1, "stale": 31}.items():
        memory.put(key, bytes(1000))
        last_used(key, days_ago)
    (other := memory_folder() / "not-ours.txt").touch()
    assert memory.trim() == {"used again", "older", "newer"}
    memory.get("used again")
    monkeypatch.setattr(module, "MAX_BYTES", 2500)
    assert memory.trim() == {"used again", "newer"}
    assert set(memory_folder().iterdir()) == {entry("used again"), entry("newer"), other}


def test_a_change_of_code_data_or_library_forgets_everything(tmp_path):
    shutil.copytree(ROOT / "sqz_sim", tmp_path / "sqz_sim", ignore=shutil.ignore_patterns("__pycache__"))
    script = """
import pathlib, sys
sys.path.insert(0, ".")
from sqz_sim.store import memory as m
memory = m.Memory(m.memory_folder())
for changed in "", "sqz_sim/trace/schema.py", "sqz_sim/core/data/prices.toml", "numpy-99.dist-info":
    memory.put("a", 1)
    if changed:
        with open(changed, "a") as file:
            file.write("#")
    m.code_version.cache_clear()
    print(memory.get("a"))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == ["1", "None", "None", "None"]
