"""What a call in an API log is billed as: its counts, its model and its host."""

import pytest
from formats import as_lines
from reading import bill, recorded

from sqz_sim.trace import Kind, Shows

HELLO = [{"role": "user", "content": "Hello"}]
USAGE = {"prompt_tokens": 1000, "completion_tokens": 10}


def call(usage=USAGE, messages=HELLO, asked="gpt-5.4", request=None, response=None, **record):
    request = {"model": asked, "messages": messages} | (request or {})
    return {"request": request, "response": {"usage": usage} | (response or {})} | record


def names(trace, column):
    return [trace.name(value) for value in trace.requests[column]]


def details(**counts):
    return {"prompt_tokens_details": counts}


@pytest.mark.parametrize(
    ("stated", "counts"),
    [
        ({"total_tokens": 1010, "completion_tokens_details": {"reasoning_tokens": 7}}, (1000, 0, 0, 0, 10)),
        ({"total_tokens": 1310, "completion_tokens_details": {"reasoning_tokens": 300}}, (1000, 0, 0, 0, 310)),
        ({"total_tokens": 1310} | details(cached_tokens=600), (400, 600, 0, 0, 310)),
        ({"total_tokens": 1610} | details(cached_tokens=600), (1000, 600, 0, 0, 10)),
        ({"cached_tokens": 600}, (400, 600, 0, 0, 10)),
        (details(cache_creation_tokens=300), (700, 0, 300, 0, 10)),
        (details(cache_write_tokens_details={"ttl_30m_tokens": 100, "ttl_12h_tokens": 200}), (700, 0, 100, 200, 10)),
        (details(cache_creation_token_details={"ephemeral_5m_input_tokens": 100}), (900, 0, 100, 0, 10)),
    ],
)
def test_counts_that_only_the_total_or_a_detail_holds(read, stated, counts):
    assert bill(read(as_lines([call(USAGE | stated)]))) == [counts]


@pytest.mark.parametrize(
    "last", [{"usage": USAGE}, {"choices": [{"usage": USAGE}]}, {"x_groq": {"usage": USAGE}}], ids=str
)
def test_a_chat_stream_has_its_usage_at_the_end(read, last):
    chunks = [{"choices": [{"delta": {"content": "Hi"}}]}, {"choices": []} | last, {"choices": []}]
    assert bill(read(as_lines([call() | {"response": chunks}]))) == [(1000, 0, 0, 0, 10)]


@pytest.mark.parametrize(
    ("asked", "answered", "billed"),
    [
        ("claude-opus-4-6", "claude-haiku-4-5", "claude-haiku-4-5"),
        ("gpt-5-pro", "gpt-5", "gpt-5"),
        ("my-deployment", "gpt-5.4", "gpt-5.4"),
        ("qwen/qwen3-coder:free", "qwen/qwen3-coder", "qwen/qwen3-coder:free"),
        ("us.anthropic.claude-sonnet-4-6", "claude-sonnet-4-6", "us.anthropic.claude-sonnet-4-6"),
        ("gpt-5.4", None, "gpt-5.4"),
    ],
)
def test_the_model_is_the_one_that_answered(read, asked, answered, billed):
    assert names(read(as_lines([call(asked=asked, response={"model": answered})])), "model") == [billed]


@pytest.mark.parametrize(
    ("fields", "variant"),
    [
        ({"request": {"url": "https://api.z.ai/api/paas/v4/chat/completions"}}, "host=zai"),
        ({"request": {"url": "https://gateway.example/v1/chat/completions"}}, ""),
        ({"custom_llm_provider": "openai", "api_base": "http://localhost:11434/v1"}, "host=local"),
        ({"asked": "groq/llama", "response": {"model": "llama-3.3"}}, "host=groq"),
        ({"request": {"service_tier": "flex"}}, "service_tier=flex"),
        ({"request": {"service_tier": "priority"}, "response": {"service_tier": "default"}}, ""),
        ({"request": {"service_tier": "standard_only"}}, ""),
        ({"response": {"service_tier": "express"}}, "service_tier=express"),
    ],
)
def test_the_host_and_tier_are_those_that_served_it(read, fields, variant):
    assert names(read(as_lines([call(**fields)])), "variant") == [variant]


