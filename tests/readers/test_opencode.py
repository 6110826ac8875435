import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from formats import as_document, as_lines
from formats.conversation import conversation
from formats.opencode import SCHEMA, database_of, insert, insert_version_2, run_events, session
from reading import bill, changes, prompt, read_corpus, read_file, recorded, results, totals

from sqz_sim.readers import opencode
from sqz_sim.trace import FileStatus, PrefixChange, ThreadKind, digest

START_MS = 1_780_000_000_000
TALK = conversation(scale=0.1)


def export(*messages, **info):
    return as_document({"info": {"id": "ses_1", "version": "1.14.30"} | info, "messages": list(messages)})


def text(words):
    return {"type": "text", "text": words}


def user(*parts, **info):
    return {"info": {"role": "user"} | info, "parts": list(parts)}


def finish(tokens, **counts):
    return {"type": "step-finish", "tokens": {"input": tokens, "output": 5} | counts}


def reply(second, *parts, **info):
    time = {"created": START_MS + second * 1000}
    return {"info": {"role": "assistant", "modelID": "claude-sonnet-4-6", "time": time} | info, "parts": list(parts)}


def tool(name, output, **state):
    state = {"status": "completed", "input": {"filePath": "/a.py"}, "output": output} | state
    return {"type": "tool", "tool": name, "callID": "c", "state": state}


def test_the_corpus_prompt_totals_match_a_separate_count(corpus):
    assert totals(read_corpus(corpus / "opencode", "opencode"))[:4] == [2_271_643, 26_787_876, 0, 0]


@pytest.mark.parametrize(
    ("version", "total", "output"),
    [
        ("1.2.16", 130, 30),
        ("1.2.16", 150, 50),
        ("1.2.16", None, 30),
        ("1.4.3", None, 50),
        ("1.14.30", 130, 30),
        ("1.14.30", 170, 70),
    ],
)
def test_reasoning_is_added_only_where_output_lacks_it(version, total, output, read):
    step = finish(100, output=30, reasoning=20, total=total)
    assert bill(read(export(reply(0, step), version=version))) == [(100, 0, 0, 0, output)]


def test_each_step_of_a_message_is_a_request_and_the_messages_own_counts_are_not(read):
    call = tool("bash", "done", time={"end": START_MS + 9000})
    message = reply(0, call, finish(100), text("ok"), finish(200), tokens={"input": 200, "output": 5})
    requests = read(export(message)).requests
    assert requests[["input_tokens", "time_ms"]].tolist() == [(100, START_MS), (200, START_MS + 9000)]


def test_a_failure_with_no_usage_is_not_a_request(read):
    failed = reply(0, tokens={"input": 0, "output": 0}, error={"name": "APIError"})
    requests = read(export(failed, reply(1, finish(100)))).requests
    assert requests[["input_tokens", "unlogged_calls"]].tolist() == [(100, 0)]


def test_a_compaction_is_billed_and_leaves_its_summary_and_tail(read):
    trace = read(
        export(
            user(text("a")), reply(0, finish(100)), user(text("kept"), id="tail"), reply(1, finish(200)),
            user({"type": "compaction", "tail_start_id": "tail"}),
            reply(2, text("so far"), finish(220), summary=True), reply(3, finish(120)),
        )
    )  # fmt: skip
    assert changes(trace) == ["NONE", "NONE", "NONE", "COMPACTION"]
    assert trace.requests["opening_change"][2] == PrefixChange.TOOLS
    assert prompt(trace, 3) == [("SUMMARY", 6), ("USER", 4)]


def test_a_pruned_output_leaves_the_prompt_when_it_was_pruned(read):
    pruned = tool("read", "x" * 3000, time={"compacted": START_MS + 1500})
    trace = read(export(reply(0, pruned, finish(100)), reply(1, finish(1100)), reply(2, finish(1200))))
    assert results(trace)[["first", "end"]].tolist() == [(1, 2)]


def test_instructions_appended_to_a_read_do_not_hide_a_repeat(read):
    body = "<content>\n1: x = 1\n</content>"
    first = tool("read", body + "\n\n<system-reminder>\nUse tabs.\n</system-reminder>")
    trace = read(export(reply(0, first, tool("read", body), finish(100)), reply(1, finish(200))))
    assert results(trace)["digest"].tolist() == [digest(body)] * 2


