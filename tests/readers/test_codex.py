import itertools
import json

import pytest
from formats import as_lines
from reading import read_file, recorded, results

from sqz_sim.readers import codex
from sqz_sim.readers.codex_tools import Output, script_use, unwrap
from sqz_sim.trace import Action, Kind, LinkKind, PrefixChange, ThreadKind, Trace

CODE = "\n".join(f"line_{n} = compute(rate={n}, rounding=HALF_EVEN)" for n in range(40))
EARLIER, OWN, LATER = (f"019e0000-000{n}-7000-8000-000000000000" for n in (1, 2, 3))
START_MS = 1_780_304_400_000  # 2026-06-01T09:00:00Z
_totals = itertools.count(1)


def meta(**fields):
    return "session_meta", {"id": OWN, "cwd": "/shop"} | fields


def context(**fields):
    return "turn_context", {"model": "gpt-5.4"} | fields


def event(kind, **fields):
    return "event_msg", {"type": kind} | fields


def says(role, text="Go on."):
    return "response_item", {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}


def runs(command):
    call = {"type": "function_call", "name": "exec_command", "call_id": "c", "arguments": json.dumps({"cmd": command})}
    return "response_item", call


def patches(old):
    patch = f"*** Begin Patch\n*** Update File: a.py\n@@\n-{old}\n+new\n*** End Patch"
    return "response_item", {"type": "custom_tool_call", "name": "apply_patch", "call_id": "c", "input": patch}


def returns(output):
    return "response_item", {"type": "function_call_output", "call_id": "c", "output": output}


def wrapped(body, chunk="a1", status="exited with code 0"):
    return returns(f"Chunk ID: {chunk}\nWall time: 0.2 seconds\nProcess {status}\nOutput:\n{body}")


def count(prompt, **fields):
    last = {"input_tokens": prompt, "output_tokens": 20} | fields
    return event("token_count", info={"last_token_usage": last, "total_token_usage": {"input_tokens": next(_totals)}})


def turn(prompt, **fields):
    return [says("user"), says("assistant"), count(prompt, **fields)]


@pytest.fixture
def read(tmp_path):
    def read(*entries, seconds_apart=1):
        lines = [
            {"timestamp": START_MS + n * seconds_apart * 1000, "ordinal": n, "type": kind, "payload": payload}
            for n, (kind, payload) in enumerate(entries)
        ]
        (path := tmp_path / "rollout.jsonl").write_bytes(as_lines(lines))
        return read_file(path)

    return read


def prompts(trace):
    return trace.requests["prompt_tokens"].tolist()


@pytest.mark.parametrize("place", [0, 1, 2], ids=["before the reply", "before the result", "after the result"])
def test_a_request_is_the_same_wherever_its_count_stands(read, place):
    first, second = [runs("make"), returns("x" * 400)], [says("assistant")]
    first.insert(place, count(2000))
    second.insert(min(place, 1), count(2130))
    trace = read(meta(), context(), says("user"), *first, *second)
    history = trace.blocks[trace.blocks["kind"] >= Kind.USER]
    assert history[["kind", "first"]].tolist() == [(Kind.USER, 0), (Kind.TOOL_CALL, 1), (Kind.TOOL_RESULT, 1)]
    # A request starts at its last input: line 2, then the result.
    assert (trace.requests["time_ms"] - START_MS).tolist() == [2000, 4000 if place == 2 else 5000]


def test_repeated_empty_and_mirrored_counts_are_not_requests(read):
    first, second = count(2000), count(2100)
    record = "token_usage_record", {"response_id": "r", "usage": second[1]["info"]["last_token_usage"]}
    entries = [says("user"), says("assistant"), first, first, event("token_count", info=None)]
    assert prompts(read(meta(), *entries, says("user"), says("assistant"), record, second, record)) == [2000, 2100]


def test_a_line_with_an_integer_past_64_bits_is_read(read):
    assert prompts(read(meta(), event("agent_message", message=2**70), *turn(2000))) == [2000]


def test_reads_and_writes_are_inside_the_input_count(read):
    (request,) = read(meta(), *turn(9031, cached_input_tokens=8830, cache_write_input_tokens=199)).requests
    assert request[["input_tokens", "cache_read_tokens", "cache_write_short_tokens"]].tolist() == (2, 8830, 199)