@pytest.mark.parametrize(
    "unbilled", [{"cache_hit": True}, {"kwargs": {"cache_hit": True}}, {"status": "failure", "usage": None}], ids=str
)
def test_a_call_that_litellm_answered_itself_or_failed_is_no_request(read, unbilled):
    trace = read(as_lines([call(time=1_780_000_000, cache_hit=None), call(time=1_780_000_060, **unbilled)]))
    assert bill(trace) == [(1000, 0, 0, 0, 10)]
    assert not trace.requests["unlogged_calls"].any()


def test_usage_stands_when_the_provider_cleared_most_of_what_was_sent(read):
    asks = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "fetch", "arguments": "{}"}}]}
    messages = [*HELLO, asks, {"role": "tool", "tool_call_id": "a", "content": "word " * 50_000}]
    assert bill(read(as_lines([call(messages=messages)]))) == [(1000, 0, 0, 0, 10)]


@pytest.mark.parametrize(
    "part", [{"type": "video_url", "video_url": {"url": "A" * 300_000}}, {"inline_data": {"data": "A" * 300_000}}]
)
def test_a_video_is_sized_from_usage_and_never_by_its_bytes(read, part):
    trace = read(as_lines([call(messages=[{"role": "user", "content": [part]}])]))
    assert bill(trace) == [(1000, 0, 0, 0, 10)]
    assert trace.blocks["bytes"][trace.blocks["kind"] == Kind.DOCUMENT].tolist() == [0]


WEB_CALLS = [{"type": "web_search_call", "action": {"type": name}} for name in ("search", "find", "search")]


@pytest.mark.parametrize(
    "fields",
    [
        {"usage": USAGE | {"server_tool_use": {"web_search_requests": 2}}},
        {"usage": USAGE | details(web_search_requests=2)},
        {"response": {"output": WEB_CALLS}},
    ],
    ids=["anthropic", "litellm", "openai"],
)
def test_each_web_search_adds_its_fee(read, tmp_path, fields):
    read(as_lines([call(**fields)]))
    assert recorded(tmp_path / "log").usd == pytest.approx((1000 * 2.5 + 10 * 15) / 1e6 + 2 * 0.01)


@pytest.mark.parametrize(("category", "usd"), [("cyber", 0), ("bio", 0.003)])
def test_a_refusal_at_the_start_of_a_stream_may_be_free(read, tmp_path, category, usd):
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 1000}}}
    end = {"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": {"category": category}}}
    read(as_lines([call(asked="claude-sonnet-4-6") | {"response": [start, end]}]))
    assert recorded(tmp_path / "log").usd == pytest.approx(usd)


def test_a_reply_with_no_usage_in_a_metered_log_adds_nothing_and_is_counted(read):
    trace = read(as_lines([call(time=1_780_000_000), call(None, time=1_780_000_060)]))
    assert trace.requests[["input_tokens", "unlogged_calls", "estimated"]].tolist() == [(1000, 1, False)]


def test_a_stand_in_server_does_not_name_the_model(read):
    made_up = call({"prompt_tokens": 1}, request={"system": "word " * 2000}, response={"model": "dummy"})
    assert names(read(as_lines([made_up])), "model") == ["gpt-5.4"]


@pytest.mark.parametrize("response", [{"text": "redacted-by-litellm"}, "redacted-by-litellm", {"choices": []}], ids=str)
def test_calls_whose_messages_litellm_redacted_give_their_sizes_alone(read, response):
    logged = {"call_type": "acompletion", "model": "gpt-5.4", "trace_id": "chat", "response": response}
    logged["messages"] = [{"role": "user", "content": "redacted-by-litellm"}]
    first = logged | {"id": "a", "startTime": 1_780_000_000} | USAGE
    second = logged | {"id": "b", "startTime": 1_780_000_009, "prompt_tokens": 1500, "completion_tokens": 20}
    second["metadata"] = {"usage_object": {"prompt_tokens": 1500, "completion_tokens": 20, "cached_tokens": 900}}
    trace = read(as_lines([first, second, second]))
    assert bill(trace) == [(1000, 0, 0, 0, 10), (600, 900, 0, 0, 20)]
    assert trace.threads["shows"].tolist() == [Shows.SIZES]


def test_a_call_to_an_api_that_is_not_read_is_counted_as_lost_usage(read):
    other = {"request": {"contents": [{"parts": []}]}, "response": {"usageMetadata": {"promptTokenCount": 9}}}
    assert read(as_lines([call(), other])).files["skipped_usage"].tolist() == [1]
