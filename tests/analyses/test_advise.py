"""Advice on made-up sessions. Sums are in millionths of a dollar, at Sonnet 4.6's list prices."""

import json
import tomllib
from datetime import timedelta

import msgspec
import pytest
from conftest import ROOT
from made_up import START, Call, Chat, code, read, shell, text
from made_up_pi import save_as_pi

import sqz_sim as sqz
from sqz_sim.analyses.advise.config_file import config_text
from sqz_sim.analyses.advise.controls import every_agents_controls
from sqz_sim.core.settings import Settings
from sqz_sim.engine import driver
from sqz_sim.engine.config import as_settings, with_values
from sqz_sim.layers.base import plausible_of
from sqz_sim.layers.sections import enabled_layers

READ, SHORT, LONG, OUTPUT = 0.3, 3.75, 6, 15
NEW = "2.1.300"


def chat(day, version=NEW, **more):
    """Names run against time, so that they cannot stand in for it."""
    return Chat(session=f"s{999 - day}", now=START + timedelta(days=day), version=version, **{"opening": 100} | more)


def save(folder, *kinds, **more):
    """One session a day, each made by its function."""
    for day, kind in enumerate(kinds):
        kind(chat(day, **more)).save(folder / "logs")
    return folder / "logs"


def brisk(chat):
    """Prompts of 20,000, 20,100 and 20,200 tokens."""
    return chat.turns(1, 19_900).turns(2)


def pausing(chat):
    return chat.turns(1, 19_900).pause(3000).turns(1).pause(3000).turns(1)


def growing(chat):
    return chat.turns(1, 120_000).turns(40)


TODAY = 60_300 * SHORT + 300 * OUTPUT
ON_LONG = 20_200 * LONG + 40_100 * READ + 300 * OUTPUT


def steps(advice, *risks):
    return {step.name: step for step in advice.plan if step.risk in (risks or ("none", "lossy"))}


def reason(advice, name):
    return next(each.reason for each in advice.passed_over if each.name == name)


def said(advice, form="terminal"):
    return " ".join(sqz.render(advice, form).split())


def assert_compare_agrees(logs, advice):
    (logs.parent / "advice.toml").write_text(config_text(advice, Settings()))
    change = sqz.compare(logs, "as-recorded", logs.parent / "advice.toml").change
    assert (change.base_usd, change.head_usd) == (advice.today_usd, advice.advised_usd)
    assert -change.usd == pytest.approx(sum(step.saved_usd for step in advice.plan if step.written))


def test_long_pauses_call_for_the_long_window(tmp_path):
    advice = sqz.advise(save(tmp_path, *[pausing] * 4))
    (step,) = steps(advice).values()
    assert (step.agent, step.setting, step.risk) == ("claude-code", '"promptCacheTtl": "1h"', "none")
    assert step.saved_usd * 1e6 == pytest.approx(4 * (TODAY - ON_LONG))
    assert advice.rungs[0].held_out.share == pytest.approx(1 - ON_LONG / TODAY)
    assert [json.loads(each.text) for each in advice.snippets] == [{"promptCacheTtl": "1h"}]


@pytest.mark.parametrize(
    ("version", "window", "compact"),
    [
        (NEW, '"promptCacheTtl": "1h"', '"autoCompactWindow": 170000'),
        ("2.1.110", '"env": {"ENABLE_PROMPT_CACHING_1H": "1"}', '"env": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "170000"}'),
        ("2.1.40", None, '"env": {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "70"}'),
        ("1.0.50", None, None),
    ],
)
def test_settings_are_those_of_the_agents_version(tmp_path, version, window, compact):
    advice = sqz.advise(
        save(tmp_path, lambda chat: growing(pausing(chat).turns(1).pause(3000)).pause(3000).turns(1), version=version),
        target="99%",
    )
    assert [step.setting for step in steps(advice).values()] == list(filter(None, [window, compact]))
    assert ("main-window" in [step.name for step in advice.after_upgrade]) == (window is None)
    opening = said(advice).partition("The plan")[0]
    assert ("needs a newer claude-code would save" in opening) == (window is None)


