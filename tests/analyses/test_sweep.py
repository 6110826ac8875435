"""Sweeps over made-up transcripts."""

import json

import pytest
from made_up import Chat, shell, text
from read_back import DEMO, FORMS, shown
from typer.testing import CliRunner

import sqz_sim as sqz
from sqz_sim.analyses.load import transcripts
from sqz_sim.analyses.sweep.grid import Grid, assignments
from sqz_sim.cli.commands import app
from sqz_sim.engine.config import as_settings
from sqz_sim.report.numbers import dollars

CAP = "layers.step-cap.cap_bytes"


@pytest.fixture(scope="module")
def logs():
    return sqz.load(DEMO)


def test_each_point_is_the_replay_of_its_settings(logs):
    found = sqz.sweep(logs, {CAP: [5000, 50_000], "cache.mode": "short,long"})
    assert [tuple(point.values.values()) for point in found.points] == [
        (cap, mode) for cap in (5000, 50_000) for mode in ("short", "long")
    ]
    for point in found.points:
        cap, mode = point.values.values()
        settings = {"layers": {"step-cap": {"cap_bytes": cap}}}
        result = sqz.replay(logs, cache=mode, prices="recorded", settings=settings, detail=False)
        bill = result.scenario(mode, result.layers)
        assert (point.usd, point.usd_range, point.refetches) == (bill.usd, bill.usd_range, bill.refetches)
    assert found.points[found.best].usd == min(point.usd for point in found.points)
    assert sqz.frames.points(found).filter("best")["usd"].item() == found.points[found.best].usd


def test_a_layer_that_is_off_is_turned_on_unless_that_is_swept(logs):
    found = sqz.sweep(logs, {"mask.keep_steps": [2, 20]}, layers="none")
    assert found.turned_on == ["mask"] and len({found.configured.usd, *(point.usd for point in found.points)}) == 3
    both = sqz.sweep(logs, {"mask.enabled": "false,true", "mask.keep_steps": [2]}, layers="none")
    assert [point.usd for point in both.points] == [found.configured.usd, found.points[0].usd]


def test_prices_can_be_swept(logs):
    found = sqz.sweep(logs, {"prices": "recorded,gpt-6.2-sol"}, layers="none")
    result = sqz.replay(logs, cache="auto", layers="none", prices="gpt-6.2-sol")
    assert [point.usd for point in found.points] == [row.usd for row in result.scenarios]
    assert (found.best, found.at_edge, found.indistinct) == (1, [], [])


def test_a_swept_assumption_keeps_its_value_at_both_ends(logs):
    found = sqz.sweep(logs, {"diff-reads.asked_share": [0, 1]}, layers="diff-reads")
    assert all(point.usd_range == (point.usd, point.usd) for point in found.points) and found.best == 1


def test_the_best_is_judged_among_its_neighbours_in_numeric_order(logs):
    found = sqz.sweep(logs, {"receipts.receipt_bytes": [400, 100, 1600]}, layers="receipts")
    assert (found.best, found.at_edge, found.indistinct) == (1, ["receipts.receipt_bytes"], [])
    assert "at an edge" in sqz.render(found, "terminal")


def test_a_tie_or_a_guess_leaves_no_clear_winner(tmp_path):
    log = Chat().ask().reply(shell("make", text(20_000))).reply().turns(3).save(tmp_path)
    found = sqz.sweep(log, {CAP: [20_000, 10_000, 500_000]}, layers="step-cap")
    assert (found.best, found.at_edge, found.indistinct) == (0, [], [1, 2])
    assert "cannot be told from 10,000 or 500,000" in sqz.render(found, "markdown")


