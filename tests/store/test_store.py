"""What a store keeps as its logs grow, shrink and vanish, and that it replays as they do."""

import json
import os
import shutil
import sqlite3
from datetime import UTC, datetime

import pytest
from formats import all_writers, claude_code
from formats.conversation import conversation
from storing import REQUESTS, ROOT, assert_tidy, billed, contents, figures, run, write_sessions

from sqz_sim.analyses.ingest import ingest
from sqz_sim.analyses.load.transcripts import load
from sqz_sim.core.errors import InputError
from sqz_sim.store.layout import read_manifest
from sqz_sim.trace.selection import Selection

WRITERS = all_writers()


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def logs(tmp_path):
    return write_sessions(tmp_path / "logs", range(3))


def test_every_format_replays_from_a_store_as_from_its_logs(tmp_path, store, monkeypatch):
    monkeypatch.setattr("sqz_sim.analyses.load.files.BATCH_BYTES", 1)
    monkeypatch.setattr("sqz_sim.analyses.ingest.update.PART_REQUESTS", 3 * REQUESTS)
    logs = write_sessions(tmp_path / "logs", [100])
    for number, writer in enumerate(WRITERS):
        (logs / writer.file_name).write_bytes(writer.write(conversation(number)))
    with (logs / "session-100.jsonl").open("a") as file:
        file.write('{"type": "assistant", "cut off\n')
    (logs / "notes.txt").write_text("Not a transcript.")
    done = ingest(logs, store=store, workers=1)
    assert (done.read_files, done.ignored_files, done.skipped_lines) == (len(WRITERS) + 1, 1, 1)
    assert len(read_manifest(store).parts) > 2
    asked = {"cache": None, "prices": None, "by": "project"}
    assert figures(store, **asked) == figures(logs, **asked)
    for select in (Selection(session=conversation(100).session), Selection(since=datetime(2026, 6, 4, tzinfo=UTC))):
        assert figures(store, select=select) == figures(logs, select=select)


def test_the_corpus_replays_the_same_from_a_hundredth_of_its_size(corpus, store):
    ingest(corpus, store=store)
    assert sum(map(len, contents(store).values())) < sum(path.stat().st_size for path in corpus.rglob("*")) / 100
    assert figures(store, workers=None) == figures(corpus, workers=None)


def test_a_second_ingest_reads_and_changes_nothing(logs, store, monkeypatch):
    ingest(logs, store=store)
    before = contents(store)
    monkeypatch.delattr("sqz_sim.analyses.load.shards.read_batch")
    done = ingest(logs, store=store)
    assert (done.read_files, done.unchanged_files, done.stored_requests) == (0, 3, 3 * REQUESTS)
    assert contents(store) == before


def test_a_new_log_leaves_full_parts_alone_and_small_ones_do_not_pile_up(logs, store, monkeypatch):
    monkeypatch.setattr("sqz_sim.analyses.ingest.update.PART_REQUESTS", 3 * REQUESTS)
    ingest(logs, store=store)
    [full] = read_manifest(store).parts
    for number in (3, 4):
        assert ingest(write_sessions(logs, [number]), store=store).read_files == 1
    first, second = read_manifest(store).parts
    assert (first, second.requests) == (full, 2 * REQUESTS)
    assert figures(store) == figures(logs)
    assert_tidy(store)


@pytest.mark.parametrize(
    "change",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"".join(path.read_bytes().splitlines(True)[:9])),
        lambda path: path.write_bytes(b"".join(path.read_bytes().splitlines(True)[9:])),
        lambda path: path.write_bytes(path.read_bytes().replace(b'"output_tokens":25', b'"output_tokens":1')),
        lambda path: path.rename(path.with_name("archived.jsonl")),
    ],
    ids=["deleted", "emptied", "end cut", "start cut", "less output", "renamed"],
)
def test_what_a_log_no_longer_holds_is_kept(logs, store, change):
    ingest(logs, store=store)
    before = figures(store)
    change(logs / "session-1.jsonl")
    for number in range(2):
        ingest(logs, store=store)
        after = figures(store)
        assert (after["recorded"], after["scenarios"]) == (before["recorded"], before["scenarios"])
        for path in logs.iterdir():
            os.utime(path, (number, number))


def test_a_log_rewritten_with_the_same_size_and_time_adds_to_what_was_there(logs, store):
    ingest(logs, store=store)
    path = logs / "session-1.jsonl"
    status = path.stat()
    path.write_bytes(claude_code.session(conversation(7, 0.05)))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size
    assert ingest(logs, store=store).read_files == 1
    assert billed(store) == 4 * REQUESTS


