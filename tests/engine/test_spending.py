"""Where the dollars went. Sums on paper are in millionths of a dollar, at Sonnet 4.6's list prices."""

import csv
import io
import json
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from conftest import ROOT
from made_up import START, Call, Chat, code, read, shell, text
from paper import on_paper
from reference_simulator.cases import Case, for_seeds

import sqz_sim as sqz
from sqz_sim.engine.job import GROUP_KEYS
from sqz_sim.engine.overlap import weight_in_front
from sqz_sim.engine.pieces import pieces
from sqz_sim.engine.plan import Plan
from sqz_sim.layers.blocks import edit_at
from sqz_sim.readers.agents import server_of
from sqz_sim.readers.responses_items import with_server
from sqz_sim.trace.ipc import joined

READ, SHORT, OUTPUT = 0.3, 3.75, 15
COUNTS = ("cache_read_tokens", "cache_write_long_tokens", "cache_write_short_tokens", "input_tokens")


def micro_usd(groups):
    return {group.name: pytest.approx(group.recorded.usd * 1e6) for group in groups}


def grouped(logs, by, **options):
    return sqz.replay(logs, by=by, **{"cache": "short", "layers": "none", "prices": "recorded", "workers": 1} | options)


def test_each_block_pays_for_every_request_that_carried_it_at_the_price_it_paid():
    chat = Chat(opening=5000).ask(text(100)).reply(shell("git diff", text(1000))).reply(read("a.py", code(50)))
    spending = on_paper(chat.reply().pause(600).turns(1)).spending
    # With its call of 50 tokens, the diff is written, read, and written again after the pause. The file is never read.
    assert micro_usd(spending["tool"]) == {
        "Bash": 1050 * (SHORT + READ + SHORT),
        "Read": 550 * (SHORT + SHORT),
        "none": 5100 * (SHORT + READ + READ + SHORT) + 100 * SHORT,
        "output": 400 * OUTPUT,
    }
    assert micro_usd(spending["command"])["git diff"] == 1050 * (SHORT + READ + SHORT)


def walked(logs):
    """Tokens by kind of block and part of the bill, from every prompt built in full."""
    blocks, found = logs.blocks.to_dicts(), Counter()
    for request in logs.requests.filter("billed").to_dicts():
        left = {part: request[part] for part in COUNTS}
        for block in (each for each in blocks if each["first"] <= request["request"] < each["end"]):
            tokens = block["tokens"]
            for part in COUNTS:
                taken = min(tokens, left[part])
                found[block["kind"].replace("_", " "), part] += taken
                tokens, left[part] = tokens - taken, left[part] - taken
    return +found


def test_charges_equal_a_walk_through_every_prompt(tmp_path):
    def check(seed):
        logs = sqz.load(Case(seed, tmp_path, (20, 40)).paths, workers=1)
        for by in ("kind", "kind,model"):
            charged = Counter()
            for group in grouped(logs, by, detail=False).groups:
                charged.update({(group.keys["kind"], part): getattr(group.recorded, part) for part in COUNTS})
            assert +charged == walked(logs)

    for_seeds(20, check)


@pytest.mark.parametrize("by", [*GROUP_KEYS, "week,model", "day,branch,command"])
def test_the_rows_add_up_to_the_bill(by):
    settings = {"cache": {"keep_alive_minutes": 20}}
    result = grouped(ROOT / "fixtures/transcript.jsonl", by, settings=settings, layers="all,mask", detail=False)
    rows = list(csv.DictReader(io.StringIO(sqz.render(result, "csv"))))
    assert list(rows[0])[: len(by.split(","))] == by.split(",")
    for column in ("requests", *COUNTS, "output_tokens", "input_usd", "usd"):
        assert sum(float(row[column]) for row in rows) == pytest.approx(getattr(result.recorded, column), rel=1e-12)
    assert sum(float(row["without_layers_usd"]) for row in rows) == pytest.approx(result.scenario("short").usd)
    layered = result.scenario("short", result.layers)
    assert sum(float(row["with_layers_usd"]) for row in rows) == pytest.approx(layered.usd)


def test_what_a_layer_saves_comes_off_the_blocks_that_it_shrinks(tmp_path):
    again = read("a.py", code(50))
    chat = Chat(opening=5000).ask().reply(again).reply(shell("git diff", text(1000))).reply(again).turns(2)
    result = grouped(chat.save(tmp_path), "tool", layers="receipts")
    saved = {group.name: group.without_layers_usd - group.with_layers_usd for group in result.groups}
    assert saved == {
        "Read": pytest.approx(result.attribution("short").total.net_usd),
        "Bash": 0,
        "none": 0,
        "output": 0,
    }
    assert saved["Read"] > 0


def test_resized_blocks_are_found_where_a_walk_finds_them(tmp_path):
    def check(seed):
        trace = joined([shard.handle for shard in sqz.load(Case(seed, tmp_path, (20, 40)).paths, workers=1).shards])
        blocks, random = trace.blocks, np.random.default_rng(seed)
        edits = [
            edit_at(block, random.integers(-tokens, 50), random.integers(first, end), end)
            for block, (first, end, tokens, kind) in enumerate(blocks[["first", "end", "tokens", "kind"]].tolist())
            if kind > sqz.Kind.SYSTEM and first < end and random.random() < 0.3
        ]
        plan = replace(Plan.of(trace), edits=np.array(edits, float).reshape(-1, 5))
        found, requests = pieces(trace, plan), np.arange(len(trace.requests))
        found = found[found["first"] < found["end"]]
        sizes = found["tokens"] * ((found["first"] <= requests[:, None]) & (requests[:, None] < found["end"]))
        assert sizes.sum(axis=1).tolist() == (trace.requests["prompt_tokens"] + plan.growth).tolist()
        offsets = random.integers(1, sizes.sum(axis=1) + 1)
        walk = np.clip(offsets[:, None] - sizes.cumsum(axis=1) + sizes, 0, sizes).sum(axis=0)
        weights = np.ones((1, len(requests)), np.int64)
        assert weight_in_front(found, trace.requests["thread"], requests, offsets, weights).tolist() == [walk.tolist()]

    for_seeds(10, check)


