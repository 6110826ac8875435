import copy
import json

import pytest
from made_up import Chat, code, delegate, read, shell, text
from reading import read_file

from sqz_sim.analyses.replay import replay
from sqz_sim.trace import Kind, PrefixChange, ThreadKind


def bill(path, **options):
    return replay(path, cache=["short"], layers=["none"], prices=["recorded"], **options)


def kinds_at(trace, request):
    blocks = trace.blocks
    live = blocks[(blocks["first"] <= request) & (request < blocks["end"]) & (blocks["kind"] != Kind.UNSEEN)]
    return [Kind(kind) for kind in live["kind"] if kind != Kind.UNSEEN_OPENING]


def replies(chat):
    return [line for line in chat.lines if line["type"] == "assistant"]


def test_a_reply_over_several_lines_is_one_request_with_the_last_output_count(tmp_path):
    chat = Chat().ask().reply(shell("make"), shell("make test"), say="Building.", thinking=50, output=300)
    for line in replies(chat)[:-1]:
        line["message"] = copy.deepcopy(line["message"])
        line["message"]["usage"]["output_tokens"] = 2
    recorded = bill(chat.save(tmp_path)).recorded
    assert (recorded.requests, recorded.output_tokens) == (1, 300)


def test_parallel_results_on_side_branches_all_reach_the_next_request(tmp_path):
    chat = Chat().ask().reply(read("a.py", code(5)), read("b.py", code(5, "b"))).reply()
    first_call, second_call = replies(chat)[:2]
    first_result, second_result = chat.lines[3:5]
    first_result["parentUuid"], second_result["parentUuid"] = first_call["uuid"], second_call["uuid"]
    trace = read_file(chat.save(tmp_path))
    assert kinds_at(trace, 1) == [Kind.USER, *[Kind.TOOL_CALL] * 2, *[Kind.TOOL_RESULT] * 2]


def test_blocks_add_up_to_each_recorded_prompt_even_when_it_shrinks_unmarked(tmp_path):
    chat = Chat().ask().reply(read("a.py", code(500))).reply(shell("make")).reply(prompt=11_000).ask().reply(prompt=900)
    trace = read_file(chat.save(tmp_path))
    blocks = trace.blocks
    totals = [blocks["tokens"][(blocks["first"] <= at) & (at < blocks["end"])].sum() for at in range(4)]
    assert totals == trace.requests["prompt_tokens"].tolist()
    assert blocks["tokens"].min() >= 0
    assert trace.requests["history_change"].tolist() == [0, 0, PrefixChange.HISTORY_EDITED, PrefixChange.HISTORY_EDITED]


def test_growth_that_the_text_cannot_explain_is_unseen(tmp_path):
    chat = Chat().ask().reply(read("a.py", code(10))).reply(prompt=30_000)
    blocks = read_file(chat.save(tmp_path)).blocks
    assert blocks["tokens"][blocks["kind"] == Kind.TOOL_RESULT].item() < 250
    assert blocks["tokens"][blocks["kind"] == Kind.UNSEEN].item() > 19_500


def test_hidden_thinking_is_sized_from_the_output_count(tmp_path):
    chat = Chat().ask().reply(thinking=3000, output=3001).ask(text(10)).reply()
    blocks = read_file(chat.save(tmp_path)).blocks
    assert blocks["tokens"][blocks["kind"] == Kind.THINKING].item() == pytest.approx(3000, abs=5)


def test_an_image_is_not_sized_by_its_characters(tmp_path):
    chat = Chat().ask().reply(read("shot.png", "")).reply(prompt=11_200)
    image = {"type": "image", "source": {"type": "base64", "data": "A" * 400_000}}
    chat.lines[2]["message"]["content"][0]["content"] = [image]
    blocks = read_file(chat.save(tmp_path)).blocks
    assert 1000 < blocks["tokens"][blocks["kind"] == Kind.IMAGE].item() < 1200


