"""Advice on made-up sessions. Sums are in millionths of a dollar, at Sonnet 4.6's list prices."""

import json
import subprocess
import sys
import tomllib
from datetime import timedelta

import msgspec
import pytest
from made_up import START, Chat, code, read, shell, text

from sqz_sim.analyses.advise import advise, options
from sqz_sim.analyses.advise.agent_settings import agent_settings
from sqz_sim.analyses.advise.config_file import config_text
from sqz_sim.analyses.compare import compare
from sqz_sim.core.settings import Settings
from sqz_sim.engine import driver
from sqz_sim.engine.config import as_settings
from sqz_sim.report import render

READ, SHORT, LONG, OUTPUT = 0.3, 3.75, 6, 15


def save(folder, *kinds):
    """One session a day, each made by its function. Names run against time, so that they cannot stand in for it."""
    for day, kind in enumerate(kinds):
        kind(Chat(session=f"s{99 - day}", now=START + timedelta(days=day), opening=100)).save(folder / "logs")
    return folder / "logs"


def brisk(chat):
    """Prompts of 20,000, 20,100 and 20,200 tokens."""
    return chat.turns(1, 19_900).turns(2)


def pausing(seconds):
    return lambda chat: chat.turns(1, 19_900).pause(seconds).turns(1).pause(seconds).turns(1)


def growing(chat):
    return chat.turns(1, 120_000).turns(40)


def rereading(chat):
    return chat.ask().reply(read("a.py", code(500))).reply(read("a.py", code(500))).reply().turns(3)


def loud(chat):
    return chat.ask().reply(shell("make", text(30_000))).reply().turns(10)


TODAY = 60_300 * SHORT + 300 * OUTPUT
ON_LONG = 20_200 * LONG + 40_100 * READ + 300 * OUTPUT


def names(found):
    return [each.name for each in found]


def reason(advice, name):
    return next(each.reason for each in advice.passed_over if each.name == name)


def test_long_pauses_call_for_the_long_window_and_name_the_agents_setting(tmp_path):
    advice = advise(save(tmp_path, *[pausing(3000)] * 8))
    (change,) = advice.changes
    assert (advice.verdict, change.settings) == ("change", {"cache.mode": "long"})
    assert advice.later.usd * 1e6 == pytest.approx(4 * TODAY)
    assert change.saving.usd * 1e6 == pytest.approx(4 * (TODAY - ON_LONG))
    assert change.saving.share == pytest.approx(1 - ON_LONG / TODAY)
    assert [each.setting for each in change.agent_settings] == ['"promptCacheTtl": "1h"']
    assert advice.settings["cache.subagent_mode"] == "as-recorded"


def test_keep_alive_is_credited_only_with_what_it_adds_to_the_long_window(tmp_path):
    advice = advise(save(tmp_path, *[pausing(600)] * 8))
    # Two pings in each pause, and three in the 15 minutes after the end.
    pings = (2 * 20_000 + 2 * 20_100 + 3 * 20_200) * READ + 7 * OUTPUT
    pinged = 20_200 * SHORT + 40_100 * READ + 300 * OUTPUT + pings
    window, keep_alive = advice.changes
    assert keep_alive.settings == {"cache.keep_alive_minutes": 15, "cache.mode": "short"}
    assert keep_alive.saving.usd * 1e6 == pytest.approx(4 * (ON_LONG - pinged))
    assert window.saving.usd + keep_alive.saving.usd == pytest.approx(advice.total.usd)
    assert advice.total.usd * 1e6 == pytest.approx(4 * (TODAY - pinged))
    # The short window without the pings would be a loss.
    assert keep_alive.agent_settings == []


def test_main_threads_and_subagents_get_their_own_windows(tmp_path):
    def both(chat):
        brisk(chat.subagent(f"a{chat.session}", opening=100, window="long"))
        return pausing(3000)(chat)

    advice = advise(save(tmp_path, *[both] * 6))
    assert [change.settings for change in advice.changes] == [{"cache.mode": "long"}, {"cache.subagent_mode": "short"}]
    assert advice.changes[1].saving.usd * 1e6 == pytest.approx(3 * 20_200 * (LONG - SHORT))
    assert (advice.later.sessions, advice.later.threads) == (3, 6)


def test_what_paid_only_on_the_earlier_sessions_is_not_advised(tmp_path):
    advice = advise(save(tmp_path, *[pausing(3000)] * 4, *[brisk] * 4))
    assert (advice.verdict, reason(advice, "main-window")) == ("keep", "no saving")
    assert "Keep what you have" in render(advice, "terminal")


def test_what_pays_only_on_the_later_sessions_is_not_chosen(tmp_path):
    assert advise(save(tmp_path, *[brisk] * 4, *[pausing(3000)] * 4)).changes == []


def test_a_saving_that_rests_on_one_session_is_noise(tmp_path):
    advice = advise(save(tmp_path, *[rereading] * 5, *[brisk] * 3))
    assert (advice.verdict, reason(advice, "receipts")) == ("keep", "within the noise")


def test_layers_that_save_the_same_tokens_are_not_both_advised(tmp_path):
    advice = advise(save(tmp_path, *[rereading] * 6))
    assert names(advice.changes) == ["receipts"]
    assert reason(advice, "diff-reads") == "no saving"


