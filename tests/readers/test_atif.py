import json

import pytest
from formats import as_document
from reading import bill, prompt, read_corpus, recorded, results, totals

from sqz_sim.trace import ThreadKind, digest


def trajectory(*steps, **fields):
    agent = {"name": "helper", "model_name": "claude-sonnet-4-6"} | fields.pop("agent", {})
    return {"schema_version": "ATIF-v1.8", "session_id": "one", "agent": agent, "steps": list(steps)} | fields


def document(*steps, **fields):
    return as_document(trajectory(*steps, **fields))


def user(text):
    return {"source": "user", "message": text}


def reply(tokens, **fields):
    metrics = {"prompt_tokens": tokens, "completion_tokens": 5} if tokens else None
    return {"source": "agent", "message": "ok", "metrics": metrics} | fields


def calling(name, arguments, **result):
    call = {"tool_call_id": "c", "function_name": name, "arguments": arguments}
    return {"tool_calls": [call], "observation": {"results": [result]}}


def delegating(**reference):
    return calling("task", {}, content="found", subagent_trajectory_ref=[reference])


def test_the_corpus_totals_match_the_steps_metrics(corpus):
    steps = [step for path in (corpus / "atif").glob("*/*") for step in json.loads(path.read_bytes())["steps"]]
    logged = sum(step["metrics"]["prompt_tokens"] for step in steps if "metrics" in step)
    trace = read_corpus(corpus / "atif", "atif")
    assert sum(totals(trace)[:4]) == logged
    assert {trace.name(agent) for agent in trace.threads["agent"]} == {"terminus-2", "openhands"}


def test_reads_and_writes_are_parts_of_the_prompt(read):
    extra = {"cache_creation_input_tokens": 300, "cache_creation": {"ephemeral_1h_input_tokens": 200}}
    metrics = {"prompt_tokens": 1000, "cached_tokens": 690, "completion_tokens": 5, "extra": extra}
    assert bill(read(document(reply(0, metrics=metrics)))) == [(10, 690, 100, 200, 5)]


def test_leading_system_steps_and_definitions_are_the_opening(read):
    tools = {"tool_definitions": [{"type": "function", "function": {"name": "think", "description": "Think."}}]}
    trace = read(document({"source": "system", "message": "Be brief."}, user("hi"), reply(100), agent=tools))
    assert [kind for kind, _ in prompt(trace, 0)] == ["TOOL_DEFINITIONS", "SYSTEM", "USER"]
    assert [trace.name(tool) for tool in trace.tools["tool"]] == ["think"]


def test_without_any_metrics_requests_are_estimated_unless_no_model_was_called(read):
    trace = read(document(user("hi"), reply(0), reply(0, llm_call_count=0), reply(0)))
    assert trace.requests["estimated"].tolist() == [True, True]


def test_summed_metrics_are_shared_among_their_calls(read):
    assert bill(read(document(reply(301, llm_call_count=3)))) == [
        (100, 0, 0, 0, 1),
        (100, 0, 0, 0, 2),
        (101, 0, 0, 0, 2),
    ]


def test_copied_context_is_in_the_prompt_but_not_on_the_bill(read):
    trace = read(document(user("hi"), reply(100, is_copied_context=True), reply(200)))
    assert bill(trace) == [(200, 0, 0, 0, 5)]
    assert prompt(trace, 0) == [("USER", 2), ("ASSISTANT", 2)]


def test_a_compaction_replaces_the_history(read):
    extra = {"context_management": {"type": "compaction", "boundary": "replace"}}
    step = {"source": "system", "extra": extra, "observation": {"results": [{"content": "so far"}]}}
    trace = read(document(user("hi"), reply(100), step, reply(100)))
    assert prompt(trace, 1) == [("SUMMARY", 6)]
    assert trace.requests["unlogged_calls"].tolist() == [0, 1]


def test_an_embedded_subagent_is_a_thread_named_by_its_result(read):
    inner = trajectory(reply(50), trajectory_id="inner")
    trace = read(document(reply(100, **delegating(trajectory_id="inner")), reply(200), subagent_trajectories=[inner]))
    assert trace.threads[["kind", "subagent"]].tolist() == [
        (ThreadKind.MAIN, 0),
        (ThreadKind.SUBAGENT, digest("inner")),
    ]
    assert results(trace)["digest"].tolist() == [digest("inner")]
    assert not trace.requests["unlogged_calls"].any()


def test_named_files_are_read_once_with_the_keys_that_they_have_alone(read):
    inner = read(document(reply(50), session_id="inner"), "inner.json")
    read(document(reply(300), continued_trajectory_ref="main.json"), "more.json")
    main = document(reply(100, **delegating(trajectory_path="inner.json")), continued_trajectory_ref="more.json")
    trace = read(main, "main.json")
    assert trace.requests["input_tokens"].tolist() == [100, 50, 300]
    assert trace.requests["key"][1] == inner.requests["key"][0]


