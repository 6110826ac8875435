"""Copilot CLI states its totals at shutdown, and they are spread over its requests."""

from itertools import count

import pytest
from formats import as_lines
from formats.copilot_cli import shutdown
from headless import tokens
from made_up import code, text
from reading import bill, prompt, read_file, results, totals

import sqz_sim
from sqz_sim.trace import ThreadKind

MINI, HAIKU = "gpt-5-mini", "claude-haiku-4.5"
_ids = count()


def event(kind, agent=None, **data):
    return {"type": kind, "data": data, "id": str(next(_ids)), "timestamp": "2026-10-01T09:00:00Z", "agentId": agent}


def turn(asked=100, output=50, model=MINI, agent=None, **more):
    reply = event("assistant.message", agent, model=model, content="Done", outputTokens=output, **more)
    return [event("user.message", agent, content=text(asked)), reply]


def stop(**by_model):
    return event("session.shutdown", **shutdown({{"mini": MINI, "haiku": HAIKU}[m]: v for m, v in by_model.items()}))


@pytest.fixture
def log(tmp_path):
    def save(*events):
        path = tmp_path / "events.jsonl"
        path.write_bytes(as_lines([event("session.start", sessionId="made-up"), *events]))
        return path

    return save


def replay(path):
    return sqz_sim.replay(path, layers="receipts", cache="off", prices="recorded")


def test_prompts_grow_by_what_was_added_and_the_later_one_reads_the_earlier(log):
    path = log(*turn(output=30), *turn(2000, output=70), stop(mini=(2, 22_000, 9000, 0, 100)))
    trace, found = read_file(path), replay(path)
    first, second = trace.requests["prompt_tokens"]
    assert (first + second, second - first) == (22_000, pytest.approx(2000, rel=0.25))
    assert [(row[1], row[4]) for row in bill(trace)] == [(0, 30), (9000, 70)]
    assert (found.inputs.spread_requests, found.unitemised, found.at_least) == (2, None, False)
    assert (found.attribution("off").basis, found.backtest) == ("assumed", None)


@pytest.mark.parametrize("second", [(2, 21_000, 9000, 10_000, 100), (1, 11_000, 9000, 0, 50)], ids=["on", "afresh"])
def test_a_resumed_session_adds_only_what_is_new(second, log):
    events = [*turn(model=HAIKU), stop(haiku=(1, 10_000, 0, 10_000, 50)), event("session.resume"), *turn(model=HAIKU)]
    assert bill(read_file(log(*events, stop(haiku=second)))) == [(0, 0, 10_000, 0, 50), (2000, 9000, 0, 0, 50)]


def test_each_model_and_subagent_has_its_own_part(log):
    trace = read_file(
        log(*turn(), *turn(model=HAIKU, agent="a"), stop(mini=(1, 9000, 0, 0, 50), haiku=(1, 3000, 0, 0, 50)))
    )
    assert trace.threads["kind"].tolist() == [ThreadKind.MAIN, ThreadKind.SUBAGENT]
    assert trace.requests["prompt_tokens"].tolist() == [9000, 3000]


def test_a_reply_with_no_model_takes_the_totals(log):
    found = replay(log(*turn(model=None), stop(haiku=(1, 9000, 0, 0, 50))))
    assert (found.inputs.models, found.unitemised) == ({HAIKU: 1}, None)


def test_a_reply_in_chunks_is_one_request(log):
    more = event("assistant.message", content="More", outputTokens=20, chunkIndex=1)
    assert bill(read_file(log(*turn(chunkIndex=0), more, stop(mini=(1, 9000, 0, 0, 70))))) == [(9000, 0, 0, 0, 70)]


def test_calls_with_no_event_are_unitemised(log):
    found = replay(log(*turn(), stop(mini=(3, 30_000, 0, 0, 400))))
    assert (tokens(found.recorded), tokens(found.unitemised)) == ((30_000, 0, 0, 400), (20_000, 0, 0, 350))


@pytest.mark.parametrize("stated", [(2, 20_000, 0, 0, 100), (3, 32_000, 0, 0, 1100)], ids=["left out", "counted"])
def test_a_compaction_is_billed_once_and_starts_a_new_history(stated, log):
    used = {"inputTokens": 12_000, "outputTokens": 1000, "model": MINI}
    compaction = event("session.compaction_complete", summaryContent=text(50), compactionTokensUsed=used)
    path = log(*turn(), compaction, *turn(), stop(mini=stated))
    assert (totals(read_file(path)), replay(path).unitemised) == ([32_000, 0, 0, 0, 1100], None)
    assert prompt(read_file(path), 1) == [("SUMMARY", 200), ("USER", 400)]


@pytest.mark.parametrize("is_rewound", [False, True])
def test_a_reply_that_no_total_counts_adds_only_its_output(is_rewound, log):
    counted, other = [*turn(), stop(mini=(1, 9000, 0, 0, 50))], turn(output=70)
    found = replay(log(*(other + counted if is_rewound else counted + other)))
    assert (found.recorded.requests, tokens(found.recorded), found.at_least) == (1, (9000, 0, 0, 120), True)


def test_a_session_that_has_never_shut_down_is_estimated_but_for_its_output(log):
    found = replay(log(*turn(), *turn()))
    assert (found.inputs.estimated_requests, found.recorded.output_tokens, found.unitemised) == (2, 100, None)


def test_a_shells_exit_note_and_a_views_numbers_hide_no_repeat(log):
    events = []
    shown = "".join(f"{number}. {line}\n" for number, line in enumerate(code(9).splitlines(), 11))
    for number, (name, output) in enumerate([("bash", code(9)), ("bash", code(9)), ("view", shown.rstrip())]):
        call = {"toolCallId": str(number), "name": name, "arguments": {"command": "cat a.py", "path": "a.py"}}
        output += f"\n<shellId: {number} completed with exit code 0>" * (name == "bash")
        events += turn(toolRequests=[call])
        events.append(event("tool.execution_complete", toolCallId=str(number), result={"content": output}))
    first, second, view = results(read_file(log(*events, *turn())))
    assert first["digest"] == second["digest"] != 0
    assert (view["first_line"], view["last_line"]) == (11, 19)
