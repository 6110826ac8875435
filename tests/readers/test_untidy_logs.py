"""Logs and folders as they really lie on disk give the figures of clean ones, and what is lost is counted."""

import contextlib
import gzip
import json
import os
import sqlite3
import zlib
from dataclasses import replace
from pathlib import Path

import pytest
import zstandard
from formats import all_writers, as_lines, atif, claude_code
from formats.conversation import conversation
from made_up import Chat, delegate
from reading import read_file

from sqz_sim.analyses.replay import replay
from sqz_sim.core.errors import InputError
from sqz_sim.report import render

TALK = conversation()
REQUESTS = len(TALK.requests)
WRITERS = {writer.file_name: writer for writer in all_writers()}
for_logs = pytest.mark.parametrize("name", [name for name, writer in WRITERS.items() if writer.layout == "lines"])
LOG = claude_code.session(TALK)


def run(*paths):
    return replay(paths, cache="auto", prices="recorded", detail=False, workers=1)


def figures(result):
    return result.recorded, result.scenarios, result.skipped_lines


def saved(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


REPEATS = {
    "each line": lambda lines: [line for line in lines for _ in range(2)],
    "a stretch": lambda lines: lines[:12] + lines[4:],
    "the whole file": lambda lines: lines * 2,
}


@for_logs
@pytest.mark.parametrize("repeat", REPEATS)
def test_repeated_lines_change_no_bill_and_no_saving(name, repeat, tmp_path):
    data = WRITERS[name].write(TALK)
    repeated = b"".join(REPEATS[repeat](data.splitlines(keepends=True)))
    assert figures(run(saved(tmp_path / "twice", repeated))) == figures(run(saved(tmp_path / "once", data)))


LAYOUTS = {
    "array": lambda records: json.dumps(records),
    "indented array": lambda records: "\ufeff" + json.dumps(records, indent=2).replace("\n", "\r\n"),
    "indented records": lambda records: "".join(json.dumps(record, indent=2) + "\n" for record in records),
}


@pytest.mark.parametrize("name", ["claude-code.jsonl", "codex.jsonl", "pi.jsonl", "squeezy.jsonl"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_lines_saved_as_an_array_or_indented_give_the_same_figures(name, layout, tmp_path):
    data = WRITERS[name].write(TALK)
    other = LAYOUTS[layout]([json.loads(line) for line in data.splitlines()]).encode()
    assert figures(run(saved(tmp_path / "other", other))) == figures(run(saved(tmp_path / "lines", data)))


def headless(log):
    """The output of `claude -p`, which has no links, times or request ids."""
    lines = map(json.loads, log.splitlines())
    turns = [{"type": line["type"], "message": line["message"], "session_id": line["sessionId"]} for line in lines]
    return [{"type": "system", "subtype": "init"}, *turns, {"type": "result", "usage": {"input_tokens": 999}}]


def test_the_array_that_a_ci_run_of_claude_code_saves_is_read(tmp_path):
    result = run(saved(tmp_path / "execution-output.json", json.dumps(headless(LOG), indent=2).encode()))
    assert (result.recorded, result.skipped_lines) == (run(saved(tmp_path / "log", LOG)).recorded, 0)


def test_half_an_array_is_refused_and_half_an_indented_record_is_counted(tmp_path):
    records = [json.loads(line) for line in LOG.splitlines()]
    with pytest.raises(InputError, match="array: broken or cut-off JSON"):
        run(saved(tmp_path / "array", LAYOUTS["array"](records)[:-40].encode()))
    result = run(saved(tmp_path / "indented", LAYOUTS["indented records"](records)[:-40].encode()))
    assert (result.recorded.requests, result.skipped_lines) == (REQUESTS - 1, 1)


def test_a_count_that_is_not_a_number_is_a_counted_skip_and_not_a_zero(tmp_path):
    path = Chat().turns(2).save(tmp_path)
    path.write_text(path.read_text().replace('"output_tokens":100', '"output_tokens":NaN', 1))
    result = run(path)
    assert (result.recorded.requests, result.skipped_lines) == (1, 1)


@pytest.mark.parametrize("then_s", [10, 3620], ids=["for good", "for one request"])
def test_a_clock_that_steps_back_changes_no_figure(then_s, tmp_path):
    steady, stepped = (
        Chat(window=None).turns(6),
        Chat(window=None).turns(3).pause(-3600).turns(1).pause(then_s).turns(2),
    )
    assert figures(run(stepped.save(tmp_path / "stepped"))) == figures(run(steady.save(tmp_path / "steady")))


def unfinished_gzip(data):
    packer = zlib.compressobj(wbits=31)
    return packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH)


def unfinished_zstd(data):
    packer = zstandard.ZstdCompressor().compressobj()
    return packer.compress(data) + packer.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)


@pytest.mark.parametrize("pack", [unfinished_gzip, unfinished_zstd])
@pytest.mark.parametrize("tail", [b"", b'{"type":"assis'], ids=["between lines", "inside a line"])
def test_a_compressed_log_that_is_cut_off_counts_one_skip(pack, tail, tmp_path):
    result = run(saved(tmp_path / "log", pack(LOG + tail)))
    assert (result.recorded.requests, result.skipped_lines) == (REQUESTS, 1)
    assert result.inputs.skipped[0].first_line == LOG.count(b"\n") + 1


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress])
def test_a_log_compressed_in_pieces_is_whole(pack, tmp_path):
    result = run(saved(tmp_path / "log", pack(LOG[:5000]) + pack(LOG[5000:])))
    assert (result.recorded.requests, result.skipped_lines) == (REQUESTS, 0)


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("made-up.JSONL", "made-up"),
        ("copy of it", "made-up"),
        ("v1.2 run.jsonl.txt", "v1.2 run"),
        (".jsonl", "made-up"),
        (os.fsdecode(b"caf\xe9.jsonl"), os.fsdecode(b"caf\xe9")),
    ],
    ids=ascii,
)
def test_a_file_of_any_name_brings_its_subagents(name, folder, tmp_path):
    chat = Chat().ask().reply(delegate("one")).reply()
    chat.subagent("one").turns(3)
    path = chat.save(tmp_path).rename(tmp_path / name)
    (tmp_path / "made-up").rename(tmp_path / folder)
    result = replay(path, detail=False, show_paths=True, workers=1)
    assert (result.recorded.requests, result.inputs.missing_subagents) == (2 + 3, 0)


