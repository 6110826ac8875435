"""What a log states is billed, once, whatever else lies beside it."""

import pytest
from headless import HAIKU, SONNET, cost_state, init, reply, result, save, tokens
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import Chat, delegate, text
from pytest import approx

import sqz_sim
from sqz_sim.trace.builder.spread import shares

REPLIES = (reply("a", (0, 0, 20_000, 3), text(300)), reply("b", (0, 20_000, 2000, 1), text(100)))
RUN = (init(), *REPLIES, result({SONNET: (0, 20_000, 22_000, 4004)}))
WITH_HAIKU = (*RUN[:-1], result({SONNET: (0, 20_000, 22_000, 4004), HAIKU: (0, 0, 40_000, 2000)}))
RUN_USD = 0.006 + 0.0825 + 0.06006
HAIKU_USD = 0.05 + 0.01


def replay(paths, **options):
    return sqz_sim.replay(paths, **{"layers": "none", "prices": "recorded", "workers": 1} | options)


def chat_with_total(by_model, **options):
    """Two requests, of 10,099 and 10,199 tokens, which read 10,099 and write 10,199 in all."""
    chat = Chat(**options).turns(2)
    chat.lines.append(cost_state(by_model, chat.session))
    return chat


OWN = (0, 10_099, 10_199, 200)


def test_stated_output_goes_to_the_placeholders_by_size(tmp_path):
    transcripts = sqz_sim.load(save(tmp_path / "run.jsonl", *RUN))
    found = replay(transcripts)
    assert transcripts.requests["output_tokens"].to_list() == approx([3003, 1001], abs=3)
    assert (found.recorded.requests, found.recorded.output_tokens, found.recorded.usd) == (2, 4004, approx(RUN_USD))
    assert (found.unitemised, found.at_least, found.inputs.spread_output_tokens) == (None, False, 4000)


def test_a_run_that_was_cut_short_is_a_lower_bound(tmp_path):
    assert replay(save(tmp_path / "first.jsonl", *RUN[:-1])).at_least
    found = replay(save(tmp_path / "second.jsonl", *RUN, reply("c", (0, 22_000, 500, 1))))
    assert (tokens(found.recorded), found.at_least) == ((0, 42_000, 22_500, 4004), True)


def test_what_no_request_explains_is_one_amount_in_every_scenario(tmp_path):
    plain, found = (
        replay(save(tmp_path / name, *lines), layers="all") for name, lines in (("a.json", RUN), ("b.json", WITH_HAIKU))
    )
    assert (found.unitemised.requests, tokens(found.unitemised)) == (0, (0, 0, 40_000, 2000))
    assert (found.unitemised.usd, found.recorded.usd) == approx((HAIKU_USD, RUN_USD + HAIKU_USD))
    assert len(found.scenarios) > 20
    for before, after in zip(plain.scenarios, found.scenarios, strict=True):
        assert (after.requests, after.usd - before.usd) == (before.requests, approx(HAIKU_USD))
        assert after.cache_effect.net_usd == approx(before.cache_effect.net_usd)
    causes = found.breakdowns[0].causes
    assert sum(cause.usd for cause in causes) == approx(found.recorded.usd)


def test_another_table_prices_it_as_that_model(tmp_path):
    plain, found = (
        replay(save(tmp_path / name, *lines), prices=SONNET).scenario("off", prices=SONNET)
        for name, lines in (("a.jsonl", RUN), ("b.jsonl", WITH_HAIKU))
    )
    assert found.usd - plain.usd == approx(3 * HAIKU_USD)


@pytest.mark.parametrize("by", ["session", "project", "day", "model", "source"])
def test_it_adds_up_in_every_grouping(by, tmp_path):
    save(tmp_path / "run.jsonl", *WITH_HAIKU)
    chat_with_total({SONNET: OWN, HAIKU: (500, 0, 0, 20)}).save(tmp_path)
    found = replay(tmp_path, by=by)
    assert sum(group.recorded.usd for group in found.groups) == approx(found.recorded.usd)
    assert sum(group.recorded.requests for group in found.groups) == 4
    assert sum(group.without_layers_usd for group in found.groups) == approx(found.scenario(found.mode).usd)
    assert len(found.groups) == (1 if by in ("project", "source") else 2)


