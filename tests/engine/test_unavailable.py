"""What a log lacks shows as unavailable, never as a saving of zero."""

import json

import pytest
from formats import all_writers, as_lines
from formats.conversation import conversation
from formats.otel import otlp, span

from sqz_sim.analyses.replay import replay

WRITERS = {writer.file_name: writer for writer in all_writers()}
START_MS = 1_780_000_000_000


def call(number, read, written, trace="t"):
    counts = {"input_tokens": read + written, "output_tokens": 100, "cache_read.input_tokens": read}
    counts["cache_write.input_tokens"] = written
    attributes = {f"gen_ai.usage.{name}": count for name, count in counts.items()}
    attributes["gen_ai.request.model"] = "claude-sonnet-4-6"
    return span(f"chat {number}", attributes, time_ms=START_MS + 1000 * number, trace=trace)


JOINED = [call(0, 0, 20_000), call(1, 20_000, 1000)]
LONE = [call(2, 10_000, 30_000, trace="other")]


@pytest.fixture
def replayed(tmp_path):
    def of(spans, **choices):
        (tmp_path / "spans").write_bytes(as_lines([otlp(spans)]))
        return replay(tmp_path, prices="recorded", workers=1, **choices)

    return of


def test_calls_without_messages_give_cache_modes_but_no_layer(replayed):
    result = replayed(JOINED, layers="all,compact", settings={"layers": {"compact": {"at_tokens": 10_000}}})
    # 21,000 written for an hour at $6 a million, 20,000 read at $0.30, and 200 of output at $15.
    assert result.scenario("long").usd == result.scenario("long", result.layers).usd == pytest.approx(0.135)
    rows = result.attribution("long").layers
    found = {(row.basis, row.alone, *row.unavailable_reasons) for row in rows}
    assert (len(rows), found) == (6, {("unavailable", None, "the logs hold no messages")})


def test_a_call_that_joins_no_other_gives_only_the_bill(replayed):
    result = replayed(LONE)
    assert (result.replayable, result.scenarios, result.recorded.usd) == (False, [], pytest.approx(0.117))


def test_beside_other_work_it_keeps_its_recorded_use_of_the_cache_and_tests_nothing(replayed):
    result = replayed(JOINED + LONE, layers="none")
    assert result.scenario("long").usd == pytest.approx(0.135 + 0.117)
    assert result.scenario("off").input_tokens == 20_000 + 21_000 + 40_000
    assert (result.inputs.bill_only_requests, result.backtest.threads) == (1, 1)


def test_a_layer_is_replayed_where_it_can_be_and_says_where_not(replayed, tmp_path, command):
    (tmp_path / "session").write_bytes(WRITERS["pi.jsonl"].write(conversation()))
    (row,) = replayed(JOINED, layers="receipts", cache="off").attribution("off").layers
    assert (row.unavailable_requests, row.alone.net_tokens > 0) == (2, True)
    command("replay", "session", "spans", "--layers", "receipts", "--html", "page")
    assert "Unavailable on 2 requests, where the logs hold no messages." in (tmp_path / "page").read_text("utf-8")


def test_the_terminal_says_why(command, tmp_path):
    (tmp_path / "spans").write_bytes(as_lines([otlp(JOINED)]))
    assert "cannot be replayed, since the logs hold no messages" in " ".join(command("replay", "spans").out.split())


def test_deferral_is_unavailable_until_the_definitions_are_known(tmp_path):
    def row(name, **own):
        (tmp_path / name).write_bytes(WRITERS[name].write(conversation(scale=0.02)))
        settings = {"layers": {"deferred-tools": own}}
        result = replay(tmp_path / name, layers="deferred-tools", cache="off", prices="recorded", settings=settings)
        return result.attribution("off").layers[0]

    (tools := tmp_path / "tools.json").write_text(json.dumps([{"name": "draw", "description": "Draws. " * 500}]))
    assert (row("messages.jsonl").basis, row("messages.jsonl").alone) == ("unavailable", None)
    assert row("messages.jsonl", tools_file=str(tools)).alone.net_tokens > 0
    # Its only tool is known, and is a shell, so this zero is a finding.
    assert row("mini-swe-agent.json").alone.net_tokens == 0


@pytest.mark.parametrize("form", [[], ["--markdown", "-"]])
def test_a_log_that_names_no_model_gets_a_hint(form, command, tmp_path):
    (tmp_path / "log").write_text(
        json.dumps([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hi"}])
    )
    assert "--model" in command("replay", "log", "--no-html", *form).out
    assert "--model" not in command("replay", "log", "--no-html", "--model", "gpt-5.4", *form).out
