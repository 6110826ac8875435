from pathlib import Path

import pytest
from formats import as_document, as_lines
from formats.squeezy import LOST, compact, tape_lines
from paper import FRAMING
from reading import bill, changes, prompt, read_file, recorded, results

from sqz_sim.analyses.replay import replay
from sqz_sim.core.errors import InputError
from sqz_sim.readers import squeezy
from sqz_sim.readers.source import Source
from sqz_sim.trace import FileStatus, LinkKind, digest

START_MS = 1_780_000_000_000
MODEL = "claude-sonnet-4-6"
OPENER = {"type": "user_text", "data": "go"}
READ = ("read_file", {"path": "a.py"})
FILE = "".join(f"{n}\tvalue_{n} = {n}\n" for n in range(1, 200))
TRIMMED = "[Old tool output cleared: c0]"


def output(status="Success", **content):
    return compact({"status": status, "content": content})


WHOLE = output(path="a.py", content=FILE)
RECEIPT = output(receipt_stub=True, same_as_call_id="c0", original_model_output_bytes=len(WHOLE))
HELD_BACK = output("Error", error="over budget", actual_bytes=20_000, original_status="Success")


class Recording:
    """A session folder, written a step at a time. Requests after the first have lost their payload unless given."""

    def __init__(self, folder, **first_request):
        self.folder, self.tape, self.events, self.calls = folder, [], [], 0
        self.next_request = {"input": [OPENER]} | first_request
        self.log("user_message", {"input": "go"})

    def now(self):
        return START_MS + 1000 * len(self.tape)

    def log(self, kind, payload):
        self.tape.append((self.now(), kind, payload))

    def event(self, kind, **payload):
        self.events.append({"ts_unix_ms": self.now(), "kind": kind, "turn_id": "turn-1", "payload": payload})

    def step(self, tokens, call=None, result=None, cost=None, **request):
        request, self.next_request = self.next_request | request, {}
        self.log("model_request", {"request": {"model": MODEL} | request} if request else LOST)
        if call:
            asked = {"call": {"call_id": f"c{self.calls}", "name": call[0], "arguments": call[1]}}
            self.log("model_tool_call", asked)
        self.log("model_completed", {"cost": {"input_tokens": tokens, "output_tokens": 5} | (cost or {})})
        if call:
            self.log("tool_call", asked)
            self.log("tool_result", {"result": {"call_id": f"c{self.calls}"}, "model_output": result})
            self.calls += 1
        return self

    def save(self, **metadata):
        (self.folder / "metadata.json").write_bytes(as_document({"session_id": "one", "started_at_ms": 1} | metadata))
        (self.folder / "events.jsonl").write_bytes(as_lines(self.events))
        (self.folder / "replay.jsonl").write_bytes(as_lines(tape_lines(self.tape)))
        return self.folder / "replay.jsonl"

    def trace(self, **metadata):
        return read_file(self.save(**metadata))

    def restored(self):
        return [step.restored_bytes for step in squeezy.read(Source(self.save()))]


@pytest.fixture
def recording(tmp_path):
    return Recording(tmp_path)


def sent(result):
    call = {"type": "function_call", "data": {"call_id": "c0", "name": READ[0], "arguments": READ[1]}}
    return [OPENER, call, {"type": "function_call_output", "data": {"call_id": "c0", "output": result}}]


def test_input_includes_reads_and_writes_and_turn_totals_are_not_added(recording):
    cost = {"cached_input_tokens": 8000, "cache_write_input_tokens": 900}
    recording.step(9000, cost=cost).step(9000, cost=cost, cache={"retention": "long"})
    recording.log("cost_decision", {"cost": {"input_tokens": 18_000}, "metrics": {}})
    recording.log("model_request", LOST)
    assert bill(recording.trace()) == [(100, 8000, 900, 0, 5), (100, 8000, 0, 900, 5)]


def test_the_files_beside_the_tape_name_the_session_and_are_not_billed_again(recording, tmp_path):
    recording.step(100).event("assistant_completed", cost={"input_tokens": 100})
    trace = recording.trace(branch="main", cwd="/work")
    assert trace.threads[["session", "project"]].tolist() == [(digest("one"), digest("/work"))]
    assert trace.requests["branch"].tolist() == [digest("main")]
    for name in ("events.jsonl", "metadata.json"):
        assert read_file(tmp_path / name, named=False).files["status"].tolist() == [FileStatus.IGNORED]


def test_an_export_has_the_keys_of_its_folder_and_needs_its_tape(recording, read):
    recording.step(100).event("session_resumed")
    export = {"metadata": {}, "events": recording.events, "event_warnings": 2}
    trace = read(as_document(export | {"replay": {"events": tape_lines(recording.tape), "warnings": 1}}))
    assert (trace.requests["key"], trace.files["skipped_lines"]) == (recording.trace().requests["key"], 3)
    with pytest.raises(InputError, match="no replay tape"):
        read(as_document(export | {"replay": None}))


