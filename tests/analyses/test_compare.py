"""Sonnet 4.6 costs, for a million tokens: $3 uncached, $0.30 read, $3.75 and $6 written, $15 of output."""

import json
import os
import re

import pytest
from made_up import Chat, code, read, text

from sqz_sim.analyses.compare import compare
from sqz_sim.analyses.load import transcripts
from sqz_sim.analyses.replay import replay
from sqz_sim.core.errors import InputError
from sqz_sim.report import render

# Prompts of 10,000, 10,100 and 10,200 tokens, ten seconds apart, and 300 tokens of output.
OFF = (30_300 * 3 + 300 * 15) / 1e6  # 0.0954
SHORT = (10_200 * 3.75 + 20_100 * 0.3 + 300 * 15) / 1e6  # 0.04878
LONG = (10_200 * 6 + 20_100 * 0.3 + 300 * 15) / 1e6  # 0.07173
FORMS = ("terminal", "markdown", "html", "json")


def talk(chat):
    return chat.ask(text(100)).reply().turns(2)


def save(folder, session="one", **changes):
    return talk(Chat(opening=9_900, session=session, **changes)).save(folder)


@pytest.fixture
def logs(tmp_path):
    for session in ("one", "two", "three"):
        save(tmp_path / "private-logs", session, project="/private-project", branch=f"private-{session}")
    return tmp_path / "private-logs"


@pytest.fixture
def config(tmp_path):
    def write(toml, name="private-config.toml"):
        (tmp_path / name).write_text(toml)
        return tmp_path / name

    return write


def changed(comparison):
    return {each.name: (each.base, each.head) for each in comparison.changed_settings}


def test_off_against_auto_is_the_default(logs):
    found = compare(logs, layers="none")
    assert (found.base.cache, found.head.cache) == ("off", "auto")
    assert (found.base.usd, found.head.usd) == pytest.approx((3 * OFF, 3 * SHORT))
    assert (found.change.usd, found.change.share) == pytest.approx((3 * (SHORT - OFF), SHORT / OFF - 1))
    assert [thread.change.usd for thread in found.affected_threads] == pytest.approx([SHORT - OFF] * 3)
    assert changed(found) == {"cache.mode": ("off", "auto")}
    assert found.verdict == "saves"


def test_a_long_window_that_no_pause_needs_costs(logs):
    found = compare(logs, "short", "long", layers="none")
    assert found.change.usd == pytest.approx(3 * 10_200 * (6 - 3.75) / 1e6)
    assert found.verdict == "costs"


def test_bare_modes_share_their_layers_and_agree_with_replay(logs):
    found, result = compare(logs), replay(logs, prices="recorded")
    assert found.base.layers == found.head.layers == result.layers != []
    assert (found.base.usd, found.head.usd) == tuple(
        result.scenario(mode, result.layers).usd for mode in ("off", "auto")
    )
    assert "`receipts`" in render(found, "markdown")
    assert [row.bill.usd for row in found.head.layered.layers if row.bill] == [
        result.scenario("auto", [layer]).usd for layer in result.layers
    ]


def test_one_session_is_judged_over_its_threads_and_says_so(tmp_path):
    chat = talk(Chat(opening=9_900))
    for agent in "abcd":
        talk(chat.subagent(agent, opening=9_900))
    found = compare(chat.save(tmp_path), layers="none")
    assert found.change.usd == pytest.approx(5 * (SHORT - OFF))
    assert (found.priced_threads, found.interval.sessions, found.other_work) == (5, 1, "saves")
    assert "On more of this same work" in render(found, "markdown")


def test_one_thread_has_a_verdict_but_says_nothing_of_other_work(tmp_path):
    found = compare(talk(Chat(opening=9_900)).save(tmp_path), layers="none")
    assert (found.change.usd, found.interval.low, found.verdict) == (pytest.approx(SHORT - OFF), None, "saves")
    assert found.other_work == "inconclusive"
    assert "for other work takes 3 sessions" in render(found, "markdown")


def test_the_same_side_twice_changes_nothing(logs):
    found = compare(logs, "auto", "auto", fail_over="0%")
    assert (found.change.usd, found.affected_threads, found.changed_settings) == (0, [], [])
    assert (found.verdict, found.fail_over.outcome) == ("no change", "within")


def test_a_threshold_affects_only_the_threads_that_meet_it(logs, config):
    chat = Chat(session="rereads").ask(text(100))
    chat.reply(read("a.py", code(100))).reply(read("a.py", code(100))).reply().save(logs)
    found = compare(
        logs, "off", config('[cache]\nmode = "off"\n[layers.receipts]\nreceipt_bytes = 600'), layers="receipts"
    )
    assert changed(found) == {"layers.receipts.receipt_bytes": (200, 600)}
    [thread] = found.affected_threads
    # 400 bytes more, or about 100 tokens, in the last request alone.
    assert (thread.session, thread.change.usd) == ("rereads", pytest.approx(100 * 3 / 1e6, rel=0.3))
    assert (found.priced_threads, found.change.usd) == (4, thread.change.usd)