def test_assumptions_are_the_users_and_are_never_searched(tmp_path):
    logs = save(tmp_path, *[loud] * 6)
    capped = {"layers.step-cap.enabled": True, "layers.step-cap.cap_bytes": 50_000}
    assert capped in [each.settings for each in advise(logs).lossy]
    assert "step-cap" not in [
        each.name for each in advise(logs, settings={"layers": {"step-cap": {"returned_share": 1}}}).lossy
    ]
    knobs = [*options.layer_knobs(as_settings(), True), *options.layer_knobs(as_settings(), False)]
    searched = {key.rpartition(".")[2] for knob in knobs for option in knob.options for key in option.keys}
    assert searched == {
        "enabled",
        "cap_bytes",
        "keep_recent",
        "window_share",
        "at_tokens",
        "max_bytes",
        "keep_steps",
        "batch_steps",
    }


def test_lossy_changes_are_listed_apart_and_stay_out_of_the_config(tmp_path):
    advice = advise(save(tmp_path, *[growing] * 6))
    assert (advice.verdict, names(advice.lossy)) == ("keep", ["compact"])
    assert [each.setting for each in advice.lossy[0].agent_settings] == ["CLAUDE_CODE_AUTO_COMPACT_WINDOW=133000"]
    assert not any(layer["enabled"] for layer in tomllib.loads(config_text(advice, Settings()))["layers"].values())


def test_five_sessions_are_too_few(tmp_path):
    advice = advise(save(tmp_path, *[pausing(3000)] * 5))
    assert (advice.verdict, advice.changes, advice.total) == ("too little data", [], None)
    assert "Too little data to advise: 5 sessions" in render(advice, "terminal")


def test_threads_with_no_price_are_counted_and_give_no_advice(tmp_path):
    advice = advise(save(tmp_path, *[lambda chat: pausing(3000)(chat.switch("made-up-model"))] * 6))
    assert (advice.verdict, advice.unjudged_threads, advice.today_usd) == ("too little data", 6, None)
    assert "made-up-model" in render(advice, "markdown")


def test_logs_without_usage_do_not_pass_for_work_without_a_cache(tmp_path):
    def without_usage(chat):
        for line in brisk(chat).lines:
            line["message"].pop("usage", None)
        return chat

    advice = advise(save(tmp_path, *[without_usage] * 6))
    assert (advice.verdict, advice.unjudged_threads) == ("too little data", 6)


def test_compare_agrees_with_the_written_config(tmp_path):
    logs = save(tmp_path, *[lambda chat: pausing(600)(rereading(chat))] * 6)
    advice = advise(logs)
    assert names(advice.changes) == ["main-window", "keep-alive", "receipts"]
    (tmp_path / "advice.toml").write_text(config_text(advice, Settings()))
    change = compare(logs, "as-recorded", tmp_path / "advice.toml").change
    assert (change.base_usd, change.head_usd) == (advice.today_usd, advice.advised_usd)


def test_workers_and_partitions_change_nothing(tmp_path, monkeypatch):
    logs = save(tmp_path, *[pausing(600), rereading, growing] * 4)
    alone = advise(logs, workers=1)
    monkeypatch.setattr(driver, "PARTITION_REQUESTS", 40)
    monkeypatch.setattr("sqz_sim.analyses.load.files.BATCH_BYTES", 1)
    assert msgspec.json.encode(advise(logs, workers=2)) == msgspec.json.encode(alone)


def test_an_agent_gets_only_its_own_settings():
    compact = {"layers.compact.enabled": True, "layers.compact.at_tokens": 150_000}
    found = agent_settings(compact, ["codex", "pi"])
    assert [(each.agent, each.setting) for each in found] == [("codex", "model_auto_compact_token_limit = 150000")]
    assert agent_settings({"cache.mode": "auto"}, ["claude-code"]) == []


def command(folder, *arguments):
    words = [sys.executable, "-m", "sqz_sim", "advise", "logs", *arguments]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)


def test_the_command_replaces_its_own_file_until_someone_edits_it(tmp_path, home):
    save(tmp_path, *[pausing(3000)] * 6)
    written = tmp_path / "squeezy-advice.toml"
    assert "promptCacheTtl" in command(tmp_path).stdout
    assert json.loads(command(tmp_path, "--json", "-").stdout)["verdict"] == "change"
    assert as_settings(written).cache.mode == "long"
    assert list(home.iterdir()) == []

    edited = written.read_text().replace('"long"', '"short"')
    written.write_text(edited)
    refused = command(tmp_path)
    assert (refused.returncode, written.read_text()) == (2, edited)
    assert "--write-config" in refused.stderr


@pytest.mark.parametrize("option", ["--write-config", "--json"])
@pytest.mark.parametrize("target", ["logs/s99.jsonl", "mine.toml"])
def test_the_command_writes_over_no_input(tmp_path, option, target):
    save(tmp_path, brisk)
    (tmp_path / "mine.toml").write_text("[gate]\nhorizon = 3\n")
    before = (tmp_path / target).read_bytes()
    assert command(tmp_path, "--config", "mine.toml", option, target).returncode == 2
    assert (tmp_path / target).read_bytes() == before