@pytest.mark.parametrize(
    ("fields", "own_start"),
    [
        ({"forked_from_id": EARLIER}, event("task_started", turn_id=LATER)),
        ({"subagent_history_start_ordinal": 6}, context()),
    ],
)
def test_a_fork_carries_its_parents_history_and_bills_only_its_own(read, fields, own_start):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": EARLIER}}}
    copied = [meta(id=EARLIER), event("task_started", turn_id=EARLIER), *turn(2000)]
    trace = read(meta(source=source, **fields), *copied, own_start, *turn(2100), seconds_apart=0)
    assert prompts(trace) == [2100]
    assert trace.blocks["kind"][trace.blocks["kind"] >= Kind.USER].tolist() == [Kind.USER, Kind.ASSISTANT, Kind.USER]
    assert (trace.threads["kind"][0], trace.name(trace.threads["session"][0])) == (ThreadKind.SUBAGENT, EARLIER)


def test_a_fork_without_turn_ids_ends_its_copy_when_time_passes(read):
    # Lines are 0.25 s apart, so those up to the fourth after the first are copies.
    entries = meta(forked_from_id=EARLIER), meta(id=EARLIER), *turn(2000), *turn(2100)
    assert prompts(read(*entries, seconds_apart=0.25)) == [2100]


def test_compaction_replaces_the_history_and_its_own_call_is_counted_as_unlogged(read):
    compacted = "compacted", {"message": "", "replacement_history": [says("user")[1], {"type": "compaction"}]}
    trace = read(meta(), *turn(9000), compacted, count(0, output_tokens=0), *turn(9000))
    assert trace.requests[["history_change", "unlogged_calls"]].tolist() == [
        (PrefixChange.NONE, 0),
        (PrefixChange.COMPACTION, 1),
    ]


def test_a_rollback_returns_to_the_start_of_the_turn(read):
    trace = read(meta(), *turn(2000), *turn(2030), event("thread_rolled_back", num_turns=1), *turn(2030))
    assert trace.requests[["history_change", "extends"]].tolist()[2] == (PrefixChange.REWIND, 0)


def test_an_interrupted_reply_stays_in_the_history(read):
    trace = read(meta(), says("user"), runs("make"), returns("aborted by user"), *turn(2000))
    assert trace.requests["unlogged_calls"].tolist() == [1]
    assert results(trace)["failed"].tolist() == [True]


def test_reasoning_has_its_recorded_size_and_leaves_at_the_next_user_message(read):
    thinks = count(2000, output_tokens=720, reasoning_output_tokens=700)
    entries = [says("user"), runs("make"), thinks, returns("ok"), says("assistant"), count(2730), *turn(2050)]
    trace = read(meta(), context(), *entries)
    assert trace.blocks[trace.blocks["kind"] == Kind.THINKING][["tokens", "first", "end"]].tolist() == [(700, 1, 2)]
    assert results(trace)["end"].tolist() == [3]


def test_reads_match_without_their_wrapper_and_only_a_successful_patch_links_to_them(read):
    steps = [
        (runs("cat a.py"), wrapped(CODE, "a1")),
        (runs("sed -n '1,40p' /shop/a.py"), wrapped(CODE, "b2")),
        (runs("cat a.py"), wrapped(CODE, status="running with session ID 7")),
        (patches("line_3 = compute(rate=3, rounding=HALF_EVEN)"), returns("apply_patch verification failed: no")),
        (patches("line_4 = compute(rate=4, rounding=HALF_EVEN)"), returns("Success.")),
    ]
    entries = [entry for n, (call, result) in enumerate(steps) for entry in (call, count(2000 + 500 * n), result)]
    trace = read(meta(), context(), says("user"), *entries, says("assistant"), count(4500))
    first, second, unfinished = results(trace)["digest"][:3]
    assert first == second != unfinished == 0
    assert trace.links["kind"].tolist() == [LinkKind.REREAD, LinkKind.EDIT, LinkKind.EDIT]


