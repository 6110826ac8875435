"""What Claude Code's headless output and request records add to a session log."""

import gzip
import json

import pytest
from headless import HAIKU, SONNET, event, init, reply, save, usage
from made_up import Chat, text
from pytest import approx
from reading import bill, read_file

import sqz_sim
from sqz_sim.trace import Kind, PrefixChange


def usd(path):
    return sqz_sim.replay(path, cache="off", layers="none", prices="recorded", workers=1).recorded.usd


def test_a_streams_closing_event_has_each_replys_own_count(tmp_path):
    def start(name, **lane):
        return event({"type": "message_start", "message": {"id": f"msg_01{name}"}}, **lane)

    def end(counts, **lane):
        return event({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": counts}, **lane)

    lines = [init(), start("a"), start("b", agent="x"), reply("a", (5, 0, 900, 1)), reply("b", (0, 0, 0, 1), agent="x")]
    lines += [end(usage((70, 0, 0, 40)), agent="x"), end({"output_tokens": 300}), reply("a", (5, 0, 900, 1))]
    trace = read_file(save(tmp_path / "run.jsonl", *lines))
    assert bill(trace) == [(5, 0, 900, 0, 300), (70, 0, 0, 0, 40)]
    assert not trace.requests["output_is_floor"].any()


@pytest.mark.parametrize("tools", [("Bash", "mcp__shop__refund"), ("Bash", "ToolSearch")])
def test_the_opening_line_gives_the_version_and_the_tools_names(tools, tmp_path):
    trace = read_file(save(tmp_path / "run.jsonl", init("2.1.77", tools), reply("a", (9000, 0, 0, 1))))
    assert [(trace.name(tool), size) for tool, size in trace.tools[["tool", "bytes"]].tolist()] == [
        (t, 0) for t in tools
    ]
    assert (trace.name(trace.threads["version"][0]), trace.threads["defers_tools"][0]) == (
        "2.1.77",
        "ToolSearch" in tools,
    )


def test_runs_appended_to_one_file_are_separate_conversations(tmp_path):
    lines = [line for name in "abc" for line in (init(session=name), reply(name, (900, 0, 0, 1), session=name))]
    assert read_file(save(tmp_path / "runs.jsonl", *lines)).requests["thread"].tolist() == [0, 1, 2]


def test_writes_given_only_by_window_are_billed(tmp_path):
    windows = {"ephemeral_5m_input_tokens": 300, "ephemeral_1h_input_tokens": 700}
    line = reply("a", (0, 0, 0, 0), usage={"input_tokens": 5, "output_tokens": 50, "cache_creation": windows})
    assert bill(read_file(save(tmp_path / "run.jsonl", init(), line))) == [(5, 0, 300, 700, 50)]


@pytest.mark.parametrize(
    ("category", "says", "expected"),
    [("cyber", "", 0), (None, "", 0), ("bio", "", 0.03), ("a_new_one", "", 0.03), ("cyber", "First, ", 0.03)],
)
def test_some_refusals_before_any_output_are_free(category, says, expected, tmp_path):
    line = reply("a", (10_000, 0, 0, 0), says, stop_reason="refusal", stop_details={"category": category})
    assert usd(save(tmp_path / "run.jsonl", init(), line)) == approx(expected)


@pytest.mark.parametrize(
    ("category", "output", "declined"), [("general_harms", 0, 0), ("bio", 0, 0.03), ("cyber", 100, 0.0315)]
)
def test_so_is_the_first_pass_of_a_fallback(category, output, declined, tmp_path):
    passes = [
        usage((10_000, 0, 0, output), type="message", model=SONNET),
        usage((10_000, 0, 0, 200), type="fallback_message", model=HAIKU),
    ]
    content = [{"type": "fallback", "trigger": {"category": category}}, {"type": "text", "text": "Done."}]
    counts = usage((10_000, 0, 0, 200), iterations=passes)
    line = reply("a", (0, 0, 0, 0), model=HAIKU, content=content, usage=counts, stop_reason="end_turn")
    assert usd(save(tmp_path / "run.jsonl", init(), line)) == approx(declined + 0.011)


def recorded_requests(chat, tool_lists):
    """The chat's lines, with a record of each request that has a list of tools."""
    lines, lists = [], iter(tool_lists)
    for number, line in enumerate(chat.lines):
        if line["type"] == "assistant" and (tools := next(lists)):
            system = [{"text": f"x-anthropic-billing-header: {number}"}, {"text": text(500)}]
            lines.append(
                {"type": "api-request-shape", "shapeHash": f"h{number}", "shape": {"system": system, "tools": tools}}
            )
            lines.append({"type": "api-request-blob", "hash": "b", "message": {"role": "user", "content": text(999)}})
            lines.append({"type": "api-request", "id": f"r{number}", "shapeHash": f"h{number}", "keep": 0})
            line["requestRef"] = f"r{number}"
        lines.append(line)
    return lines


def test_request_records_give_the_real_tools_and_system_text(tmp_path):
    bash, refund = ({"name": name, "description": text(200)} for name in ("Bash", "mcp__shop__refund"))
    lists = [[bash], None, [bash], [bash, refund], [bash, refund, {"name": "Late", "defer_loading": True}]]
    chat = Chat().turns(5)
    trace = read_file(save(tmp_path / "log.jsonl", *recorded_requests(chat, lists)))
    assert bill(trace) == bill(read_file(chat.save(tmp_path)))
    sizes = {trace.name(tool): size for tool, size in trace.tools[["tool", "bytes"]].tolist()}
    assert sizes == {tool["name"]: len(json.dumps(tool, separators=(",", ":"))) for tool in (bash, refund)}
    assert trace.requests["opening_change"].tolist() == [0, 0, 0, PrefixChange.TOOLS, 0]
    assert set(trace.blocks["bytes"][trace.blocks["kind"] == Kind.SYSTEM]) == {2000}
    assert trace.threads["defers_tools"].all()


def test_records_that_begin_in_mid_session_leave_its_opening_alone(tmp_path):
    lines = recorded_requests(Chat().turns(2), [None, [{"name": "Bash", "description": text(5000)}]])
    requests = read_file(save(tmp_path / "log.jsonl", *lines)).requests
    assert not requests["opening_change"].any() and not requests["history_change"].any()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", ["run.jsonl", "run.json"])
def test_powershell_saves_utf_16(name, pack, tmp_path):
    path = save(
        tmp_path / name, init(), reply("a", (900, 0, 0, 1), "Ā\u0a0a😀" * 50_000), reply("b", (990_000, 0, 0, 1))
    )
    plain = read_file(path)
    path.write_bytes(pack(path.read_text().replace("\\u0a0a", "\u0a0a").replace("\n", "\r\n").encode("utf-16")))
    assert read_file(path).blocks.tolist() == plain.blocks.tolist()