def test_main_threads_and_subagents_get_their_own_windows(tmp_path):
    def both(chat):
        brisk(chat.subagent(f"a{chat.session}", opening=100, window="long"))
        return pausing(chat)

    found = steps(sqz.advise(save(tmp_path, *[both] * 3)))
    assert [step.settings for step in found.values()] == [{"cache.mode": "long"}, {"cache.subagent_mode": "short"}]
    assert found["subagent-window"].saved_usd * 1e6 == pytest.approx(3 * 20_200 * (LONG - SHORT))


def test_a_saving_that_rests_on_one_session_is_advised_and_estimated_to_lose(tmp_path):
    advice = sqz.advise(save(tmp_path, pausing, *[lambda chat: chat.turns(1, 7900)] * 2))
    short, extra = 8000 * SHORT + 100 * OUTPUT, 8000 * (LONG - SHORT)
    assert steps(advice)["main-window"].saved_usd * 1e6 == pytest.approx(TODAY - ON_LONG - 2 * extra)
    # Without the pausing session nothing is chosen. Without a short one, the long window is, and loses there.
    assert advice.rungs[0].held_out.share == pytest.approx(-2 * extra / (TODAY + 2 * short))
    assert "That is a loss, so the saving may not carry over to other work." in said(advice)


@pytest.mark.parametrize(("old_version", "advised"), [("2.1.250", True), ("2.0.50", False)])
def test_older_work_counts_for_less_once_the_agent_has_changed(tmp_path, old_version, advised):
    for day in range(3):
        pausing(chat(day, old_version)).save(tmp_path / "logs")
        brisk(chat(200 + day)).save(tmp_path / "logs")
    advice = sqz.advise(tmp_path / "logs")
    assert ("main-window" in steps(advice), advice.agents[0].older_sessions) == (advised, 0 if advised else 3)
    assert advised or reason(advice, "main-window") == "not on recent work"


def test_one_session_gets_advice_that_is_about_it(tmp_path):
    advice = sqz.advise(save(tmp_path, pausing))
    assert (list(steps(advice)), advice.rungs[0].held_out) == (["main-window"], None)
    assert "about that one session only" in said(advice)


@pytest.fixture
def ladder(tmp_path):
    return save(tmp_path, *[lambda chat: growing(pausing(chat)).pause(3000).turns(1).turns(1, 20_000).turns(60)] * 2)


def test_without_a_target_the_whole_ladder_is_shown_and_nothing_lossy_is_written(ladder):
    advice = sqz.advise(ladder)
    assert [(step.risk, step.written) for step in advice.plan] == [
        ("none", True),
        ("lossy", False),
        ("other-model", False),
    ]
    assert sum(step.saved_usd for step in advice.plan) == pytest.approx(advice.today_usd - advice.planned_usd)
    low, high = advice.plan[1].saved_usd_range
    assert low < advice.plan[1].saved_usd < high
    written = tomllib.loads(config_text(advice, Settings()))
    assert not any(layer["enabled"] for layer in written["layers"].values()) and not any(written["models"].values())
    assert_compare_agrees(ladder, advice)
    for form in ("terminal", "markdown", "html"):
        assert "Quality was not measured" in said(advice, form) and "would erase the saving" in said(advice, form)


def test_a_target_takes_the_fewest_and_mildest_steps_that_reach_it(ladder):
    whole = sqz.advise(ladder)
    safe, lossy, _ = (rung.total_share for rung in whole.rungs)
    for target, count, reached in (
        (safe / 2, 1, True),
        (safe + 0.001, 2, True),
        (lossy + 0.001, 3, True),
        (1.0, 3, False),
    ):
        advice = sqz.advise(ladder, target=target)
        assert (len(advice.plan), advice.reached, advice.advised_usd) == (count, reached, advice.planned_usd)
        assert (advice.rungs[-1].total_share >= target) == reached == ("reaches the target" in said(advice))
        if count == 2:
            at_tokens = [each.plan[1].settings["layers.compact.at_tokens"] for each in (advice, whole)]
            assert at_tokens[0] > at_tokens[1]
    assert_compare_agrees(ladder, advice)


@pytest.mark.parametrize("target", ["30", "0%", "120%", "much", 30, 1.5])
def test_a_target_that_is_no_share_is_refused(target):
    with pytest.raises(sqz.InputError, match="Write it as 30%"):
        sqz.advise("nowhere", target=target)