def test_a_receipt_becomes_a_copy_of_its_original_and_only_the_baseline_grows(recording):
    recording.step(1000, READ, WHOLE).step(2400, READ, RECEIPT).step(2470)
    kept_out, trace = len(WHOLE) - len(RECEIPT), recording.trace()
    assert recording.restored() == [0, 0, kept_out]
    assert results(trace)[["bytes", "digest"]].tolist() == [(len(WHOLE), digest(FILE))] * 2
    assert trace.requests["input_tokens"].tolist() == [1000, 2400, 2470]
    assert trace.requests["prompt_tokens"][2] - 2470 == pytest.approx(kept_out / 3.3, rel=0.15)


def test_a_receipt_for_another_sessions_result_takes_its_recorded_size(recording):
    receipt = output(receipt_stub=True, same_as_call_id="elsewhere", original_model_output_bytes=7000)
    assert recording.step(1000, READ, receipt).step(1100).restored() == [0, 7000 - len(receipt)]


def test_a_spill_and_a_receipt_for_part_of_a_read_are_not_undone(recording):
    part = output(receipt_stub=True, resident_read=True, same_as_call_id="c0")
    spill = output(spilled=True, total_bytes=90_000, preview="head")
    recording.step(1000, READ, WHOLE).step(2400, READ, part).step(2470, ("shell", {}), spill).step(2550)
    assert recording.restored() == [0] * 4
    assert recording.trace().links["kind"].tolist() == [LinkKind.POINTER]


def test_a_held_back_result_is_restored_unless_the_call_was_run_again(recording):
    recording.step(1000, READ, HELD_BACK).step(1100)
    assert recording.restored() == [0, 20_000 - len(HELD_BACK)]
    assert results(recording.trace())[["bytes", "failed"]].tolist() == [(20_000, False)]
    assert recording.step(1110, READ, WHOLE).step(2500).restored() == [0] * 4


def test_a_mask_is_undone_once_whether_an_event_or_a_request_shows_it(recording):
    masked = WHOLE[:1000] + TRIMMED + WHOLE[1500:]
    saved = 500 - len(TRIMMED)
    recording.step(1000, READ, WHOLE).step(2400)
    recording.event("context_expired_masked", masked_call_ids=["c0"], bytes_saved=saved)
    assert recording.step(2300).step(2320, input=sent(masked)).restored() == [0, 0, saved, saved]
    assert changes(recording.trace()) == ["NONE"] * 4
    recording.events.clear()
    assert recording.restored() == [0, 0, 0, saved]


def test_a_view_cleared_after_a_write_is_a_mask(recording):
    recording.step(1000, READ, WHOLE).step(2400, ("write_file", READ[1]), output()).step(1200, input=sent(TRIMMED))
    assert recording.restored() == [0, 0, len(WHOLE) - len(TRIMMED)]


@pytest.mark.parametrize("shown_by", ["event", "request"])
def test_a_trim_is_not_undone(shown_by, recording):
    recording.step(1000, READ, WHOLE).step(2400, READ, RECEIPT)
    if shown_by == "event":
        recording.event("context_micro_compacted", cleared_call_ids=["c0", "c1"])
        recording.step(2500)
    else:
        second = {"type": "function_call_output", "data": {"call_id": "c1", "output": TRIMMED}}
        recording.step(2500, input=[*sent(TRIMMED), second])
    assert recording.restored() == [0, 0, 0]
    assert "TOOL_RESULT" not in dict(prompt(recording.trace(), 2))


@pytest.mark.parametrize("shown_by", ["event", "request"])
def test_a_compaction_replaces_the_history_and_what_was_restored_in_it(shown_by, recording):
    recording.step(1000, READ, WHOLE).step(2400, READ, RECEIPT).step(2470)
    if shown_by == "event":
        recording.event("context_compacted", conversation=[{"type": "user_text", "text": "so far"}])
        recording.step(1010)
    else:
        recording.step(1010, input=[{"type": "user_text", "data": "so far"}])
    assert recording.restored()[3] == 0
    assert (changes(recording.trace())[3], prompt(recording.trace(), 3)) == ("COMPACTION", [("USER", 6)])


def test_a_fork_starts_with_its_parents_history(recording):
    assert prompt(recording.step(2400, input=sent(WHOLE)).trace(), 0)[-1] == ("TOOL_RESULT", len(WHOLE))


def test_deferred_tools_are_in_the_baseline_from_the_start(tmp_path):
    core, loader = {"name": "grep"}, {"name": "load_tool_schema"}
    fetch, notes_row = {"name": "webfetch", "description": "x" * 900}, "- notes | capability=read | Recall notes."
    index = f"<tools_index>\n{notes_row}\n- webfetch | capability=network | Fetch.\n</tools_index>"
    recording = Recording(tmp_path, instructions="Be brief." + index, tools=[loader, core])
    recording.step(100, ("load_tool_schema", {"name": "webfetch"}), output()).step(400)
    recording.step(410, instructions="Be brief." + index, tools=[loader, core, fetch]).event("session_resumed")
    trace = recording.step(170).trace()
    loaded = len(notes_row) + 300 - len(index) - len(compact(loader))
    waiting = loaded + len(compact(fetch))
    assert recording.restored() == [waiting, loaded, loaded, waiting]
    assert [trace.name(tool) for tool in trace.tools["tool"]] == ["grep", "notes", "webfetch"]
    assert not trace.requests["opening_change"].any()
    assert not trace.threads["defers_tools"][0]