def test_what_cannot_be_read_in_a_folder_is_counted_with_its_cause_and_no_path(tmp_path, monkeypatch):
    logs = tmp_path / "secret"
    saved(logs / "good", LOG)
    saved(logs / "broken.gz", b"\x1f\x8bnot gzip at all")
    locked = saved(logs / "locked", LOG)
    os.mkfifo(logs / "pipe")
    (logs / "dangling").symlink_to("nowhere")
    (logs / "itself").symlink_to("itself")
    (logs / "above").symlink_to(".")
    real_open = Path.open

    def guarded_open(path, *arguments, **options):
        if path == locked:
            raise PermissionError(13, "Permission denied", str(path))
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", guarded_open)
    result = run(logs)
    assert (result.recorded.requests, result.inputs.unreadable_files) == (REQUESTS, 6)
    assert [row.cause for row in result.inputs.skipped] == [
        "a link back to a folder above it",
        "cannot be decompressed",
        "No such file or directory",
        "Too many levels of symbolic links",
        "Permission denied",
        "not a regular file",
    ]
    for form in ("terminal", "markdown", "html", "json"):
        shown = " ".join(render(result, form).split())
        assert "Permission denied" in shown
        assert "secret" not in shown


def test_our_own_outputs_and_notes_about_logs_are_ignored(tmp_path):
    saved(tmp_path / "log", LOG)
    first = replay(tmp_path, show_paths=True, by="session", workers=1)
    for form in ("json", "html", "markdown", "terminal"):
        saved(tmp_path / form, render(first, form).encode())
    saved(tmp_path / "indented", json.dumps(json.loads(render(first, "json")), indent=2).encode())
    saved(tmp_path / "notes.md", b'# Notes\nEach line has a `"parentUuid": null`.\n')
    again = run(tmp_path)
    assert (again.recorded, again.skipped_lines) == (first.recorded, 0)
    assert (again.inputs.files, again.inputs.ignored_files) == ({"claude-code": 1}, 6)


def test_a_harbor_job_is_billed_once_from_the_agents_own_log(tmp_path):
    log = LOG.replace(b'"id":"msg_', b'"id":"msg_01')
    own = saved(tmp_path / "agent/sessions/log.jsonl", log)
    saved(tmp_path / "agent/claude-code.txt", as_lines(headless(log)))
    saved(tmp_path / "agent/trajectory.json", atif.trajectory(TALK))
    result = run(tmp_path)
    assert figures(result) == figures(run(own))
    assert (result.inputs.copied_requests, result.inputs.untimed_requests) == (2 * REQUESTS, 0)

    saved(tmp_path / "other/trajectory.json", atif.trajectory(replace(TALK, session="another")))
    assert run(tmp_path).recorded.requests == 2 * REQUESTS


def test_a_database_whose_tables_are_still_in_its_write_ahead_log_goes_to_its_own_reader(tmp_path):
    [writer] = [each for each in WRITERS.values() if (each.reader, each.layout) == ("api-log", "binary")]
    with contextlib.closing(sqlite3.connect(saved(tmp_path / "old.db", writer.write(TALK)))) as old:
        script = "\n".join(old.iterdump())
    for name, content, requests in (("tap.db", script, REQUESTS), ("other.db", "CREATE TABLE notes (text);", 0)):
        with contextlib.closing(sqlite3.connect(tmp_path / name)) as young:
            young.executescript("PRAGMA journal_mode = WAL;" + content)
            trace = read_file(tmp_path / name, named=False)
        assert (len(trace.requests), trace.name(trace.files["source"][0])) == (requests, "api-log" * bool(requests))