def test_each_agent_gets_its_own_plan_and_one_config_holds_both(tmp_path):
    logs = save(tmp_path, pausing, pausing)
    save_as_pi(growing(chat(5, model="claude-opus-4-5")), logs)
    advice = sqz.advise(logs, target="100%")
    found = {(step.agent, step.setting) for step in advice.plan if step.risk != "other-model"}
    assert found == {("claude-code", '"promptCacheTtl": "1h"'), ("pi", '"compaction": {"reserveTokens": 80000}')}
    assert [each.agent for each in advice.snippets] == ["claude-code", "pi"]
    assert_compare_agrees(logs, advice)


@pytest.mark.parametrize(
    ("model", "works"), [("claude-sonnet-4-6", True), ("gpt-5.6-terra", False), ("gpt-6.2-sol", False)]
)
def test_a_setting_is_not_advised_where_it_does_nothing(tmp_path, model, works):
    advice = sqz.advise(save_as_pi(pausing(chat(0, model=model)), tmp_path))
    assert ("PI_CACHE_RETENTION=long" in said(advice)) == works
    assert works or reason(advice, "window") == "not for these models"


def test_a_reserve_counts_back_from_the_smallest_window_that_the_agent_goes_by(tmp_path):
    save_as_pi(growing(chat(0, model="gpt-5.5")), tmp_path)
    assert steps(sqz.advise(tmp_path))["compaction"].setting == '"compaction": {"reserveTokens": 152000}'
    step = steps(sqz.advise(save_as_pi(growing(chat(1, model="claude-opus-4-5")), tmp_path)))["compaction"]
    assert (step.setting, step.notes[-1]) == (
        '"compaction": {"reserveTokens": 80000}',
        "Give models with 272,000 their own value of 152000.",
    )


def test_a_step_that_is_called_riskless_must_save_over_its_whole_range(tmp_path):
    def advice_with(history):
        """Each load sends the whole history again."""
        made = chat(0, "2.1.240", opening=30_000).turns(1).turns(1, history)
        made.reply(Call("WebFetch", {})).reply(Call("Monitor", {})).turns(6)
        return sqz.advise(made.save(tmp_path / str(history)))

    assert "deferral" in steps(advice_with(100))
    long = advice_with(10_000)
    (passed,) = (each for each in long.passed_over if each.name == "deferral")
    assert (passed.reason, passed.saved_usd > 0) == ("may cost more", True) and "TOOL_SEARCH" not in said(long)


def test_what_no_setting_gives_is_listed_for_builders_and_not_planned(tmp_path):
    def rereading(chat):
        return chat.ask().reply(read("a.py", code(500))).reply(read("a.py", code(500))).reply().turns(3)

    advice = sqz.advise(save(tmp_path, rereading))
    assert "receipts" in [step.name for step in advice.for_builders if step.setting is None]
    assert "receipts" not in steps(advice)


def test_assumptions_are_the_users(tmp_path):
    logs = save(tmp_path, lambda chat: chat.ask().reply(shell("make", text(7000))).reply().turns(10))
    assert steps(sqz.advise(logs))["shell-cap"].setting == '"bashOutputMaxChars": 16000'
    assert "shell-cap" not in steps(sqz.advise(logs, settings={"layers": {"output-cap": {"returned_share": 1}}}))


@pytest.mark.parametrize("controls", every_agents_controls().values(), ids=every_agents_controls())
def test_every_setting_can_be_pasted_and_replayed_and_is_no_assumption(controls):
    for control in controls.settings:
        for value in control.values:
            keys = dict.fromkeys(control.keys, value) | control.also
            settings = with_values(as_settings(None, "compact,output-cap,deferred-tools"), keys)
            for layer in enabled_layers(settings):
                assert not {f"layers.{layer.name}.{key}" for key in plausible_of(layer, {})} & keys.keys()
            if not control.in_environment:
                pasted = controls.pasted([control.line_for(value, 1_000_000)])
                assert (tomllib.loads if controls.file.endswith(".toml") else json.loads)(pasted)