def test_it_goes_under_its_projects_name_where_that_is_shown(tmp_path):
    chat_with_total({SONNET: OWN, HAIKU: (500, 0, 0, 20)}).save(tmp_path)
    assert [group.name for group in replay(tmp_path, by="project", show_paths=True).groups] == ["/made-up"]


def test_a_selection_takes_it_with_its_session_day_and_branch(tmp_path):
    save(tmp_path / "run.jsonl", *WITH_HAIKU)
    chat_with_total({SONNET: OWN, HAIKU: (500, 0, 0, 20)}).save(tmp_path)
    for wanted in ({"session": "made"}, {"since": "2026-09-30"}, {"branch": "main"}):
        assert tokens(replay(tmp_path, select=sqz_sim.Selection(**wanted)).unitemised) == (500, 0, 0, 20)


def test_it_is_in_no_size_tier(tmp_path):
    found = replay(save(tmp_path / "run.json", result({"claude-sonnet-4-5": (1_000_000, 3_000_000_000, 0, 0)})))
    assert found.recorded.usd == approx(3 + 900)


def test_an_unknown_model_in_a_total_is_named(tmp_path):
    found = replay(chat_with_total({SONNET: OWN, "made-up-1": (500, 0, 0, 20)}).save(tmp_path))
    assert (found.unpriced_models, found.at_least, found.unitemised.usd) == (["made-up-1"], True, None)


@pytest.mark.parametrize("name", [f"{SONNET}[1m]", f"us.anthropic.{SONNET}-v1:0", "a-gateways-alias"])
def test_a_total_under_another_name_for_the_model_is_not_billed_again(name, tmp_path):
    found = replay(chat_with_total({name: (1000, *OWN[1:]), HAIKU: (500, 0, 0, 0)}).save(tmp_path))
    assert (tokens(found.unitemised), found.unitemised.usd) == ((1500, 0, 0, 0), approx(0.003 + 0.0005))


def test_a_total_that_splits_the_prompt_differently_adds_nothing(tmp_path):
    assert replay(chat_with_total({SONNET: (20_298, 0, 0, 200)}).save(tmp_path)).unitemised is None


def test_a_total_counts_subagents_whether_or_not_their_logs_are_there(tmp_path):
    chat = Chat().ask(text(100)).reply(delegate("helper")).reply()
    chat.subagent("helper", model=HAIKU, opening=4000).ask(text(100)).reply()
    stated = replay(chat.save(tmp_path / "before")).recorded
    own = tokens(stated)
    chat.lines.append(cost_state({SONNET: (0, own[1], own[2] - 4100, 200), HAIKU: (0, 0, 4100, 100)}))
    whole = replay(chat.save(tmp_path / "whole"))
    assert (whole.recorded, whole.unitemised) == (stated, None)
    chat.subagents.clear()
    alone = replay(chat.save(tmp_path / "alone"))
    assert (alone.recorded.usd, alone.recorded.requests, alone.at_least) == (approx(stated.usd), 2, False)


def test_a_headless_output_beside_its_session_log_is_billed_once(tmp_path):
    totals = {SONNET: OWN, HAIKU: (500, 0, 0, 20)}
    chat = chat_with_total(totals)
    printed = []
    for message in (line["message"] for line in chat.lines if line["type"] == "assistant"):
        message["id"] = f"msg_01{len(printed)}"
        printed.append(reply(len(printed), (*list(message["usage"].values())[:3], 1), session="made-up"))
    alone = replay(chat.save(tmp_path))
    save(tmp_path / "out.jsonl", init(session="made-up"), *printed, result(totals, session="made-up"))
    save(tmp_path / "out.json", result(totals, session="made-up"))
    found = replay(tmp_path)
    assert (found.recorded, found.unitemised) == (alone.recorded, alone.unitemised)
    assert tokens(found.recorded) == (500, 10_099, 10_199, 220)