def test_a_rewind_drops_the_abandoned_branch_and_still_bills_it(tmp_path):
    chat = Chat().turns(3).rewind(0).turns(1)
    trace = read_file(chat.save(tmp_path))
    assert len(trace.threads) == 1
    assert trace.requests[["history_change", "extends"]][3].item() == (PrefixChange.REWIND, 0)
    assert kinds_at(trace, 3) == [Kind.USER, Kind.ASSISTANT, Kind.USER]


def test_two_branches_that_alternate_each_keep_their_own_cache(tmp_path):
    chat = Chat().turns(2).rewind(0).turns(1).rewind(1).turns(1).rewind(2).turns(1)
    result = bill(chat.save(tmp_path))
    # Prompts: 10,099, then 10,199 on each branch, then 10,299 on each.
    assert result.recorded.requests == 5
    assert result.scenario("short").cache_read_tokens == 2 * 10_099 + 2 * 10_199


def test_a_compaction_keeps_only_the_summary_and_the_lines_it_names(tmp_path):
    chat = Chat().turns(2).ask().reply(read("a.py", code(5)))
    kept = [line["uuid"] for line in chat.lines[-2:]]
    for metadata in (
        {"preservedMessages": {"uuids": kept}},
        {"preservedSegment": {"headUuid": kept[0], "tailUuid": kept[1]}},
    ):
        compacted = copy.copy(chat)
        compacted.lines = list(chat.lines)
        compacted.compact().reply(prompt=10_300)
        compacted.lines[-3]["compactMetadata"] = metadata
        trace = read_file(compacted.save(tmp_path))
        assert kinds_at(trace, 3) == [Kind.SUMMARY, Kind.TOOL_CALL, Kind.TOOL_RESULT]
        assert trace.requests["unlogged_calls"].sum() == 1


def test_a_microcompaction_blanks_the_results_that_it_lists(tmp_path):
    chat = Chat().ask().reply(read("a.py", code(500))).reply(read("b.py", code(5)))
    call = replies(chat)[0]["message"]["content"][0]["id"]
    chat._add("system", None, "", subtype="microcompact_boundary", microcompactMetadata={"compactedToolIds": [call]})
    trace = read_file(chat.reply(prompt=10_300).save(tmp_path))
    assert kinds_at(trace, 2) == [Kind.USER, Kind.TOOL_CALL, Kind.TOOL_CALL, Kind.TOOL_RESULT]


def test_each_microcompaction_shares_the_history_before_the_first_result_that_it_takes(tmp_path):
    chat = Chat().ask(text(100))
    for name in "abcdefgh":
        chat.reply(shell(f"make {name}", text(500)))
    calls = [line["message"]["content"][0]["id"] for line in replies(chat)]
    for taken in ([6, 3], [1], [3, 5], [0, 7]):
        listed = {"compactedToolIds": [calls[number] for number in taken]}
        chat._add("system", None, "", subtype="microcompact_boundary", microcompactMetadata=listed)
        chat.reply(prompt=chat.tokens - 400)
    trace = read_file(chat.save(tmp_path))
    blocks, results = trace.blocks, (trace.blocks["kind"] == Kind.TOOL_RESULT).nonzero()[0]
    assert blocks["end"][results].tolist() == [11, 9, 12, 8, 12, 10, 8, 11]
    for request, first in zip(range(8, 12), results[[3, 1, 5, 0]], strict=True):
        before = blocks[1:first]
        assert trace.requests["shared_tokens"][request] == before["tokens"][before["end"] > request].sum()


def test_a_file_brings_its_subagents_and_a_missing_one_makes_the_bill_a_floor(tmp_path):
    chat = Chat().ask().reply(delegate("here"), delegate("gone")).reply()
    chat.subagent("here").turns(2)
    result = bill(chat.save(tmp_path))
    assert sorted((thread.kind, thread.requests) for thread in result.threads) == [("main", 2), ("subagent", 2)]
    assert (result.inputs.missing_subagents, result.at_least) == (1, True)