def test_a_result_is_as_long_as_the_model_received_it(read):
    limited = context(truncation_policy={"mode": "tokens", "limit": 1000})
    entries = says("user"), runs("make"), count(2000), returns("x" * 9000), says("assistant"), count(3300)
    assert results(read(meta(), limited, *entries))["bytes"].tolist() == [1000 * 4 * 1.2 + len("…truncated…".encode())]


def test_instructions_deferral_and_tier_are_noted(read):
    search = "response_item", {"type": "tool_search_call", "call_id": "s", "arguments": {}}
    tier = event("thread_settings_applied", thread_settings={"service_tier": "priority"})
    trace = read(meta(base_instructions={"text": "x" * 500}), tier, says("user"), search, count(2000))
    assert trace.blocks["bytes"][trace.blocks["kind"] == Kind.SYSTEM].tolist() == [500]
    assert trace.threads["defers_tools"][0]
    assert trace.name(trace.requests["variant"][0]) == "service_tier=priority"
    assert trace.name(trace.requests["model"][0]) == "codex-unknown-model"


def test_an_early_file_with_no_envelope_or_usage_is_estimated(tmp_path):
    items = [entry[1] for entry in (says("user"), runs("ls"), returns("a.py"), says("assistant"))]
    header = {"id": OWN, "timestamp": "2025-07-01T09:00:00Z", "instructions": None}
    (path := tmp_path / "early.jsonl").write_bytes(as_lines([header, {"record_type": "state"}, *items]))
    assert read_file(path).requests["estimated"].tolist() == [True, True]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"output":"a\\n","metadata":{"exit_code":1,"duration_seconds":0.1}}', Output("a\n", True)),
        ("Exit code: 0\nWall time: 0 seconds\nTotal output lines: 9\nOutput:\n\na", Output("\na")),
        ("Command: a\nb\nChunk ID: f\nWall time: 1 seconds\nProcess exited with code 2\nOutput:\nc", Output("c", True)),
        ('Script completed\nWall time 1 seconds\nOutput:\n{"chunk_id":"f","exit_code":0,"output":"a"}', Output("a")),
        ("Script failed\nWall time 1 seconds\nOutput:\na", Output("a", True)),
        ("Script running with cell ID 3\nWall time 1 seconds\nOutput:\n", Output("", False, True)),
        ('{"output":"a file that happens to be JSON"}', Output()),
    ],
)
def test_wrappers(text, expected):
    assert unwrap(text) == expected


@pytest.mark.parametrize(
    ("script", "action", "path"),
    [
        ('text((await tools.exec_command({cmd:"cat \\"a.py\\"",workdir:"/b"})).output)', Action.READ, "/b/a.py"),
        ('await tools.exec_command({cmd:"cat a.py"}); await tools.exec_command({cmd: other})', Action.SHELL, ""),
        ('await tools.exec_command({cmd:"cat a" + suffix})', Action.SHELL, ""),
        ('await tools.exec_command({cmd:"cat a.py"}); await tools.write_stdin({})', Action.SHELL, ""),
        ('const p = "*** Begin Patch\\n*** Add File: a.py\\n+x"; await tools.apply_patch(p)', Action.EDIT, "/p/a.py"),
    ],
)
def test_scripts(script, action, path):
    use = script_use("exec", script, "/p")
    assert (use.action, use.path) == (action, path)


def test_usual_folders_follow_codex_home(monkeypatch, tmp_path):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    assert codex.usual_folders() == [tmp_path / "sessions", tmp_path / "archived_sessions"]


def test_real_rollouts_add_up_to_an_independent_count(corpus):
    requests = Trace.concat([read_file(path) for path in (corpus / "codex").rglob("*.jsonl")]).requests
    totals = [requests[name].sum() for name in ("input_tokens", "cache_read_tokens", "output_tokens")]
    assert totals == pytest.approx([26_209_544, 496_345_856, 1_703_345], rel=0.001)
    assert len(set(requests["key"])) == len(requests)