def test_groups_are_also_estimated_for_other_models():
    result = grouped(ROOT / "fixtures/transcript.jsonl", "model", layers="all", prices="gpt-5.4")
    (group,) = result.groups
    bills = tuple(result.scenario("short", layers, "gpt-5.4").usd for layers in ([], result.layers))
    assert group.estimates == {"gpt-5.4": {"short": pytest.approx(bills)}}


def test_a_block_is_charged_to_the_week_of_each_request_that_carried_it(tmp_path):
    chat = Chat(opening=5000).ask(text(100)).reply().pause(7 * 86_400).turns(1)
    groups = grouped(chat.save(tmp_path), "week,kind").groups
    monday = START.astimezone().date() - timedelta(START.astimezone().weekday())
    output = [group for group in groups if group.keys["kind"] == "output"]
    assert [group.keys["week"] for group in output] == [str(monday), str(monday + timedelta(7))]
    by_week = [
        sum(each.recorded.prompt_tokens for each in groups if each.keys["week"] == row.keys["week"]) for row in output
    ]
    assert by_week == [5100, 5200]


def test_servers_come_from_the_names_of_their_tools():
    chat = Chat().ask().reply(Call("mcp__issue_tracker__list", {}, text(200))).reply()
    assert micro_usd(on_paper(chat).spending["server"])["issue_tracker"] == 250 * SHORT


@pytest.mark.parametrize(
    ("agent", "tool", "server"),
    [
        ("codex", with_server("mcp__issue_tracker__", "read"), "issue_tracker"),
        ("codex", with_server("mcp__docs", "search"), "docs"),
        ("codex", with_server("functions", "exec_command"), None),
        ("codex", "docs__search", "docs"),
        ("gemini-cli", "mcp_docs_find_page", "docs"),
        ("gemini-cli", "write_todos", None),
        ("opencode", "my-docs_find_page", "my-docs"),
        ("opencode", "apply_patch", None),
        ("opencode", "plan_exit", None),
        ("pi", "mcp", "unknown"),
        ("pi", "web_search", None),
    ],
)
def test_each_agent_has_its_way_to_name_a_server(agent, tool, server):
    assert server_of(agent, tool) == server


def test_files_branches_and_inputs_are_named_only_on_request(tmp_path):
    chat = Chat(branch="secret-branch").ask().reply(read("secret.py", code(50))).reply()
    sqz.ingest(chat.save(tmp_path / "logs"), store=tmp_path / "team/secret-store", show_paths=True)
    paths = [tmp_path / "team", Chat(session="other").turns(1).save(tmp_path / "secret-logs")]
    hidden, shown = (grouped(paths, "input,branch,file", show_paths=show) for show in (False, True))
    assert "secret" not in sqz.render(hidden, "csv") + sqz.render(hidden, "json")
    assert {group.keys["input"] for group in hidden.groups} == {"input 1", "input 2"}
    assert f"{tmp_path / 'team/secret-store'} / secret-branch / /made-up/secret.py" in [
        each.name for each in shown.groups
    ]
    assert {group.keys["input"] for group in shown.groups if group.keys["branch"] == "main"} == {str(paths[1])}


def test_inputs_are_right_when_a_filter_leaves_threads_out(tmp_path):
    for name, turns in (("a", 9), ("b", 1)):
        sqz.ingest(Chat(session=name).turns(turns).save(tmp_path / "logs"), store=tmp_path / "team" / name)
    result = grouped(tmp_path / "team", "input", select=sqz.Selection(session="b"))
    assert [group.name for group in result.groups] == ["input 2"]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "a;=1", "a\n=1", 'a",=1'])
def test_no_cell_can_become_a_formula(tmp_path, name):
    written = sqz.render(grouped(Chat(branch=name).turns(1).save(tmp_path), "branch", show_paths=True), "csv")
    _, (cell, *_) = csv.reader(io.StringIO(written))
    assert "1" in cell
    assert not any(part.strip().startswith(tuple("=+-@")) for part in cell.split(";"))


def test_what_no_request_explains_is_a_row_even_where_there_is_no_request(tmp_path):
    usage = {"claude-sonnet-4-6": {"inputTokens": 1000, "outputTokens": 100}}
    stated = {"type": "result", "subtype": "success", "session_id": "made-up", "uuid": "u1", "modelUsage": usage}
    (tmp_path / "result.json").write_text(json.dumps(stated))
    assert micro_usd(grouped(tmp_path, "week,tool").groups) == {"unknown / unitemised": 1000 * 3 + 100 * OUTPUT}


def test_a_branch_that_is_named_like_a_command_stays_private(tmp_path):
    path = Chat(branch="make").ask().reply(shell("make")).reply().save(tmp_path)
    hidden, shown = (sqz.replay(path, by="branch", show_paths=show).groups[0].name for show in (False, True))
    assert (hidden != "make", shown) == (True, "make")
    assert set(sqz.load(path).requests["branch"]) == {hidden}