def test_a_config_file_brings_its_subagent_mode(tmp_path, config):
    chat = talk(Chat(opening=9_900))
    talk(chat.subagent("a", opening=9_900))
    found = compare(
        chat.save(tmp_path), "long", config('[cache]\nmode = "long"\nsubagent_mode = "short"'), layers="none"
    )
    assert (found.base.usd, found.head.usd) == pytest.approx((2 * LONG, LONG + SHORT))
    assert [thread.kind for thread in found.affected_threads] == ["subagent"]


def test_a_config_file_brings_its_keep_alive(tmp_path, config):
    path = Chat(opening=9_900).ask(text(100)).reply().pause(400).turns(1).save(tmp_path)
    found = compare(path, "short", config('[cache]\nmode = "short"\nkeep_alive_minutes = 7'), layers="none")
    assert (found.base.cache_write_short_tokens, found.head.cache_write_short_tokens) == (10_000 + 10_100, 10_100)
    assert found.head.requests > found.base.requests


def test_a_file_changes_only_the_keys_it_holds(logs, config):
    shared = config("[layers.step-cap]\ncap_bytes = 9000\nstub_bytes = 100", "shared.toml")
    head = config("[layers.step-cap]\nstub_bytes = 272\n[layers.trim]\nenabled = true")
    found = compare(logs, "auto", head, settings=shared, layers="step-cap")
    assert changed(found) == {"layers.step-cap.stub_bytes": (100, 272), "layers.trim.enabled": (False, True)}
    assert (found.base.layers, found.head.layers) == (["step-cap"], ["step-cap", "trim"])


def test_off_stays_off_under_a_shared_subagent_mode(tmp_path, config):
    chat = talk(Chat(opening=9_900))
    talk(chat.subagent("a", opening=9_900))
    found = compare(chat.save(tmp_path), settings=config('[cache]\nsubagent_mode = "long"'), layers="none")
    assert (found.base.usd, found.head.usd) == pytest.approx((2 * OFF, SHORT + LONG))


def test_transcripts_are_read_once(logs, monkeypatch):
    load, calls = transcripts.load, []
    monkeypatch.setattr(transcripts, "load", lambda *given, **named: calls.append(1) or load(*given, **named))
    compare(logs)
    assert calls == [1]


@pytest.mark.parametrize(
    ("head", "message"), [("atuo", "Did you mean `auto`"), ("gone.toml", "gone.toml: No such file")]
)
def test_a_bad_side_is_named(logs, head, message):
    with pytest.raises(InputError, match=message):
        compare(logs, head=head)


@pytest.mark.parametrize("option", [["--session", "two"], ["--branch", "private-two"]])
def test_filters_pick_the_requests(command, logs, option):
    found = json.loads(command("compare", logs, *option, "--layers", "none", "--json", "-").out)
    assert (found["base"]["usd"], found["inputs"]["unselected_requests"]) == (pytest.approx(OFF), 6)


def test_earlier_requests_still_warm_the_cache(command, tmp_path):
    dates = ["--since", "2026-10-01T09:00:05Z", "--until", "2026-10-01T09:00:15Z"]
    found = json.loads(command("compare", save(tmp_path), *dates, "--layers", "none", "--json", "-").out)
    assert found["head"]["usd"] == pytest.approx((10_000 * 0.3 + 100 * 3.75 + 100 * 15) / 1e6)


# Long costs 3 x $0.02295 = $0.06885 more than short, which is 47.05%.
@pytest.mark.parametrize(("limit", "code"), [("47%", 1), ("47.1%", 0), ("$0.06", 1), ("$0.06885", 0), ("2 USD", 0)])
def test_fail_over_sets_the_exit_code_and_still_writes(command, logs, tmp_path, limit, code):
    sides = ["--base", "short", "--head", "long", "--layers", "none"]
    assert command("compare", logs, *sides, "--fail-over", limit, "--json", "out.json").code == code
    assert json.loads((tmp_path / "out.json").read_text())["fail_over"]["outcome"] == ("within", "over")[code]
    assert (tmp_path / "squeezy-compare.html").exists()


@pytest.mark.parametrize("limit", ["5", "", "-5%", "nan%", "5%%", "$"])
def test_a_bad_limit_is_refused(command, logs, limit):
    ran = command("compare", logs, f"--fail-over={limit}")
    assert (ran.code, ran.out) == (2, "")
    assert "not a limit" in ran.err


def test_an_unpriced_bill_does_not_pass(command, tmp_path):
    ran = command("compare", save(tmp_path, model="made-up-model"), "--fail-over", "5%", "--markdown", "-")
    assert ran.code == 2
    assert "cannot be checked" in ran.err
    assert "`made-up-model`" in ran.out
    assert "$0" not in ran.out


