"""Ingest and replay on a real cluster of worker processes, on loopback."""

import importlib
import json
import os
import signal
import socket
import sys
import time

import pytest
from made_up import Chat, shell, text
from own_code import HALVE, write_plugins
from storing import contents, figures, run, write_sessions

import sqz_sim as sqz
from sqz_sim.analyses.ingest import ingest
from sqz_sim.analyses.load.transcripts import load
from sqz_sim.core.cluster import Cluster
from sqz_sim.core.errors import InputError
from sqz_sim.engine.config import as_settings

distributed = importlib.import_module("distributed") if os.environ.get("CI") else pytest.importorskip("distributed")


def local_cluster(workers, folder):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        # The scheduler serves its health routes even with no dashboard, by default on a fixed port.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(folder),
    )


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        local_cluster(2, tmp_path_factory.mktemp("dask")) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def address(client):
    client.wait_for_workers(2, 120)
    return client.scheduler.address


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.setattr("sqz_sim.analyses.load.files.BATCH_BYTES", 1)
    monkeypatch.setattr("sqz_sim.engine.driver.PARTITION_REQUESTS", 20)
    monkeypatch.setattr("sqz_sim.analyses.ingest.update.PART_REQUESTS", 20)
    return write_sessions(tmp_path / "logs", range(12), scale=1)


def kill_workers(client, how_many):
    """Those that hold the most results. Their supervisors start others."""
    holdings, pids = client.has_what(), client.run(os.getpid)
    for worker in sorted(pids, key=lambda worker: -len(holdings[worker]))[:how_many]:
        os.kill(pids[worker], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        while worker in client.nthreads():
            time.sleep(0.05)


def killing_at(client, wanted, killed):
    def progress(stage, done, total):
        if (stage, done) == (wanted, 2) and not killed:
            kill_workers(client, 1)
            killed.append(done < total)

    return progress


def test_the_commands_give_local_results_from_relative_paths(address, logs, tmp_path):
    def replayed(*arguments):
        return json.loads(run("replay", *arguments, "--no-html", "--json", "-", "--by", "day", cwd=tmp_path).stdout)

    assert run("ingest", "logs", "--store", "store", "--scheduler", address, cwd=tmp_path).returncode == 0
    assert replayed("logs", "--scheduler", address) == replayed("store", "--scheduler", address) == replayed("logs")


def test_users_code_from_a_file_and_from_a_notebook_runs_on_the_cluster(address, logs, tmp_path):
    class Tail(sqz.Layer):
        name = "tail"

        def propose(self, trace, models):
            return [sqz.Proposal(start, sqz.Context.add_tail, (7, start + 1)) for start in trace.thread_starts[:-1]]

    settings = as_settings(write_plugins(tmp_path / "config", '[cache]\npolicy = "mine.py:Mine"\n' + HALVE))
    (tmp_path / "config" / "mine.py").unlink()
    asked = {"layers": ["cut", Tail()], "cache": "Mine", "settings": settings, "prices": "recorded"}
    with Cluster(address) as cluster:
        found = sqz.replay(logs, workers=cluster, **asked)
    assert found.scenarios == sqz.replay(logs, workers=1, **asked).scenarios
    assert [row.alone.net_tokens > 0 for row in found.attributions[0].layers] == [True, False]


def test_text_transforms_run_on_the_workers(address, tmp_path):
    for session in "abc":
        Chat(session=session).ask().reply(shell("make", text(1000))).reply().save(tmp_path / "logs")
    (tmp_path / "filters.py").write_text("def half(text, call):\n    return text[: len(text) // 2]\n")
    program = {"command": [sys.executable, "-S", "-c", "print(input()[:800])"]}
    layers = [f"{tmp_path / 'filters.py'}:half", "short", lambda text, call: text[:400]]
    asked = {"layers": layers, "cache": "auto", "settings": {"layers": {"short": program}}, "prices": "recorded"}
    with Cluster(address) as cluster:
        found = sqz.replay(tmp_path / "logs", workers=cluster, **asked)
    assert found.scenarios == sqz.replay(tmp_path / "logs", workers=1, **asked).scenarios
    assert [row.alone.net_tokens > 0 for row in found.attributions[0].layers] == [True] * 3


def test_traces_stay_on_the_cluster_and_can_be_fetched(address, logs):
    with Cluster(address) as cluster:
        transcripts = load(logs, workers=cluster)
        assert all(isinstance(shard.handle, distributed.Future) for shard in transcripts.shards)
        assert transcripts.trace().blocks.tolist() == load(logs, workers=1).trace().blocks.tolist()
        assert figures(transcripts, workers=cluster) == figures(transcripts) == figures(logs)


@pytest.mark.parametrize("stage", ["Reading", "Replaying"])
def test_a_replay_survives_a_killed_worker(client, address, logs, stage):
    with Cluster(address, killing_at(client, stage, killed := [])) as cluster:
        assert figures(logs, cache=None, workers=cluster) == figures(logs, cache=None)
    assert killed == [True]


def test_an_ingest_survives_a_killed_worker(client, address, logs, tmp_path):
    with Cluster(address, killing_at(client, "Writing", killed := [])) as cluster:
        ingest(logs, store=tmp_path / "remote", workers=cluster)
    ingest(logs, store=tmp_path / "local", workers=1)
    assert killed == [True]
    assert contents(tmp_path / "remote") == contents(tmp_path / "local")


def test_a_log_that_changed_before_its_lost_trace_was_read_again_is_an_error(client, address, logs):
    with Cluster(address) as cluster:
        transcripts = load(logs, workers=cluster)
        write_sessions(logs, range(12), scale=0.5)
        kill_workers(client, 2)
        with pytest.raises(InputError, match="has changed since"):
            figures(transcripts, workers=cluster)


def test_bad_input_on_a_worker_is_the_same_short_error(address, tmp_path):
    (tmp_path / "notes.txt").write_text("Not a transcript.")
    with Cluster(address) as cluster, pytest.raises(InputError, match="not a transcript in a known format"):
        load(tmp_path / "notes.txt", workers=cluster)


def test_days_are_the_callers_whatever_the_workers_time_zone(address, logs):
    arguments, env = ("replay", logs, "--no-html", "--by", "day", "--json", "-"), os.environ | {"TZ": "XXX-13:15"}
    done = run(*arguments, "--scheduler", address, env=env)
    assert (done.returncode, done.stdout) == (0, run(*arguments, env=env).stdout)


def test_a_scheduler_that_does_not_answer_is_a_short_error(logs):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        done = run("replay", logs, "--scheduler", f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "no Dask scheduler answers" in done.stderr


def test_an_empty_address_starts_no_cluster():
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        Cluster("")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"squeezy-sim\[dask\]"):
        Cluster("")


def test_a_scheduler_that_goes_away_is_a_short_error(logs, tmp_path):
    with local_cluster(1, tmp_path / "dask") as own, Cluster(own.scheduler_address) as cluster:
        transcripts = load(logs, workers=cluster)
        own.close()
        with pytest.raises(InputError, match="connection was lost"):
            figures(transcripts, workers=cluster)