def test_a_subagent_belongs_to_its_parents_session_and_is_named_by_its_result(read):
    task = tool("task", "found", metadata={"sessionId": "ses_2"})
    parent = read(export(reply(0, task, finish(100)), reply(1, finish(200))))
    child = read(export(reply(0, finish(50)), id="ses_2", parentID="ses_1"))
    assert child.threads[["kind", "session", "subagent"]].tolist() == [
        (ThreadKind.SUBAGENT, parent.threads["session"][0], results(parent)["digest"][0])
    ]


def test_a_fork_with_new_message_ids_shares_its_keys(read):
    original, fork = (read(export(reply(0, finish(100), id=name), id=f"ses_{name}")) for name in "ab")
    assert original.requests["key"] == fork.requests["key"]


def test_one_bad_message_is_counted_and_the_rest_are_read(read):
    trace = read(export(reply(0, finish(-1)), reply(1, finish(200))))
    assert (len(trace.requests), trace.files["skipped_lines"][0]) == (1, 1)


def test_a_session_in_both_layouts_is_read_once_with_the_keys_of_its_export(read):
    database = read(database_of(session(TALK), insert, insert_version_2))
    assert database.requests["key"].tolist() == read(as_document(session(TALK))).requests["key"].tolist()


def snapshot(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


@pytest.mark.parametrize("state", ["in use", "copied without its index", "closed"])
def test_the_write_ahead_log_is_read_and_no_file_is_made_or_changed(state, tmp_path):
    (folder := tmp_path / "odd ?#% name").mkdir()
    with contextlib.closing(sqlite3.connect(folder / "opencode.db")) as database:
        database.executescript("PRAGMA journal_mode = WAL;" + SCHEMA)
        for number in range(2):
            insert(database, session(conversation(number, scale=0.1)))
        if state == "closed":
            database.close()
        elif state != "in use":
            folder = shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*-shm"))
        before = snapshot(folder)
        trace = read_file(folder / "opencode.db")
        assert snapshot(folder) == before
        beside = [read_file(path, named=False) for path in folder.glob("*.db-*")]
    assert (len(trace.threads), len(trace.requests)) == (2, 2 * len(TALK.requests))
    assert all(other.files["status"][0] == FileStatus.IGNORED for other in beside)


def test_another_programs_database_is_ignored(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE part (number, price);")
    assert read_file(tmp_path / "other.db", named=False).files["status"].tolist() == [FileStatus.IGNORED]


def test_the_usual_databases_follow_the_environment(home, monkeypatch):
    assert opencode.usual_folders() == [home / ".local/share/opencode/opencode.db"]
    monkeypatch.setenv("XDG_DATA_HOME", "/data")
    monkeypatch.setenv("OPENCODE_DB", "mine.db")
    assert opencode.usual_folders() == [Path("/data/opencode/mine.db")]


def test_the_provider_is_passed_on(read):
    trace = read(export(reply(0, finish(100), modelID="glm-5.1", providerID="zai")))
    assert trace.name(trace.requests["variant"][0]) == "host=zai"


def flat_reply(second, tokens, *content, **fields):
    model, time = {"id": "glm-5.1", "providerID": "zai"}, {"created": START_MS + second * 1000}
    message = {"type": "assistant", "model": model, "time": time, "content": list(content)}
    return message | {"tokens": {"input": tokens, "output": 5, "reasoning": 2}} | fields


def flat_export(*messages, **info):
    return as_document({"info": {"id": "ses_1", "location": {"directory": "/shop"}} | info, "messages": list(messages)})


def test_a_version_2_export_has_every_kind_of_message(read):
    state = {"status": "completed", "content": [text("found")], "metadata": {"sessionID": "ses_2"}}
    compaction = flat_reply(2, 300, type="compaction", model=None, summary="so far", metadata={"keepID": "kept"})
    trace = read(
        flat_export(
            {"type": "user", "text": "a"}, {"type": "shell", "command": "ls", "output": {"output": "a.py"}},
            flat_reply(0, 100, {"type": "tool", "name": "subagent", "state": state}), {"type": "idle"},
            {"type": "system", "id": "kept", "text": "note"}, flat_reply(1, 200), compaction, flat_reply(3, 120),
        )
    )  # fmt: skip
    assert bill(trace) == [(tokens, 0, 0, 0, 7) for tokens in (100, 200, 300, 120)]
    assert {trace.name(variant) for variant in trace.requests["variant"]} == {"host=zai"}
    assert prompt(trace, 0) == [("USER", 1), ("USER", 6)]
    assert prompt(trace, 3) == [("SUMMARY", 6), ("REMINDER", 4)]
    assert results(trace)["digest"].tolist() == [digest("ses_2")]


def test_content_in_a_table_of_its_own_is_read(read):
    def move_content(database, _):
        database.execute("CREATE TABLE session_part (message_id text, session_id text, ordinal integer, data text)")
        for name, owner, data in database.execute("SELECT id, session_id, data FROM session_message").fetchall():
            message = json.loads(data)
            pieces = [(name, owner, n, json.dumps(piece)) for n, piece in enumerate(message.pop("content", []))]
            database.executemany("INSERT INTO session_part VALUES (?, ?, ?, ?)", pieces[::-1])
            database.execute("UPDATE session_message SET data = ? WHERE id = ?", (json.dumps(message), name))
        database.commit()

    inline, apart = (read(database_of(session(TALK), insert_version_2, *more)) for more in ([], [move_content]))
    assert apart.blocks.tolist() == inline.blocks.tolist()


def test_a_runs_events_give_the_bill_and_results_of_its_export(read):
    exported, events = read(as_document(session(TALK))), list(run_events(session(TALK)))
    for lines in (events, [event for event in events for _ in range(2)]):
        run = read(as_lines(lines))
        assert bill(run) == bill(exported)
        assert run.requests["time_ms"].tolist() == exported.requests["time_ms"].tolist()
        assert results(run)[["first", "digest"]].tolist() == results(exported)[["first", "digest"]].tolist()


def test_a_run_may_log_a_tool_late_and_end_without_a_count(read):
    start = {"type": "step-start"}
    parts = [("step_start", start), ("step_finish", finish(100)), ("tool_use", tool("read", "x" * 300))]
    parts += [("step_start", start), ("step_finish", finish(200)), ("step_start", start), ("text", text("Done."))]
    events = [{"type": k, "timestamp": START_MS + n, "sessionID": "s", "part": p} for n, (k, p) in enumerate(parts)]
    trace = read(as_lines(events))
    assert trace.requests[["input_tokens", "unlogged_calls"]].tolist() == [(100, 0), (200, 1)]
    assert results(trace)["first"].tolist() == [1]


def test_what_only_the_sessions_total_holds_is_billed_once_beside_a_fork(tmp_path):
    messages = flat_reply(0, 100), flat_reply(1, 200, model={"id": "gpt-5.4"})
    (tmp_path / "b.json").write_bytes(flat_export(*messages, tokens={"input": 350, "output": 19, "reasoning": 4}))
    (tmp_path / "a.json").write_bytes(flat_export(*messages, flat_reply(2, 400), id="ses_2", tokens={"input": 400}))
    found = recorded(tmp_path)
    assert (found.requests, found.input_tokens, found.output_tokens) == (3, 350 + 400, 19 + 4 + 7)


def test_the_database_states_session_totals_too(tmp_path):
    def add_totals(database, _):
        for name in ("input", "output", "reasoning", "cache_read", "cache_write"):
            database.execute(f"ALTER TABLE session ADD COLUMN tokens_{name} integer DEFAULT 1000000")
        database.commit()

    (tmp_path / "opencode.db").write_bytes(database_of(session(TALK), insert, add_totals))
    found = recorded(tmp_path)
    assert (found.cache_read_tokens, found.output_tokens) == (1_000_000, 2_000_000)


def test_usage_on_an_unknown_kind_of_message_is_counted_as_skipped(read):
    assert read(flat_export(flat_reply(0, 100), flat_reply(1, 200, type="Reply"))).files["skipped_lines"][0] == 1


def test_a_reply_that_was_cut_off_before_its_usage_makes_the_bill_a_floor(read):
    cut_off = reply(0, text("cut"), error={"name": "MessageAbortedError"})
    assert read(export(cut_off, reply(1, finish(100)))).requests["unlogged_calls"].tolist() == [1]


def test_a_run_beside_its_export_is_billed_once_with_the_exports_model(tmp_path):
    (tmp_path / "run.jsonl").write_bytes(as_lines(run_events(session(TALK))))
    (export_file := tmp_path / "export.json").write_bytes(as_document(session(TALK)))
    assert recorded(tmp_path) == recorded(export_file)