def test_a_users_setting_is_swept_with_one_reading_of_the_logs(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("def head(text, call, letters=10):\n    return text[:letters]\n")
    log = Chat().ask().reply(shell("make", text(5000))).reply().save(tmp_path)
    readings, read_logs = [], transcripts.read_logs
    monkeypatch.setattr(
        transcripts, "read_logs", lambda *given, **more: readings.append(1) or read_logs(*given, **more)
    )
    found = sqz.sweep(log, {"head.letters": [8000, 400]}, layers=f"{tmp_path}/mine.py:head", workers=1)
    assert len(readings) == found.best == 1 and found.points[1].prompt_tokens < found.points[0].prompt_tokens


@pytest.mark.parametrize(
    ("typed", "values"),
    [("1,2_000, 0.5", [1, 2000, 0.5]), ("long,True,none", ["long", True, None]), ('[],["a","b"]', [[], ["a", "b"]])],
)
def test_values_are_toml_with_bare_text(typed, values, monkeypatch):
    monkeypatch.setattr(Grid, "_point", lambda self, values: values)
    assert Grid(as_settings(), assignments([f"a.b={typed}"]), "recorded").axes == {"a.b": values}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "needs a setting"),
        ([CAP], "is not KEY=V1,V2"),
        ([f"{CAP}="], "has no values"),
        ([f"{CAP}=1,big"], f"bad value for `{CAP}`"),
        ([f"{CAP}=10,000"], "Write 10,000 as 10_000"),
        (["cap_bytes=1"], f"Did you mean `{CAP}`"),
        (["layers.step-cap.cap=1"], "unknown key `layers.step-cap.cap`"),
        (["cache.mode=lung"], "`lung`"),
        (["prices=no-such-model"], "no-such-model"),
        ([f"{CAP}=1", f"{CAP}=2"], "given twice"),
        ([f"{CAP}=1", "step-cap.cap_bytes=2"], "swept twice"),
        ([f"{CAP}={','.join(map(str, range(201)))}"], "201 combinations"),
    ],
)
def test_a_bad_option_is_refused_before_any_log_is_read(options, message):
    result = CliRunner().invoke(app, ["sweep", "missing.jsonl", *(f"--set={each}" for each in options)])
    assert isinstance(result.exception, sqz.InputError) and message in str(result.exception)


@pytest.mark.parametrize("more", [{}, {"gate.enabled": [True, False]}])
def test_every_form_has_every_bill_and_range(logs, more):
    found = sqz.sweep(logs, {CAP: [5000, 20_000, 50_000], **more}, layers="step-cap")
    saved = json.loads(sqz.render(found, "json"))
    assert saved["best"] == found.best and saved["points"][0]["values"][CAP] == 5000
    for form in FORMS[:3]:
        rows = shown(sqz.render(found, form), form)[1]
        for point in saved["points"]:
            cells = {dollars(point["usd"]), " to ".join(map(dollars, point["usd_range"]))}
            assert any(cells <= set(row) for row in rows)
    assert ('"heatmap"' in sqz.render(found).partition('id="held">')[2].partition("</script>")[0]) == bool(more)


def test_functions_can_be_swept_and_go_by_their_names(tmp_path):
    def keep(text, call):
        return text

    def halve(text, call):
        return text[: len(text) // 2]

    log = Chat().ask().reply(shell("make", text(5000))).reply().save(tmp_path)
    found = sqz.sweep(log, {"layers.mine.function": [keep, halve]}, layers="none", workers=1)
    points = json.loads(sqz.render(found, "json"))["points"]
    assert ([point["values"] for point in points], found.best) == (
        [{"layers.mine.function": n} for n in ("keep", "halve")],
        1,
    )


def test_without_a_price_the_fewest_tokens_win(tmp_path):
    log = Chat(model="no-such-model").ask().reply(shell("make", text(20_000))).reply().turns(5).save(tmp_path)
    found = sqz.sweep(log, {CAP: [500_000, 20_000]}, layers="step-cap")
    assert (found.best, found.points[1].usd, found.indistinct) == (1, None, [])
    assert all("tokens." in sqz.render(found, form) for form in FORMS[:3])


def test_a_model_can_be_swept_and_its_quality_is_not_claimed(logs):
    found = sqz.sweep(logs, {"models.main": "none,claude-haiku-4-5"}, layers="none")
    assert (found.best, found.points[0].usd) == (1, found.configured.usd)
    assert found.model_change.saved_usd == pytest.approx(-found.points[1].change_usd)
    assert "quality was not measured" in sqz.render(found, "markdown")


def test_a_layer_is_turned_on_for_just_the_agent_whose_setting_is_swept(logs):
    found = sqz.sweep(logs, {"agents.claude-code.layers.mask.keep_steps": [2]}, layers="none")
    assert found.points[0].usd == sqz.sweep(logs, {"mask.keep_steps": [2]}, layers="none").points[0].usd
    assert found.points[0].change_usd