def test_a_fork_does_not_repeat_its_parents_amount(tmp_path):
    chat = chat_with_total({SONNET: OWN, HAIKU: (500, 0, 0, 20)})
    chat.save(tmp_path)
    chat.turns(1).lines.append(cost_state({SONNET: (0, 20_298, 10_299, 300), HAIKU: (700, 0, 0, 30)}))
    save(tmp_path / "fork.jsonl", *(line | {"sessionId": "fork"} for line in chat.lines))
    found = replay(tmp_path)
    assert (found.recorded.requests, tokens(found.unitemised)) == (3, (700, 0, 0, 30))


@pytest.mark.parametrize("kept", [slice(None), slice(-1, None)], ids=["streams", "results"])
def test_nor_do_headless_forks_that_nothing_links_to_their_parent(kept, tmp_path):
    save(tmp_path / "parent.jsonl", *(init("2.1.300"), *WITH_HAIKU[1:])[kept])
    for name in ("x", "y"):
        stated = result({SONNET: (0, 42_000, 22_500, 4074), HAIKU: (9, 0, 40_000, 2001)}, (0, 22_000, 500, 70), name)
        lines = (init("2.1.300", session=name), reply(name, (0, 22_000, 500, 1), session=name), stated)
        save(tmp_path / f"{name}.jsonl", *lines[kept])
    assert tokens(replay(tmp_path).recorded) == (18, 64_000, 63_000, 6146)


def test_equal_runs_are_all_billed(tmp_path):
    for name in "xyz":
        save(tmp_path / f"{name}.json", result({SONNET: (0, 0, 1000, 10), HAIKU: (0, 0, 1000, 10)}, session=name))
    assert tokens(replay(tmp_path).recorded) == (0, 0, 6000, 60)


@pytest.mark.parametrize("one_file", [False, True])
@pytest.mark.parametrize(
    ("version", "second_total"), [("2.1.200", (0, 22_000, 500, 70)), ("2.1.300", (0, 42_000, 22_500, 4074))]
)
def test_a_resumed_run_is_billed_once_whether_or_not_its_total_goes_on(version, second_total, one_file, tmp_path):
    first = (init(version), *RUN[1:])
    second = (init(version), reply("c", (0, 22_000, 500, 1)), result({SONNET: second_total}, (0, 22_000, 500, 70)))
    for number, lines in enumerate([first + second] if one_file else [first, second]):
        save(tmp_path / f"{number}.jsonl", *lines)
    found = replay(tmp_path)
    assert (tokens(found.recorded), found.unitemised, found.at_least) == ((0, 42_000, 22_500, 4074), None, False)


@pytest.mark.parametrize("second_total", [(0, 900, 0, 70), (0, 900, 1000, 170)], ids=["afresh", "running"])
def test_so_is_one_that_printed_only_its_results(second_total, tmp_path):
    save(tmp_path / "1.json", result({SONNET: (0, 0, 1000, 100)}))
    save(tmp_path / "2.json", result({SONNET: second_total}, (0, 900, 0, 70)))
    assert tokens(replay(tmp_path).recorded) == (0, 900, 1000, 170)


def test_several_results_of_one_process_are_a_running_total(tmp_path):
    later = result({SONNET: (0, 42_000, 22_500, 4074), HAIKU: (0, 0, 40_000, 2000)}, (0, 22_000, 500, 70))
    crashed = result({SONNET: (0, 0, 0, 0)})
    found = replay(save(tmp_path / "run.jsonl", *WITH_HAIKU, init(), reply("c", (0, 22_000, 500, 1)), later, crashed))
    assert tokens(found.recorded) == (0, 42_000, 62_500, 6074)