def test_inline_subagents_are_threads_of_their_own(tmp_path):
    chat = Chat().turns(1)
    for name in ("one", "two"):
        chat.lines += [line | {"agentId": None} for line in Chat(agent=name).turns(2).lines]
    trace = read_file(chat.turns(1).save(tmp_path))
    assert trace.threads["kind"].tolist() == [ThreadKind.MAIN, ThreadKind.SUBAGENT, ThreadKind.SUBAGENT]
    assert trace.requests["thread"].tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("own_file", [False, True])
def test_usage_nested_in_progress_lines_is_billed_once(tmp_path, own_file):
    chat = Chat().ask().reply(delegate("inner"))
    inner = chat.subagent("inner").turns(3)
    for line in inner.lines:
        chat._add("progress", None, "", data={"type": "agent_progress", "agentId": "inner", "message": line})
    chat.subagents = chat.subagents * own_file
    result = bill(chat.reply().save(tmp_path))
    assert (result.recorded.requests, result.inputs.missing_subagents) == (2 + 3, 0)


def test_each_advisor_iteration_is_priced_as_its_own_model(tmp_path):
    chat = Chat().ask().reply()
    passes = [
        {"type": "message", "input_tokens": 1000, "output_tokens": 10},
        {"type": "advisor_message", "model": "claude-opus-4-6", "input_tokens": 2000, "output_tokens": 100},
        {"type": "message", "input_tokens": 1200, "output_tokens": 20},
    ]
    replies(chat)[0]["message"]["usage"] = {"input_tokens": 2200, "output_tokens": 30, "iterations": passes}
    recorded = bill(chat.save(tmp_path)).recorded
    assert recorded.requests == 3
    assert recorded.usd == pytest.approx((2200 * 3 + 30 * 15 + 2000 * 5 + 100 * 25) / 1e6)


def test_a_resume_under_a_new_session_bills_the_copies_to_the_first(tmp_path):
    first = Chat(session="first").turns(2)
    first.save(tmp_path)
    first.lines, first.session = [line | {"sessionId": "a-resume"} for line in first.lines], "a-resume"
    first.turns(1).save(tmp_path)
    result = bill(tmp_path, by="session")
    assert {group.name: group.recorded.requests for group in result.groups} == {"first": 2, "a-resume": 1}
    assert result.scenario("short").cache_write_short_tokens == 10_299
    assert result.inputs.copied_requests == 2


def test_synthetic_replies_and_unknown_lines_are_neither_requests_nor_skips(tmp_path):
    chat = Chat().turns(1).switch("<synthetic>").turns(1).switch("claude-sonnet-4-6").turns(1)
    chat.lines.insert(2, {"type": "api-request-blob", "message": {"content": 7, "usage": "none"}})
    result = bill(chat.save(tmp_path))
    assert (result.recorded.requests, result.skipped_lines, len(result.threads)) == (2, 0, 1)


def test_two_objects_on_a_line_are_both_read_and_a_broken_line_is_counted(tmp_path):
    path = Chat().turns(3).save(tmp_path)
    lines = path.read_text().splitlines()
    path.write_text("\n".join(["// a comment", lines[0] + lines[1], *lines[2:5], lines[5][:80]]))
    result = bill(path)
    assert (result.recorded.requests, result.skipped_lines, result.inputs.skipped[0].first_line) == (2, 2, 1)


def test_a_missing_parent_falls_back_to_file_order_and_a_loop_of_parents_ends(tmp_path):
    chat = Chat().turns(3)
    chat.lines[2]["parentUuid"] = "nowhere"
    chat.lines[0]["parentUuid"] = chat.lines[0]["uuid"]
    assert read_file(chat.save(tmp_path)).requests["thread"].tolist() == [0, 0, 0]