def test_with_no_whole_request_deferral_is_not_claimed_and_the_model_is_the_sessions(recording):
    recording.next_request = {}
    trace = recording.step(100).trace(model=MODEL)
    assert (trace.threads["defers_tools"][0], trace.name(trace.requests["model"][0])) == (True, MODEL)


def test_edits_match_numbered_and_escaped_reads_but_a_dry_run_is_no_edit(tmp_path):
    patches = [{"path": "a.py", "search": "value_1 = 1\nvalue_2 = 2", "replace": "pass"}]
    for dry_run, links in ((False, [LinkKind.EDIT]), (True, [])):
        edit = ("apply_patch", {"patches": patches, "dry_run": dry_run})
        recording = Recording(tmp_path).step(1000, READ, WHOLE).step(2400, edit, output()).step(2500)
        assert recording.trace().links["kind"].tolist() == links


def test_a_searchs_timing_does_not_hide_a_repeat(recording):
    for elapsed in (3, 4):
        found = output(matches=[{"path": "a.py", "line": 1, "text": "x"}], metadata={"elapsed_ms": elapsed})
        recording.step(elapsed * 100, ("grep", {}), found)
    assert results(recording.step(500).trace())["digest"].tolist() == [digest("a.py:1:x")] * 2


def test_a_planners_call_and_a_lost_result_are_in_the_prompt(recording):
    recording.step(100).log("tool_call", {"call": {"call_id": "p", "name": "repo_map", "arguments": {}}})
    recording.log("tool_result", LOST)
    assert prompt(recording.step(25_000).trace(), 1)[-2:] == [("TOOL_CALL", 10), ("TOOL_RESULT", 140_000 // 2)]


HAIKU_SUM = {"input_tokens": 50_000, "cached_input_tokens": 40_000}
LEDGER = {"haiku": {"model": "claude-haiku-4-5", "main": {"input_tokens": 7}, "subagent": HAIKU_SUM}}


@pytest.mark.parametrize("ledger", [{}, LEDGER], ids=["events", "ledger"])
def test_a_subagents_sum_is_billed_once_at_its_own_model(recording, ledger):
    recording.step(100).event("subagent_completed", model="claude-haiku-4-5", metrics={"provider": HAIKU_SUM})
    recording.log("cost_decision", {"metrics": {"subagent_calls": 1, "model_ledger": ledger}})
    assert recorded(recording.save()).input_usd == pytest.approx((100 * 3 + 10_000 * 1 + 40_000 * 0.1) / 1e6)
    assert recording.trace().requests["unlogged_calls"].tolist() == [0]


def test_a_subagent_with_no_sum_and_a_full_log_make_the_bill_a_floor(recording):
    recording.step(100).log("cost_decision", {"metrics": {"subagent_calls": 1}})
    assert recording.trace(status="truncated").requests["unlogged_calls"].tolist() == [2]


def test_the_lost_end_of_a_full_log_is_billed_from_the_sessions_total(recording):
    tape = recording.step(100).save(status="truncated", model=MODEL, metrics={"provider": {"input_tokens": 900}})
    assert recorded(tape).input_tokens == 900


def test_a_line_of_another_version_is_counted(recording, read):
    lines = tape_lines(recording.step(100).step(200).tape)
    lines[-1]["schema_version"] = 2
    trace = read(as_lines(lines))
    assert (len(trace.requests), trace.files["skipped_lines"][0]) == (1, 1)


def test_the_usual_folders_are_the_indexed_workspaces_and_this_one(home, monkeypatch):
    (home / "squeezy/sessions").mkdir(parents=True)
    (home / "squeezy/sessions/index.jsonl").write_bytes(as_lines([{"workspace_root": "/shop"}] * 2))
    (home / ".squeezy/sessions").mkdir(parents=True)
    (home / ".squeezy/sessions/index.jsonl").write_bytes(as_lines([{"cwd": "/older"}]))
    monkeypatch.setenv("XDG_STATE_HOME", str(home))
    roots = Path("/shop"), Path("/older"), Path.cwd()
    assert set(squeezy.usual_folders()) == {root / ".squeezy/sessions" for root in roots}


def test_replaying_receipts_gives_back_about_the_recorded_bill_and_no_more(recording):
    recording.step(1000, READ, WHOLE).step(2400, READ, RECEIPT).step(2470).step(2480)
    result = replay(recording.save(), cache=["off"], layers=["receipts"], prices=["recorded"], workers=1)
    without, with_receipts = (scenario.input_tokens for scenario in result.scenarios)
    assert result.recorded.input_tokens == 1000 + 2400 + 2470 + 2480
    assert without - result.recorded.input_tokens > 2 * 1000
    # Two requests carry our receipt: its framing, and 200 bytes at no less than two a token.
    assert 0 <= with_receipts - result.recorded.input_tokens <= 2 * (FRAMING + 200 / 2)