def test_a_store_equals_its_log_after_every_line(tmp_path):
    lines = (*WITH_HAIKU, reply("c", (0, 22_000, 500, 1)))
    lines += (result({SONNET: (0, 42_000, 22_500, 4074), HAIKU: (9, 0, 40_000, 2001)}, (0, 22_000, 500, 70)),)
    for end in range(2, len(lines) + 1):
        log = save(tmp_path / "logs/run.jsonl", *lines[:end])
        sqz_sim.ingest(log, store=tmp_path / "store", workers=1)
        stored, read = (replay(path, cache="off") for path in (tmp_path / "store", log))
        assert (stored.recorded, stored.unitemised, stored.at_least) == (read.recorded, read.unitemised, read.at_least)
    assert len(sqz_sim.load(tmp_path / "store").frame("totals")) == len(sqz_sim.load(log).frame("totals"))


def test_a_store_takes_totals_alone_and_keeps_those_that_its_log_loses(tmp_path):
    results = result({SONNET: (0, 0, 1000, 100)}), result({SONNET: (0, 900, 1000, 170)}, (0, 900, 0, 70))
    for lines in (results, results[:1]):
        sqz_sim.ingest(save(tmp_path / "logs/run.jsonl", *lines), store=tmp_path / "store", workers=1)
        assert tokens(replay(tmp_path / "store").recorded) == (0, 900, 1000, 170)


def test_totals_alone_give_a_bill_and_no_saving(tmp_path):
    found = replay(save(tmp_path / "run.json", result({SONNET: (0, 0, 20_000, 1000)}, long=15_000)), layers="all")
    assert (found.recorded.requests, found.recorded.usd) == (0, approx(0.01875 + 0.09 + 0.015))
    assert (found.replayable, found.scenarios, found.attributions, found.at_least) == (False, [], [], False)
    assert "stream-json" in found.inputs.hints[0]


@pytest.mark.parametrize("asked", [["replay"], ["replay", "--markdown", "-"], ["compare"], ["advise"]])
def test_each_command_says_which_file_to_give(asked, command, tmp_path):
    done = command(*asked, save(tmp_path / "run.json", result({SONNET: (0, 0, 20_000, 1000)})))
    assert "stream-json" in done.out + done.err
    assert done.code == (0 if asked[0] == "replay" else 2)


def test_a_web_search_costs_a_cent_once_in_every_scenario(tmp_path):
    searching = reply("b", (0, 20_000, 2000, 1))
    searching["message"]["usage"]["server_tool_use"] = {"web_search_requests": 2}
    closing = result({SONNET: (0, 20_000, 22_000, 4004)}, webSearchRequests=5)
    for lines, searches in (((*RUN[:2], searching), 2), ((*RUN[:2], searching, closing), 5)):
        found = replay(save(tmp_path / "run.jsonl", *lines))
        assert (found.unitemised.searches, found.unitemised.fees_usd) == (searches, approx(searches / 100))
    assert found.recorded.usd == found.scenario("as-recorded").usd == approx(RUN_USD + 0.05)


def test_a_reply_with_no_usage_is_context_and_makes_the_bill_a_lower_bound(tmp_path):
    chat = Chat().turns(4)
    for line in chat.lines[3:6:2]:
        line["message"]["usage"] = {"input_tokens": 0, "output_tokens": 0}
    transcripts = sqz_sim.load(chat.save(tmp_path))
    found = replay(transcripts)
    assert (found.recorded.requests, tokens(found.recorded)) == (2, (0, 10_299, 10_199, 200))
    assert (found.at_least, found.inputs.unlogged_calls, found.inputs.estimated_requests) == (True, 2, 0)
    assert transcripts.blocks["kind"].to_list().count("user") == 4


@pytest.mark.parametrize(("broken", "at_least"), [(2, False), (3, True)], ids=["a prompt", "a reply"])
def test_so_does_a_skipped_line_that_held_usage(broken, at_least, tmp_path):
    path = Chat().turns(3).save(tmp_path)
    lines = path.read_text().splitlines()
    lines[broken] = lines[broken][:-1]
    path.write_text("\n".join(lines))
    found = replay(path)
    assert (found.skipped_lines, found.at_least) == (1, at_least)


def test_unless_a_total_makes_up_for_it(tmp_path):
    path = save(tmp_path / "run.jsonl", *RUN)
    path.write_text(path.read_text().replace('"msg_01b"', '"msg_01b'))
    found = replay(path)
    assert (found.skipped_lines, found.at_least, found.recorded.usd) == (1, False, approx(RUN_USD))