@pytest.mark.parametrize(
    ("notes", "output", "received"),
    [
        ({"fallback_token_limit_override": 500}, "x" * 9000, 2000),
        ({"history_truncation_token_limit": 20_000}, "x" * 90_000, 80_000),
        ({"fallback_token_limit_override": 600}, "語" * 1000, 2400),
        (None, "x" * 90_000, 48_000),
    ],
    ids=["own limit", "other name", "bytes not characters", "none logged"],
)
def test_a_result_is_cut_at_its_own_limit(tmp_path, notes, output, received):
    entries = meta(), context(), says("user"), runs("make"), count(2000), returns(output), *turn(30_000)
    lines = [{"type": kind, "payload": payload, "metadata": notes} for kind, payload in entries]
    (path := tmp_path / "rollout.jsonl").write_bytes(as_lines(lines))
    assert results(read_file(path))["bytes"].tolist() == [received + len("…truncated…".encode())]


def save_rollout(folder, thread, entries, first_ordinal=0):
    lines = [
        {"timestamp": START_MS + n, "ordinal": n, "type": kind, "payload": payload}
        for n, (kind, payload) in enumerate(entries, first_ordinal)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / f"rollout-2026-05-07T09-00-00-{thread}.jsonl").write_bytes(as_lines(lines))
    return path


def based_on(thread, end):
    return {"forked_from_id": thread, "history_base": {"thread_id": thread, "end_ordinal_exclusive": end}}


@pytest.mark.parametrize("parent_folder", ["sessions/2026/05/07", "archived_sessions", "elsewhere"])
def test_a_fork_that_points_at_its_parent_has_that_history_and_bills_only_its_own(tmp_path, parent_folder):
    kept = [meta(id=EARLIER), context(), says("user", "a"), says("assistant", "bb"), last := count(2000)]
    save_rollout(tmp_path / parent_folder, EARLIER, [*kept, *turn(2050)])
    own = [meta(**based_on(EARLIER, 5)), last, says("user", "ccc"), says("assistant"), count(2100)]
    trace = read_file(save_rollout(tmp_path / "sessions/2026/06/01", OWN, own, first_ordinal=5))
    assert prompts(trace) == [2100]
    history = trace.blocks["bytes"][trace.blocks["kind"] >= Kind.USER].tolist()
    assert history == ([3] if parent_folder == "elsewhere" else [1, 2, 3])


def test_forks_that_point_at_each_other_are_read_once(tmp_path):
    save_rollout(tmp_path, EARLIER, [meta(id=EARLIER, **based_on(LATER, 9)), *turn(2000)])
    save_rollout(tmp_path, LATER, [meta(id=LATER, **based_on(EARLIER, 9)), *turn(2000)])
    assert prompts(read_file(save_rollout(tmp_path, OWN, [meta(**based_on(EARLIER, 9)), *turn(2100)]))) == [2100]


def test_the_host_and_an_unknown_tier_are_passed_on(read):
    trace = read(meta(model_provider="azure"), context(service_tier="express"), *turn(2000))
    assert trace.name(trace.requests["variant"][0]) == "host=azure,service_tier=express"


@pytest.mark.parametrize("count_first", [False, True])
def test_web_searches_are_counted_but_opened_pages_are_not(read, count_first):
    calls = [("response_item", {"type": "web_search_call", "action": {"type": n}}) for n in ("search", "open_page")]
    reply = [count(2000), *calls] if count_first else [*calls, count(2000)]
    assert read(meta(), says("user"), *reply, *turn(2100)).requests["searches"].tolist() == [1, 0]


def test_the_running_total_gives_the_usage_of_a_lost_line(read, tmp_path):
    def counted(prompt, so_far):
        last, totals = ({"input_tokens": tokens, "output_tokens": tokens // 100} for tokens in (prompt, so_far))
        return says("assistant"), event("token_count", info={"last_token_usage": last, "total_token_usage": totals})

    read(meta(), context(), says("user"), *counted(2000, 2000), says("user"), *counted(2200, 6300))
    found = recorded(tmp_path / "rollout.jsonl")
    assert (found.requests, found.input_tokens, found.output_tokens) == (2, 6300, 63)
    read(meta(), context(), says("user"), *counted(2000, 2000), *counted(2200, 6300), *counted(2100, 4100))
    assert recorded(tmp_path / "rollout.jsonl").input_tokens == 6300


def test_output_that_only_the_total_holds_is_billed(read):
    assert read(meta(), *turn(2000, total_tokens=2300)).requests["output_tokens"].tolist() == [300]
