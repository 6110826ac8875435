import json

import pytest
from formats import as_document, as_lines
from reading import bill, prompt, recorded, results

from sqz_sim.analyses.replay import replay
from sqz_sim.core.errors import InputError
from sqz_sim.trace import Action


def said(role, content, **more):
    return {"role": role, "content": content} | more


def used(prompt, output=5):
    return {"prompt_tokens": prompt, "completion_tokens": output}


CALL = {"id": "c1", "type": "function", "function": {"name": "bash", "arguments": '{"command":"cat a.py"}'}}
TALK = [
    said("system", "You fix code."),
    said("user", "u" * 400),
    said("assistant", None, tool_calls=[CALL]),
    said("tool", "x = 1\n" * 100, tool_call_id="c1"),
    said("assistant", "Done."),
]
SECOND_PROMPT = [("SYSTEM", 13), ("USER", 400), ("TOOL_CALL", 26), ("TOOL_RESULT", 600)]
LAYOUTS = {
    "lines": as_lines(TALK),
    "array": as_document(TALK),
    "listed": as_lines([{"messages": TALK}]),
    "indented": as_document({"messages": TALK}),
    "sorted": json.dumps({"messages": TALK}, sort_keys=True).encode(),
    "each-request": as_lines([{"messages": TALK[:3]}, {"messages": TALK}]),
    "with-responses": as_lines({"messages": TALK[:n], "response": {"choices": [{"message": TALK[n]}]}} for n in (2, 4)),
    "after-a-header": as_lines([{"started": "today"}, *TALK]),
    "system-beside": as_lines([{"system": "You fix code.", "messages": TALK[1:]}]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_reply_is_a_request_of_estimated_size(layout, read):
    trace = read(LAYOUTS[layout])
    assert (len(trace.threads), trace.requests["estimated"].tolist()) == (1, [True, True])
    assert (prompt(trace, 1), results(trace)["action"].tolist()) == (SECOND_PROMPT, [Action.READ])
    assert trace.files["skipped_lines"].tolist() == [0]


@pytest.mark.parametrize("size", [5000, 70_000])
def test_a_long_first_message_does_not_hide_the_format(size, read):
    talk = [{"content": '{"role": ' * (size // 9), "role": "user"}, said("assistant", "Done.")]
    assert [len(read(data).requests) for data in (as_lines(talk), as_lines([{"messages": talk}]))] == [1, 1]


def test_a_proxy_s_log_that_starts_with_long_messages_is_not_taken(read):
    response = {"choices": [{"message": said("assistant", "Done.")}], "usage": used(20_000)}
    trace = read(as_lines([{"messages": [said("user", "u " * 40_000)], "kwargs": {}, "response": response}]))
    assert trace.name(trace.files["source"][0]) == "api-log"


def test_messages_deeper_in_a_record_are_no_transcript(read):
    with pytest.raises(InputError, match="not a transcript"):
        read(as_document({"examples": {"first": TALK}}))


@pytest.mark.parametrize("role", ["Assistant", "model", "ai"])
def test_a_reply_s_role_may_be_spelled_otherwise(role, read):
    assert len(read(as_lines([said("Human", "Go on."), said(role, "Done.")])).requests) == 1


def test_conversations_come_apart(read):
    other = [TALK[0], said("user", "Hello."), said("assistant", "Hello.")]
    named = [message | {"session_id": name} for message in TALK for name in "ab"]
    for data in (as_lines(TALK + other), as_lines([{"messages": TALK}, {"messages": other}])):
        assert read(data).requests["thread"].tolist() == [0, 0, 1]
    assert read(as_lines(named)).requests["thread"].tolist() == [0, 0, 1, 1]


def test_samples_of_one_prompt_are_each_billed_and_a_copy_is_not(tmp_path):
    def sample(text, **more):
        return {"messages": [said("user", "Pick one."), said("assistant", text, usage=used(50), **more)]}

    (tmp_path / "log").write_bytes(as_lines([sample("A"), sample("B"), sample("A"), sample("A", id="second")]))
    assert replay(tmp_path, layers="none", cache="off", prices="recorded").recorded.input_tokens == 150


def test_the_items_of_one_response_are_one_request(read):
    call = {"type": "function_call", "call_id": "c1", "name": "bash", "arguments": '{"command":"cat a.py"}'}
    output = {"type": "function_call_output", "call_id": "c1", "output": "x = 1\n" * 100}
    whole = {"object": "response", "output": [said("assistant", "Done.")], "usage": {"input_tokens": 400}}
    assert len(read(as_lines([*TALK[:2], {"type": "reasoning"}, call, output, TALK[4]])).requests) == 2
    assert bill(read(as_lines([*TALK[:2], call, output, whole]))) == [(400, 0, 0, 0, 0)]


def test_a_reply_without_usage_beside_others_makes_the_bill_a_floor(read):
    trace = read(as_lines([*TALK[:4], TALK[4] | {"usage": used(400)}]))
    assert (bill(trace), trace.requests["unlogged_calls"].tolist()) == ([(400, 0, 0, 0, 5)], [1])


def test_a_request_starts_with_its_last_input(read):
    timed = [message | {"timestamp": 1_780_000_000 + 10 * number} for number, message in enumerate(TALK)]
    assert read(as_lines(timed)).requests["time_ms"].tolist() == [1_780_000_010_000, 1_780_000_030_000]


def bill_of(tmp_path, *records):
    (tmp_path / "chat.jsonl").write_bytes(as_lines(records))
    return recorded(tmp_path / "chat.jsonl")


ASKED, COUNTS = said("user", "Look it up."), {"input_tokens": 1000, "output_tokens": 100}


@pytest.mark.parametrize(
    ("more", "usd"),
    [
        ({"usage": COUNTS}, 0.0045),
        ({"usage": COUNTS | {"cached_input_tokens": 900}}, 0.0003 + 0.00027 + 0.0015),
        ({"usage": COUNTS | {"server_tool_use": {"web_search_requests": 2}}}, 0.0245),
        ({"usage": COUNTS | {"iterations": [COUNTS | {"type": "compaction"}, COUNTS]}}, 0.009),
        ({"usage": COUNTS | {"output_tokens": 0}, "content": [], "stop_reason": "refusal"}, 0),
    ],
    ids=["plain", "cached", "searches", "passes", "refusal"],
)
def test_a_reply_is_billed_as_it_is_in_an_api_log(more, usd, tmp_path):
    reply = said("assistant", "Here.", model="claude-sonnet-4-6") | more
    assert bill_of(tmp_path, ASKED, reply).usd == pytest.approx(usd)


def test_samples_with_the_same_words_and_other_counts_are_both_billed(tmp_path):
    samples = ({"messages": [ASKED, said("assistant", "Yes.")], "usage": used(50, output)} for output in (5, 900))
    assert bill_of(tmp_path, *samples).output_tokens == 905


@pytest.mark.parametrize("first", [{}, said("system", "Be brief.")], ids=["header", "message"])
def test_an_earlier_line_may_name_the_model(first, tmp_path):
    lines = first | {"model": "claude-sonnet-4-6"}, ASKED, said("assistant", "Here.", usage=COUNTS)
    assert bill_of(tmp_path, *lines).usd == pytest.approx(0.0045)


def test_the_older_function_call_and_a_result_that_is_an_object_have_their_sizes(read):
    talk = [said("assistant", None, function_call=CALL["function"]), said("function", {"lines": 7}), TALK[-1]]
    assert prompt(read(as_lines([ASKED, *talk])), 1) == [("USER", 11), ("TOOL_CALL", 26), ("TOOL_RESULT", 11)]


@pytest.mark.parametrize("listed", [False, True])
def test_a_response_that_is_kept_in_extra_gives_its_usage(listed, tmp_path):
    talk = [ASKED, said("assistant", "Here.", extra={"response": {"model": "claude-sonnet-4-6", "usage": COUNTS}})]
    assert bill_of(tmp_path, *([{"messages": talk}] if listed else talk)).usd == pytest.approx(0.0045)