def test_replies_that_all_lack_usage_share_the_total(tmp_path):
    replies = (reply("a", (0, 0, 0, 0), text(300)), reply("b", (0, 0, 0, 0), text(100)))
    transcripts = sqz_sim.load(save(tmp_path / "run.jsonl", init(), *replies, RUN[-1]))
    found = replay(transcripts)
    assert (found.recorded.usd, found.inputs.spread_requests, found.unitemised) == (approx(RUN_USD), 2, None)
    assert transcripts.requests["cache_read_tokens"].to_list() == [0, 20_000]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**10), st.lists(st.integers(0, 10**6), min_size=1, max_size=9))
def test_shares_add_up_and_fit_in_their_weights(total, weights):
    found = shares(total, weights)
    assert sum(found) == total and min(found) >= 0
    assert total > sum(weights) or all(share <= weight for share, weight in zip(found, weights, strict=True))


def captured(*calls):
    """A proxy's log, which names no session. A call is its model, prompt and output."""
    return [
        {
            "time": 1_790_000_000 + number,
            "request": {"model": model, "messages": [{"role": "user", "content": f"Task {number}"}]},
            "response": {"usage": {"input_tokens": prompt, "output_tokens": output}},
        }
        for number, (model, prompt, output) in enumerate(calls)
    ]


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([(SONNET, 1000, 10), (HAIKU, 500, 5), (SONNET, 2000, 20)], (3570, 0, 0, 42)),
        ([(SONNET, 1000, 10), (SONNET, 2000, 20)], (3570, 0, 0, 42)),
        ([(SONNET, 1000, 10), (SONNET, 2000, 21)], (6570, 0, 0, 73)),
    ],
    ids=["all", "one model", "other calls"],
)
def test_a_total_beside_a_capture_of_its_calls_is_billed_once(calls, expected, tmp_path):
    save(tmp_path / "run.json", result({SONNET: (3000, 0, 0, 30), HAIKU: (500, 0, 0, 5)}))
    save(tmp_path / "proxy.jsonl", *captured((SONNET, 70, 7), *calls))
    assert tokens(replay(tmp_path).recorded) == expected


def test_a_capture_with_other_cache_reads_is_another_run(tmp_path):
    save(tmp_path / "run.json", result({SONNET: (1000, 2000, 0, 30)}))
    save(tmp_path / "proxy.jsonl", *captured((SONNET, 3000, 30)))
    assert tokens(replay(tmp_path).recorded) == (4000, 2000, 0, 60)


def test_one_capture_explains_only_one_of_two_equal_totals(tmp_path):
    for name in "xy":
        save(tmp_path / f"{name}.json", result({SONNET: (3000, 0, 0, 30)}, session=name))
    save(tmp_path / "proxy.jsonl", *captured((SONNET, 3000, 30)))
    assert tokens(replay(tmp_path).recorded) == (6000, 0, 0, 60)


def test_runs_whose_session_ids_were_scrubbed_add_up(tmp_path):
    for size in (1000, 2000):
        lines = reply(size, (0, 0, size, 1), session="REDACTED"), result({SONNET: (0, 0, size, 90)}, session="REDACTED")
        save(tmp_path / f"{size}.jsonl", init("2.1.300", session="REDACTED"), *lines)
    assert tokens(replay(tmp_path).recorded) == (0, 0, 3000, 180)


def test_diff_does_not_doubt_skipped_lines_that_a_total_makes_up_for(command, tmp_path):
    whole, torn = save(tmp_path / "whole.jsonl", *RUN), tmp_path / "torn.jsonl"
    torn.write_text(whole.read_text().replace('"msg_01b"', '"msg_01b'))
    for log in (whole, torn):
        command("replay", log, "--layers", "none", "--no-html", "--json", log.with_suffix(".json"))
    assert command("diff", "whole.json", "torn.json", "--no-html", "--fail-over", "5%").code == 0
