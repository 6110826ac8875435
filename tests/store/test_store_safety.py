"""A store under kills, rival ingests, a full disk, damage and git."""

import errno
import itertools
import json
import os
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock
from storing import REQUESTS, assert_tidy, billed, command, contents, figures, run, write_sessions

from sqz_sim.analyses.ingest import ingest
from sqz_sim.analyses.load import shards
from sqz_sim.analyses.load.transcripts import load
from sqz_sim.core.errors import InputError

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and resource limits")

# For each step, a copy of the store and an ingest into it that is killed at that write, rename or removal.
KILLED_AT_EACH_STEP = """
import itertools, os, shutil, signal, sys
from sqz_sim.analyses.ingest import ingest
import sqz_sim.store.parquet

def counted(function):
    def call(*arguments, **options):
        if next(steps) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments, **options)
    return call

logs, store, copies = sys.argv[1:]
for fatal in itertools.count():
    shutil.copytree(store, f"{copies}/{fatal}")
    if not os.fork():
        steps = itertools.count()
        os.fsync, os.replace, os.unlink = map(counted, (os.fsync, os.replace, os.unlink))
        ingest(logs, store=f"{copies}/{fatal}", workers=1)
        os._exit(0)
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""


@pytest.fixture
def logs(tmp_path):
    return write_sessions(tmp_path / "logs", [0])


@pytest.fixture
def store(tmp_path, logs):
    """It alone holds session 0. The logs now hold session 1."""
    ingest(logs, store=tmp_path / "store")
    (logs / "session-0.jsonl").unlink()
    write_sessions(logs, [1])
    return tmp_path / "store"


def held(store):
    return len(load(store).trace().requests)


@posix_only
@pytest.mark.parametrize("first", [False, True], ids=["update", "first ingest"])
def test_an_ingest_killed_at_any_step_leaves_the_old_store_or_the_new(tmp_path, logs, store, first):
    if first:
        (store := tmp_path / "new").mkdir()
    subprocess.run([sys.executable, "-c", KILLED_AT_EACH_STEP, logs, store, tmp_path / "copies"], check=True)
    copies, found = list((tmp_path / "copies").iterdir()), set()
    assert len(copies) > 20
    for copy in copies:
        if not first:
            found.add(held(copy))
        ingest(logs, store=copy)
        assert held(copy) == (1 if first else 2) * REQUESTS
        assert_tidy(copy)
    assert first or found == {REQUESTS, 2 * REQUESTS}


def test_a_disk_that_fills_at_any_write_leaves_the_store_as_it_was(logs, store, monkeypatch):
    before, flush = contents(store), os.fsync
    # Seven tables and the manifest.
    for room in range(8):
        writes = itertools.count()

        def fsync(descriptor, writes=writes, room=room):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            flush(descriptor)

        monkeypatch.setattr(os, "fsync", fsync)
        with pytest.raises(InputError, match="No space left"):
            ingest(logs, store=store)
        assert contents(store) == before


@posix_only
def test_a_write_that_the_system_cuts_short_is_a_short_error(logs, store):
    import resource

    before = contents(store)
    done = run(
        "ingest", logs, "--store", store, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "cannot be written" in done.stderr
    assert contents(store) == before


def test_ingests_that_start_together_all_count(tmp_path):
    folders = [write_sessions(tmp_path / f"logs-{number}", [number]) for number in range(4)]
    store = tmp_path / "store"
    rivals = [subprocess.Popen(command("ingest", folder, "--store", store)) for folder in folders]
    assert [rival.wait(120) for rival in rivals] == [0] * 4
    assert held(store) == 4 * REQUESTS
    assert_tidy(store)


def test_an_ingest_waits_for_the_lock_and_a_replay_does_not(logs, store):
    with FileLock(store / ".lock"):
        waiting = subprocess.Popen(command("ingest", logs, "--store", store), stderr=subprocess.PIPE, text=True)
        assert "Waiting for another ingest" in waiting.stderr.readline()
        assert billed(store) == REQUESTS
    waiting.communicate(timeout=120)
    assert billed(store) == 2 * REQUESTS


def test_a_reader_whose_parts_are_replaced_under_it_gets_the_new_store(logs, store, monkeypatch):
    def after_an_ingest(*arguments):
        monkeypatch.setattr(shards, "_from_store", read)
        ingest(logs, store=store)
        return read(*arguments)

    read = shards._from_store
    monkeypatch.setattr(shards, "_from_store", after_an_ingest)
    assert held(store) == 2 * REQUESTS


def _part(store, table):
    return next((store / table).iterdir())


def _edit_manifest(store, **changes):
    path = store / "squeezy-store.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def _flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[200] ^= 1
    path.write_bytes(data)


OUTSIDE = {"name": "../../elsewhere", "requests": 1, "checksums": {}, "stamps": {}}
DAMAGE = {
    "newer": (lambda store: _edit_manifest(store, format_version=3, parts="new"), "newer format version 3.*Upgrade"),
    "no manifest": (lambda store: (store / "squeezy-store.json").unlink(), "damaged: squeezy-store.json is missing"),
    "conflict": (lambda store: (store / "squeezy-store.json").write_text("<<<<<<< HEAD\n"), "not a valid manifest"),
    "outside": (lambda store: _edit_manifest(store, parts=[OUTSIDE]), "not a valid manifest"),
    "no part": (lambda store: _part(store, "links").unlink(), "damaged: links.* is missing"),
    "cut": (lambda store: _part(store, "blocks").write_bytes(b"PAR1"), "damaged: blocks.*checksum"),
    "bit": (lambda store: _flip_a_bit(_part(store, "requests")), "damaged: requests.*checksum"),
}


@pytest.mark.parametrize(("damage", "message"), DAMAGE.values(), ids=DAMAGE)
def test_a_newer_or_damaged_store_is_refused_and_left_alone(logs, store, damage, message):
    damage(store)
    before = contents(store)
    with pytest.raises(InputError, match=message):
        load(store.parent)
    with pytest.raises(InputError, match=message):
        ingest(logs, store=store)
    assert contents(store) == before


def test_a_folder_of_other_files_is_not_made_a_store(logs):
    before = contents(logs)
    with pytest.raises(InputError, match="not empty, and not a store"):
        ingest(logs, store=logs)
    with pytest.raises(InputError, match="cannot be written"):
        ingest(logs, store=logs / "session-0.jsonl")
    assert contents(logs) == before


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_clone_of_a_committed_store_replays_and_grows(tmp_path, logs, store):
    def git(*arguments):
        settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "core.autocrlf=true"]
        subprocess.run(["git", *settings, *arguments], cwd=store, check=True, capture_output=True)

    clone = tmp_path / "clone"
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add the store"], ["clone", ".", clone]):
        git(*arguments)
    assert not (clone / ".lock").exists()
    assert figures(clone) == figures(store)
    assert ingest(logs, store=clone).stored_requests == 2 * REQUESTS
