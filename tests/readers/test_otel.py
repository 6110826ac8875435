import json

import pytest
from formats import as_document, as_lines
from formats.otel import jaeger, otlp, span
from reading import bill, prompt, recorded

from sqz_sim.trace import Shows

ASKED = json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Go on."}]}])


def used(prompt, output=10, **more):
    counts = {"input_tokens": prompt, "output_tokens": output} | more
    return {"gen_ai.request.model": "gpt-5.4"} | {f"gen_ai.usage.{name}": count for name, count in counts.items()}


def tempo(spans):
    return {"batches": [{"instrumentationLibrarySpans": otlp(spans)["resourceSpans"][0]["scopeSpans"]}]}


def prompts(read, *spans):
    return sorted(read(as_lines([otlp(spans)])).requests["prompt_tokens"].tolist())


@pytest.mark.parametrize("layout", [otlp, jaeger, tempo, lambda spans: {"trace": otlp(spans)}])
@pytest.mark.parametrize("written", ["cache_write.input_tokens", "cache_creation.input_tokens"])
def test_the_input_count_includes_reads_and_writes(layout, written, read):
    attributes = used(3100, **{"cache_read.input_tokens": 1000, written: 2000})
    assert bill(read(as_document(layout([span("chat", attributes)])))) == [(100, 1000, 2000, 0, 10)]


def test_nested_spans_of_one_call_count_once_with_the_cache_s_count_of_any(read):
    spans = [span("a", used(900)), span("b", used(900, cache_read_input_tokens=800), "a"), span("POST", {}, "b")]
    trace = read(as_lines(otlp([each]) for each in (span("chat", used(900), "POST"), *spans)))
    assert bill(trace) == [(100, 800, 0, 0, 10)]


def test_an_agent_s_sum_counts_only_without_its_calls(read):
    agent = span("invoke_agent shop", used(300, 20))
    calls = [span(f"chat {size}", used(size), agent["name"]) for size in (100, 200)]
    assert (prompts(read, agent, *calls), prompts(read, agent)) == ([100, 200], [300])


def test_a_call_made_by_a_tool_inside_a_call_s_span_is_another(read):
    spans = (
        span("call_llm", used(500)),
        span("execute_tool t", {}, "call_llm"),
        span("chat", used(70), "execute_tool t"),
    )
    assert prompts(read, *spans) == [70, 500]


def test_embeddings_and_failed_calls_are_left_out_and_a_call_without_usage_is_counted(read):
    spans = [span("embeddings", used(9)), span("chat a", {"error": True}), span("chat b", {}), span("chat c", used(70))]
    trace = read(as_document(jaeger(spans)))
    assert (bill(trace), trace.requests["unlogged_calls"].sum()) == ([(70, 0, 0, 0, 10)], 1)


def test_spans_that_are_their_own_ancestors_are_still_billed(read):
    assert prompts(read, span("a", used(70), "b"), span("b", {}, "a"), span("c", used(80), "c")) == [70, 80]


@pytest.mark.parametrize(
    ("captured", "shows"), [(ASKED, Shows.MESSAGES), (ASKED[:30], Shows.SIZES), ("", Shows.SIZES)], ids=str
)
def test_a_thread_shows_messages_only_if_they_were_captured_whole(captured, shows, read):
    spans = [span(f"chat {n}", used(100 + n) | {"gen_ai.input.messages": captured}) for n in (0, 1)]
    trace = read(as_lines([otlp(spans)]))
    assert (len(trace.requests), set(trace.threads["shows"].tolist())) == (2, {shows})


def test_the_messages_of_google_s_kit_are_read_from_the_outer_span(read):
    request = {"config": {"system_instruction": "Be brief."}, "contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}
    outer = span("call_llm", used(100) | {"gcp.vertex.agent.llm_request": json.dumps(request)})
    trace = read(as_lines([otlp([outer, span("generate_content", used(100), "call_llm")])]))
    assert prompt(trace, 0) == [("SYSTEM", 9), ("USER", 2)]


@pytest.mark.parametrize("ending", ["json", "jsonl"])
def test_a_trace_that_is_split_over_files_counts_each_call_once(ending, tmp_path):
    calls = [span(f"chat {size}", used(size), "invoke_agent shop") for size in (100, 200)]
    for number, spans in enumerate([calls[:1], [calls[1], span("invoke_agent shop", used(300, 20))], calls[:1]]):
        (tmp_path / f"{number}.{ending}").write_bytes(as_lines([otlp(spans)]))
    assert (recorded(tmp_path).requests, recorded(tmp_path).input_tokens) == (2, 300)


@pytest.mark.parametrize(("reply", "billed"), [("chatcmpl-9xKq2mTzR4vB7nLw8cYd", [70]), ("gateway", [70, 70])])
def test_so_do_spans_side_by_side_with_one_reply(reply, billed, read):
    assert prompts(read, *(span(name, used(70) | {"gen_ai.response.id": reply}) for name in "ab")) == billed


def test_spans_whose_ids_were_scrubbed_are_all_billed(read):
    agent = used(150, 20) | {"gen_ai.operation.name": "invoke_agent"}
    spans = (span("REDACTED", each, "REDACTED") for each in (used(70), used(70), used(80), agent))
    assert prompts(read, *spans) == [70, 80]


def test_messages_of_an_unknown_shape_leave_the_call_on_the_bill(read):
    odd = json.dumps([{"role": "user", "content": [7]}])
    assert prompts(read, span("chat", used(70) | {"gen_ai.input.messages": odd})) == [70]


def test_openinference_s_counts_are_billed_too(read):
    counts = {"prompt": 900, "completion": 10, "prompt_details.cache_read": 800}
    attributes = {f"llm.token_count.{name}": count for name, count in counts.items()}
    spans = [span(kind, attributes | {"openinference.span.kind": kind}) for kind in ("LLM", "EMBEDDING")]
    assert bill(read(as_lines([otlp(spans)]))) == [(100, 800, 0, 0, 10)]