def test_a_placeholder_output_count_makes_the_bill_a_floor(tmp_path):
    chat = Chat().ask().reply(say=text(500), output=2)
    assert not bill(chat.save(tmp_path)).at_least
    replies(chat)[0]["message"]["stop_reason"] = None
    assert bill(chat.save(tmp_path)).inputs.placeholder_outputs == 1


def test_the_stream_json_output_of_a_headless_run_is_read(tmp_path):
    main, inner = Chat().turns(2), Chat(agent="inner").turns(1)
    lines = [(line, None) for line in main.lines]
    lines[2:2] = [(line, "toolu_1") for line in inner.lines]
    stream = [
        {"type": line["type"], "message": line["message"], "parent_tool_use_id": call, "session_id": "run"}
        for line, call in lines
    ]
    path = tmp_path / "out.jsonl"
    path.write_text("\n".join(map(json.dumps, [{"type": "system", "subtype": "init"}, *stream])))
    result = bill(path)
    assert sorted((thread.session, thread.kind, thread.requests) for thread in result.threads) == [
        ("run", "main", 2),
        ("run", "subagent", 1),
    ]
    assert result.inputs.untimed_requests == 3


def through_gateway(chat, request_id):
    for line in replies(chat):
        line["message"]["id"], line["requestId"] = "msg_gateway", request_id
    return chat


@pytest.mark.parametrize(
    ("request_id", "prompts"), [(None, [9000, 9000, 9000]), (None, [7000, 8000, 12_000]), ("r", [7000, 8000, 12_000])]
)
def test_turns_stay_apart_when_a_gateway_reuses_its_ids(tmp_path, request_id, prompts):
    chat = Chat(window=None)
    for prompt in prompts:
        chat.ask().reply(prompt=prompt)
    recorded = bill(through_gateway(chat, request_id).save(tmp_path)).recorded
    assert (recorded.requests, recorded.input_tokens) == (3, 27_000)


def test_sessions_stay_apart_when_a_gateway_reuses_its_ids(tmp_path):
    for session, prompt in (("one", 7000), ("two", 8000)):
        through_gateway(Chat(window=None, session=session).ask().reply(prompt=prompt), "r").save(tmp_path)
    assert bill(tmp_path).recorded.input_tokens == 15_000


@pytest.mark.parametrize("early_usage", [{}, {"usage": {"input_tokens": 0}, "stop_reason": None}])
def test_a_result_between_the_lines_of_a_gateways_reply_does_not_split_it(tmp_path, early_usage):
    chat = through_gateway(Chat(window=None).ask().reply(shell("a"), shell("b"), prompt=9000), None)
    question, first_call, second_call, first_result, _ = chat.lines
    first_call["message"] |= early_usage
    first_result["parentUuid"], second_call["parentUuid"] = first_call["uuid"], first_result["uuid"]
    chat.lines = [question, first_call, first_result, second_call]
    recorded = bill(chat.save(tmp_path)).recorded
    assert (recorded.requests, recorded.input_tokens) == (1, 9000)


@pytest.mark.parametrize("note", ["deferred_tools_delta", "deferred_tools_record"])
def test_a_note_of_deferred_tools_shows_that_the_agent_defers(tmp_path, note):
    chat = Chat().ask()
    chat._add("attachment", None, "", attachment={"type": note})
    assert read_file(chat.reply().save(tmp_path)).threads["defers_tools"].all()


def test_a_pass_before_a_fallback_is_priced_as_the_model_that_declined(tmp_path):
    chat = Chat().ask().reply()
    passes = [
        {"type": "message", "model": "claude-opus-4-6", "input_tokens": 1000, "output_tokens": 10},
        {"type": "fallback_message", "model": "claude-sonnet-4-6", "input_tokens": 1000, "output_tokens": 20},
    ]
    replies(chat)[0]["message"]["usage"] = {"input_tokens": 1000, "output_tokens": 20, "iterations": passes}
    assert bill(chat.save(tmp_path)).recorded.usd == pytest.approx((1000 * 5 + 10 * 25 + 1000 * 3 + 20 * 15) / 1e6)