@pytest.mark.parametrize(("limit", "outcome"), [("33%", "unpriced"), ("34%", "within")])
def test_unpriced_requests_need_room_under_the_limit(logs, limit, outcome):
    # Three unpriced requests beside nine priced ones: a third of the priced bill, at the average cost.
    save(logs, "four", model="made-up-model")
    found = compare(logs, "auto", "auto", fail_over=limit)
    assert (found.fail_over.outcome, found.priced_threads) == (outcome, 3)


def test_every_form_gives_the_same_figures_and_verdict(logs):
    found = compare(logs, layers="none")
    terminal, markdown, html, document = (render(found, form) for form in FORMS)
    for figure in ("$0.29", "$0.15", "$0.14", "48.9%", "90,900", "3 cheaper, 0 dearer"):
        assert all(figure in form for form in (terminal, markdown, html)), figure
    assert json.loads(document)["change"]["usd"] == pytest.approx(-0.13986)
    assert terminal.startswith("auto costs $0.14 (48.9%) less than off on these logs")
    assert "Verdict  saves" in terminal and "**Verdict: saves $0.14**" in markdown


def test_outputs_repeat_exactly_and_hold_no_paths(logs, config):
    tools = config('[{"name": "deploy", "description": "Ships it."}]', "private-tools.json")
    (logs.parent / "private-configs").mkdir()
    head = config(f'[layers.deferred-tools]\ntools_file = "../{tools.name}"', "private-configs/new.toml")
    first, second = compare(logs, head=head), compare(sorted(logs.iterdir(), reverse=True), head=head, workers=1)
    assert "layers.deferred-tools.tools_file" in changed(first)
    for form in FORMS:
        assert render(first, form) == render(second, form)
        assert "private" not in render(first, form) and "new.toml" in render(first, form)
    assert "configs/new.toml" in render(compare(logs, head=head, show_paths=True), "markdown")


def test_hostile_names_stay_text_and_markdown_stays_short(tmp_path):
    for number in range(60):
        save(tmp_path, f"<b>|{number}", model=f"<img src=x>\x1b[2J`@all{number}" * 40 if number % 2 else "gpt-5")
    found = compare(tmp_path)
    for form in ("html", "markdown"):
        assert "<img" not in render(found, form)
        assert "<b>|" not in render(found, form)
    assert "\x1b" not in render(found, "terminal")
    assert len(render(found, "markdown")) < 8000
    assert "Verdict" in render(found, "markdown")


def test_each_changed_session_has_its_cause(tmp_path, config):
    save(tmp_path / "logs", "quick")
    Chat(session="paused", opening=9_900).turns(1).pause(600).turns(1).pause(600).turns(1).save(tmp_path / "logs")
    rereads = Chat(session="rereads").ask().reply(read("a.py", code(100))).reply(read("a.py", code(100))).reply()

    def causes(*sides, layers="none"):
        return {each.session: each.cause for each in compare(tmp_path / "logs", *sides, layers=layers).changed_sessions}

    assert causes("off", "short") == {"quick": "the discount on cache reads", "paused": "the premium on cache writes"}
    assert causes("short", "long") == {
        "paused": "less paid after pauses outlast the cache",
        "quick": "more paid to keep text in the cache",
    }
    rereads.save(tmp_path / "logs")
    assert causes("auto", config("[layers.receipts]\nenabled = true")) == {"rereads": "the layer `receipts`"}


def test_both_sides_can_be_priced_as_another_model(command, logs):
    found = json.loads(command("compare", logs, "--prices", "claude-haiku-4-5", "--layers", "none", "--json", "-").out)
    # Haiku 4.5 has the same tokenizer and windows, at a third of each price.
    assert (found["base"]["usd"], found["head"]["usd"]) == pytest.approx((OFF, SHORT))
    assert [each["change"]["usd"] for each in found["changed_sessions"]] == pytest.approx([(SHORT - OFF) / 3] * 3)
    assert "one price table" in command("compare", logs, "--prices", "gpt-5,gpt-5.4").err


def test_files_of_one_name_are_told_apart(logs, config):
    (logs.parent / "old").mkdir()
    found = compare(logs, config("", "old/squeezy.toml"), config("", "squeezy.toml"))
    assert (found.base.name, found.head.name) == ("squeezy.toml (before)", "squeezy.toml (after)")


def test_the_period_the_filters_and_the_models_are_stated(command, logs):
    ran = command("compare", logs, "--session", "tw", "--branch", "private-two", "--since", "2026-09-01")
    text = " ".join(ran.out.split())
    assert re.search(r"claude-sonnet-4-6, 2026-\S+, only session tw, branch \w{8} and since 2026-09-01", text)


def test_no_input_is_overwritten(command, logs, config):
    head, shared = config("", "head.toml"), config("", "shared.toml")
    for target in (head, shared, logs / "one.jsonl"):
        before = target.read_bytes()
        ran = command("compare", logs, "--head", head, "--config", shared, "--json", os.path.relpath(target))
        assert (ran.code, target.read_bytes()) == (2, before)
        assert "this is an input" in ran.err