def test_servers_that_are_seldom_called_and_instruction_files_are_priced(tmp_path):
    def capture(number, *called):
        """One request, whose opening is two servers of equal size and whose first message holds instructions."""
        tools = [
            {"name": f"mcp__{server}__ask", "description": text(2000), "input_schema": {}} for server in ("aa", "bb")
        ]
        rules = {"type": "text", "text": f"<system-reminder>\nContext:\n# claudeMd\n{text(2000)}</system-reminder>"}
        messages = [{"role": "user", "content": [rules, {"type": "text", "text": f"Task {number}"}]}]
        for tool in called:
            messages += [{"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": tool, "input": {}}]}]
            messages += [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "ok"}]}]
        reply = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "claude-sonnet-4-6"}
        reply |= {"content": [], "usage": {"input_tokens": 7000, "output_tokens": 10}}
        request = {"model": "claude-sonnet-4-6", "tools": tools, "messages": messages}
        return json.dumps({"timestamp": f"2026-10-0{number}T09:00:00Z", "request": request, "response": reply})

    (tmp_path / "calls.jsonl").write_text("\n".join([capture(1, "mcp__aa__ask"), capture(2)]))
    found = {each.name: each for each in sqz.advise(tmp_path / "calls.jsonl").overheads}
    assert {name: (each.kind, each.threads, each.using_threads) for name, each in found.items()} == {
        "bb": ("mcp-server", 2, 0),
        "": ("instructions", 2, None),
    }
    for each in found.values():
        assert 2000 < each.tokens < 2700
        assert each.usd * 1e6 == pytest.approx(2 * each.tokens * 3, rel=0.001)


def test_threads_with_no_price_or_usage_give_no_advice(tmp_path):
    def without_usage(chat):
        for line in brisk(chat).lines:
            line["message"].pop("usage", None)
        return chat

    advice = sqz.advise(save(tmp_path, without_usage, lambda chat: pausing(chat.switch("made-up-model"))), target="5%")
    assert (advice.verdict, advice.unjudged_threads, advice.reached) == ("too little data", 2, False)
    assert "made-up-model" in said(advice, "markdown")


def test_workers_and_partitions_change_nothing(tmp_path, monkeypatch):
    logs = save(tmp_path, *[pausing, growing] * 2)
    alone = sqz.advise(logs, workers=1)
    monkeypatch.setattr(driver, "PARTITION_REQUESTS", 40)
    monkeypatch.setattr("sqz_sim.analyses.load.files.BATCH_BYTES", 1)
    assert msgspec.json.encode(sqz.advise(logs, workers=2)) == msgspec.json.encode(alone)


def test_the_command_replaces_its_own_file_until_someone_edits_it(tmp_path, home, command):
    save(tmp_path, pausing)
    written = tmp_path / "squeezy-advice.toml"
    assert "promptCacheTtl" in command("advise", "logs").out
    assert "promptCacheTtl" in (tmp_path / "squeezy-advice.html").read_text("utf-8")
    assert json.loads(command("advise", "logs", "--target", "5%", "--no-html", "--json", "-").out)["reached"]
    assert as_settings(written).cache.mode == "long"
    assert list(home.iterdir()) == []

    edited = written.read_text().replace('"long"', '"short"')
    written.write_text(edited)
    refused = command("advise", "logs")
    assert (refused.code, written.read_text()) == (2, edited)
    assert "--write-config" in refused.err


@pytest.mark.parametrize("option", ["--write-config", "--json"])
@pytest.mark.parametrize("target", ["logs/s999.jsonl", "mine.toml"])
def test_the_command_writes_over_no_input(tmp_path, command, option, target):
    save(tmp_path, brisk)
    (tmp_path / "mine.toml").write_text("[gate]\nhorizon = 3\n")
    before = (tmp_path / target).read_bytes()
    assert command("advise", "logs", "--config", "mine.toml", option, target).code == 2
    assert (tmp_path / target).read_bytes() == before


def test_what_was_passed_over_is_named_in_plain_words(command):
    printed = " ".join(command("advise", ROOT / "fixtures" / "transcript.jsonl").out.split())
    assert "No saving: loading tools on demand, compacting sooner and capping MCP results." in printed
