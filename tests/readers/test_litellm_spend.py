import json

import pytest
from formats import as_document, as_lines
from reading import bill, read_together

from sqz_sim.readers.recognition import belongs_with_siblings
from sqz_sim.trace import Shows

SESSION = "0a1b2c3d-0000-4000-8000-000000000000"


def row(second, prompt=1000, read=0, **fields):
    counts = {"prompt_tokens": prompt, "completion_tokens": 10}
    usage = counts | {"prompt_tokens_details": {"cached_tokens": read}}
    usual = {"request_id": f"r{second}", "call_type": "acompletion", "spend": 0.1, "model": "claude-sonnet-4-6"}
    logged = {"startTime": 1_780_000_000 + second, "session_id": "s", "metadata": {"usage_object": usage}}
    return usual | counts | logged | fields


def threads(trace):
    pairs = trace.requests[["thread", "prompt_tokens"]].tolist()
    return [[prompt for thread, prompt in pairs if thread == number] for number in range(len(trace.threads))]


CACHED = {"cache_read_input_tokens": 600, "cache_creation_input_tokens": 300}


@pytest.mark.parametrize(
    ("metadata", "counts"),
    [
        ({"usage_object": {"prompt_tokens": 1000, "completion_tokens": 10} | CACHED}, (100, 600, 300, 0, 10)),
        ({"additional_usage_values": CACHED}, (100, 600, 300, 0, 10)),
        (json.dumps({"additional_usage_values": CACHED}), (100, 600, 300, 0, 10)),
        (None, (1000, 0, 0, 0, 10)),
    ],
    ids=["whole usage", "older rows", "dump of the table", "columns alone"],
)
def test_usage_comes_from_the_metadata_and_the_columns(read, metadata, counts):
    assert bill(read(as_document([row(0, metadata=metadata)]))) == [counts]


def test_failures_and_hits_in_the_response_cache_cost_nothing(read):
    trace = read(as_lines([row(0), row(1, cache_hit="True", spend=0), row(2, status="failure", spend=0)]))
    assert trace.requests[["input_tokens", "unlogged_calls"]].tolist() == [(1000, 0)]


def test_spend_without_tokens_makes_the_bill_a_floor(read):
    picture = row(1, 0, completion_tokens=0, metadata=None, call_type="aimage_generation")
    assert read(as_lines([row(0), picture])).requests["unlogged_calls"].tolist() == [1]


def test_the_host_and_tier_are_passed_on(read):
    fields = {"custom_llm_provider": "azure", "metadata": {"cost_breakdown": {"service_tier": "flex"}}}
    trace = read(as_lines([row(0, **fields)]))
    assert trace.name(trace.requests["variant"][0]) == "host=azure,service_tier=flex"


def test_interleaved_threads_of_a_session_come_apart_by_their_reads(read):
    calls = [(20_000, 0), (21_000, 20_000), (22_000, 3000), (23_000, 22_000), (24_000, 21_000), (500, 0)]
    trace = read(as_document([row(second, *call) for second, call in enumerate(calls)][::-1]))
    assert threads(trace) == [[20_000, 21_000, 24_000], [22_000, 23_000], [500]]
    assert set(trace.threads["shows"]) == {Shows.SIZES}


def test_a_thread_goes_on_over_an_expiry(read):
    trace = read(as_lines([row(0, 20_000), row(5, 21_000, 20_000), row(900, 22_000)]))
    assert threads(trace) == [[20_000, 21_000, 22_000]]


def test_calls_that_share_no_session_are_only_a_bill(read):
    trace = read(as_lines([row(0, session_id="a"), row(1, session_id=None), row(2, session_id=None)]))
    assert trace.threads["shows"].tolist() == [Shows.BILL] * 3


def test_claude_codes_session_is_taken_from_the_user_and_nothing_else_of_it(read):
    user = f"user_secret_account__session_{SESSION}"
    trace = read(as_lines([row(n, session_id=f"trace-{n}", end_user=user, api_key="secret") for n in range(2)]))
    assert [trace.name(session) for session in trace.threads["session"]] == [SESSION]
    assert "secret" not in " ".join(trace.names.values())


def test_pages_that_overlap_are_joined(tmp_path):
    paths = [tmp_path / f"page-{number}.json" for number in range(2)]
    for first, path in enumerate(paths):
        path.write_bytes(as_document({"data": [row(n, 1000 + n) for n in (first, first + 1)], "page": first + 1}))
    assert all(map(belongs_with_siblings, paths))
    assert threads(read_together(paths)) == [[1000, 1001, 1002]]