def test_a_change_beside_a_squeezy_tape_is_read(tmp_path, store):
    (session := tmp_path / "session").mkdir()
    tape = shutil.copy(ROOT / "fixtures/formats/squeezy.jsonl", session / "replay.jsonl")
    ingest(tape, store=store)
    (session / "metadata.json").write_text(json.dumps({"session_id": "late", "cwd": "/home/dev/shop"}))
    (session / "events.jsonl").write_text("{broken\n")
    assert ingest(tape, store=store).skipped_lines == 1
    assert figures(store, by="project") == figures(tape, by="project")


def test_a_database_is_read_again_when_only_its_write_ahead_log_changed(tmp_path, store):
    path = tmp_path / "opencode.db"
    path.write_bytes(next(each for each in WRITERS if each.layout == "binary").write(conversation(0, 0.05)))
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("CREATE TABLE other (value)")
    ingest(path, store=store)
    assert ingest(path, store=store).read_files == 0
    before = path.read_bytes()
    database.execute("INSERT INTO other VALUES (1)")
    assert path.read_bytes() == before
    assert ingest(path, store=store).read_files == 1
    database.close()


def test_a_trajectory_is_read_again_when_its_continuation_appears(tmp_path, store):
    write = next(each for each in WRITERS if each.reader == "atif").write
    (job := tmp_path / "job").mkdir()
    first = json.loads(write(conversation(0, 0.05))) | {"continued_trajectory_ref": "more.json"}
    (job / "trajectory.json").write_text(json.dumps(first))
    ingest(job / "trajectory.json", store=store)
    (job / "more.json").write_bytes(write(conversation(1, 0.05)))
    ingest(job / "trajectory.json", store=store)
    assert billed(store) == 2 * REQUESTS


def test_calls_logged_one_to_a_file_stay_one_conversation(tmp_path, store):
    (calls := tmp_path / "calls").mkdir()
    messages = []
    for number in range(4):
        messages.append({"role": "user", "content": f"Question {number}"})
        reply = {"role": "assistant", "content": [{"type": "text", "text": f"Answer {number}"}]}
        usage = {"input_tokens": 100 * (number + 1), "output_tokens": 5}
        response = reply | {"id": f"msg_{number}", "type": "message", "model": "claude-sonnet-4-6", "usage": usage}
        call = {"request": {"model": "claude-sonnet-4-6", "messages": messages}, "response": response}
        (calls / f"{9 - number}.json").write_text(json.dumps(call | {"timestamp": 1780000000 + number}))
        messages.append(reply)
        assert ingest(calls, store=store).stored_requests == number + 1
    assert figures(store) == figures(calls)


def test_stores_and_logs_in_one_folder_count_shared_requests_once(tmp_path):
    team = tmp_path / "team"
    ingest(write_sessions(tmp_path / "a", [0, 1]), store=team / "a")
    ingest(write_sessions(tmp_path / "b", [1, 2]), store=team / "b")
    write_sessions(team / "b" / "loose", [2, 3])
    result = figures([team, team / "a"])
    assert result["recorded"] == figures(write_sessions(tmp_path / "all", range(4)))["recorded"]
    assert (result["inputs"]["copied_requests"], result["inputs"]["ignored_files"]) == (2 * REQUESTS, 0)


def test_stores_are_ingested_like_logs_and_a_store_never_into_itself(tmp_path):
    team = tmp_path / "team"
    ingest(write_sessions(tmp_path / "a", [0]), store=team / "a")
    ingest(write_sessions(tmp_path / "b", [1]), store=team / "b")
    assert ingest(team, store=team / "all").stored_requests == 2 * REQUESTS
    assert ingest(team, store=team / "all").read_files == 0
    ingest(write_sessions(tmp_path / "a", [2]), store=team / "a")
    assert ingest(team, store=team / "all").stored_requests == 3 * REQUESTS
    assert figures(team / "all") == figures([tmp_path / "a", tmp_path / "b"])


def test_loaded_transcripts_outlive_their_store(logs, store):
    ingest(logs, store=store)
    transcripts = load(store)
    shutil.rmtree(store)
    assert len(transcripts.trace().requests) == 3 * REQUESTS
    assert figures(transcripts) == figures(transcripts) == figures(logs)


def test_logs_without_a_request_make_no_store(tmp_path, store):
    (empty := tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no model request"):
        ingest(empty, store=store)
    assert not any(contents(store).values())


def test_the_command_reads_the_usual_folders_and_protects_the_store(home, store):
    write_sessions(home / ".claude" / "projects" / "shop", range(2))
    done = run("ingest", "--store", store)
    assert done.returncode == 0
    assert f"Files: 2 read, 0 unchanged\nStore: {2 * REQUESTS} requests" in done.stdout
    refused = run("replay", store, "--no-html", "--json", store / "squeezy-store.json")
    assert refused.returncode == 2
    assert billed(store) == 2 * REQUESTS