def test_a_file_that_is_missing_or_outside_the_folder_is_counted_and_not_read(read, tmp_path):
    read(document(reply(50)), "outside.json")
    (tmp_path / "job").mkdir()
    steps = (reply(100, **delegating(trajectory_path=name)) for name in ("gone.json", "../outside.json"))
    requests = read(document(*steps), "job/main.json").requests
    assert requests[["input_tokens", "unlogged_calls"]].tolist() == [(100, 2), (100, 0)]


def test_a_sidechain_is_a_thread_of_its_own(read):
    trace = read(document(reply(100), reply(50, extra={"is_sidechain": True}), reply(200)))
    assert trace.requests[["thread", "input_tokens"]].tolist() == [(0, 100), (0, 200), (1, 50)]


def test_an_edit_that_reports_an_error_changes_no_view(read):
    view = calling("str_replace_editor", {"command": "view", "path": "/a"}, content="x = 1")
    edit = {"command": "str_replace", "path": "/a", "old_str": "x = 1", "new_str": "x = 2"}
    for outcome, links in (("Edited.", 1), ("ERROR: no match", 0)):
        steps = reply(100, **view), reply(200, **calling("str_replace_editor", edit, content=outcome)), reply(300)
        assert len(read(document(*steps)).links) == links


def test_an_agent_that_searches_for_tools_already_defers_them(read):
    for tool, defers in (("ToolSearch", True), ("Grep", False)):
        assert read(document(reply(100, **calling(tool, {})))).threads["defers_tools"].tolist() == [defers]


def test_a_number_that_json_lacks_is_passed_over_and_an_unknown_source_is_counted(read):
    trace = read(document(reply(100, logprobs=[float("-inf")]), reply(200, source="robot")))
    assert (bill(trace), trace.files["skipped_lines"][0]) == ([(100, 0, 0, 0, 5)], 1)


@pytest.mark.parametrize(
    ("agent", "version", "extra", "counts"),
    [
        ("opencode", "1.14.0", {"cache_write_tokens": 300, "reasoning_tokens": 4}, (400, 600, 300, 0, 9)),
        ("opencode", "1.2.16", {"reasoning_tokens": 4}, (400, 600, 0, 0, 5)),
        ("opencode-v2", "2.5.1", {"cache_write_tokens": 300, "reasoning_tokens": 4}, (400, 600, 300, 0, 9)),
        ("openclaw", "1", {"cache_write_tokens": 300}, (400, 600, 300, 0, 5)),
        ("pi", "1.12.0", {"cache_write_tokens": 300, "reasoning_tokens": 4}, (100, 600, 300, 0, 5)),
        ("codex", "0.150.0", {"cache_write_input_tokens": 300, "total_tokens": 1005}, (100, 600, 300, 0, 5)),
        ("kimi-cli", "1", {"input_cache_creation": 300}, (100, 600, 300, 0, 5)),
        ("mini-swe-agent", "2", {"prompt_tokens_details": {"cache_creation_tokens": 300}}, (100, 600, 300, 0, 5)),
        ("another", "1", {"cache_write_tokens": 900}, (400, 600, 900, 0, 5)),
    ],
)
def test_writes_and_reasoning_are_read_as_each_converter_gives_them(read, agent, version, extra, counts):
    metrics = {"prompt_tokens": 1000, "cached_tokens": 600, "completion_tokens": 5, "extra": extra}
    assert bill(read(document(reply(0, metrics=metrics), agent={"name": agent, "version": version}))) == [counts]


def test_the_host_and_tier_are_passed_on(read):
    metrics = {"prompt_tokens": 1000, "extra": {"service_tier": "priority"}}
    trace = read(document(reply(0, metrics=metrics, model_name="azure/gpt-5.4")))
    assert trace.name(trace.requests["variant"][0]) == "host=azure,service_tier=priority"


def final(prompt, output, **fields):
    return {"final_metrics": {"total_prompt_tokens": prompt, "total_completion_tokens": output} | fields}


def test_what_only_the_final_metrics_hold_is_billed_for_each_trial(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.json").write_bytes(document(user(name), reply(1000), **final(1300, 25)))
    found = recorded(tmp_path)
    assert (found.requests, found.input_tokens, found.output_tokens) == (2, 2600, 50)


def test_final_metrics_are_spread_over_steps_that_have_no_prompt_count(read):
    steps = [reply(0, metrics={"completion_tokens": output}) for output in (10, 30)]
    stated = final(9000, 40, total_cached_tokens=4000, extra={"cache_write_tokens": 1000})
    trace = read(document(user("a"), *steps, **stated))
    assert totals(trace) == [4000, 4000, 1000, 0, 40]
    assert trace.requests["output_tokens"].tolist() == [10, 30]


def test_a_continuations_running_total_is_billed_once(tmp_path):
    first = document(user("a"), reply(1000), continued_trajectory_ref="next.json", **final(1000, 5))
    second = document(reply(0, is_copied_context=True), reply(500), session_id="one-cont-1", **final(1600, 10))
    (tmp_path / "first.json").write_bytes(first)
    (tmp_path / "next.json").write_bytes(second)
    assert recorded(tmp_path).input_tokens == 1600
