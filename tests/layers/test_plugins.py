"""Layers and policies that come from a file or a package. Every test runs in an empty folder."""

import json
import sys

import pytest
from made_up import Chat, shell, text
from own_code import HALVE, MINE, write_plugins
from paper import FRAMING

import sqz_sim as sqz


def chat(session="made-up"):
    return Chat(session=session).ask(text(100)).reply(shell("make", text(20_000))).reply().turns(2)


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return chat().save(tmp_path / "logs")


def removed(log, parts):
    """Three requests carry the one result."""
    tokens = sqz.load(log).blocks.filter(kind="tool_result")["tokens"].item() - FRAMING
    return 3 * (tokens * (parts - 1) // parts)


@pytest.mark.parametrize(("keys", "parts"), [("", 2), ("parts = 4", 4)])
def test_a_config_names_a_class_beside_it_and_gives_its_parameters(log, tmp_path, keys, parts):
    result = sqz.replay(log, cache="off", settings=write_plugins(tmp_path / "config", HALVE + keys))
    row = result.attribution("off").layers[-1]
    assert (row.layer, row.summary, row.alone.net_tokens) == ("cut", "Keep part of each result", removed(log, parts))
    assert result.settings["layers"]["cut"]["parts"] == parts


def test_the_command_takes_a_class_with_no_config_and_keeps_its_prints_out_of_the_json(log, tmp_path, command):
    write_plugins(tmp_path)
    ran = command("replay", log, "--layers", "receipts,mine.py:Halve", "--no-html", "--json", "-")
    assert json.loads(ran.out)["layers"] == ["receipts", "halve"]
    assert "loading" in ran.err and "proposing" in ran.err


def test_settings_reach_a_layer_that_is_given_as_an_object(log, tmp_path):
    names = {}
    exec(MINE.replace("PARTS", "2").replace("from __future__ import annotations", ""), names)
    result = sqz.replay(log, cache="off", layers=names["Halve"](), settings={"layers": {"halve": {"parts": 4}}})
    assert result.attribution("off").total.net_tokens == removed(log, 4)


def test_a_users_layer_may_stand_in_for_one_that_is_off_by_default(log, tmp_path):
    result = sqz.replay(log, cache="off", layers="trim", settings=write_plugins(tmp_path, HALVE.replace("cut", "trim")))
    assert result.attribution("off").total.net_tokens == removed(log, 2)


@pytest.mark.parametrize("changed", ["the file", "its neighbour"])
def test_the_sides_of_a_comparison_load_their_own_versions(log, tmp_path, changed):
    sides = []
    for side, parts in (("base", "2"), ("head", "4")):
        written = parts if changed == "the file" else "__import__('constants').parts"
        sides.append(write_plugins(tmp_path / side, '[cache]\nmode = "off"\n' + HALVE, written))
        (tmp_path / side / "constants.py").write_text(f"parts = {parts}")
    found = sqz.compare(log, *sides, layers="none")
    assert found.base.input_tokens - found.head.input_tokens == removed(log, 4) - removed(log, 2)
    assert ("layers.cut.class" in [each.name for each in found.changed_settings]) == (changed == "the file")


def test_a_policy_in_a_config_is_the_headline_mode_and_takes_the_other_keys(log, tmp_path):
    for long, twin in (("true", "long"), ("false", "short")):
        config = write_plugins(tmp_path, f'[cache]\npolicy = "mine.py:Mine"\nlong = {long}')
        result = sqz.replay(log, settings=config, prices="recorded", detail=False)
        assert (result.mode, result.scenario("Mine").usd) == ("Mine", result.scenario(twin).usd)
        assert sqz.compare(log, twin, config).change.usd == 0


def test_a_policy_needs_no_config(log, tmp_path):
    write_plugins(tmp_path)
    result = sqz.replay(log, cache="long,mine.py:Mine", prices="recorded", detail=False)
    assert result.scenario("Mine").usd == result.scenario("long").usd
    assert sqz.compare(log, "short", "mine.py:Mine").head.usd == sqz.compare(log, "short", "long").head.usd


def test_advice_tries_the_users_layer_and_policy_and_writes_a_config_that_finds_them(tmp_path, command):
    for number in range(8):
        chat(f"s{number}").save(tmp_path / "logs")
    config = '[cache]\npolicy = "mine.py:Mine"\n' + HALVE
    write_plugins(tmp_path / "config", config, code=MINE.replace('name = "halve"', "lossless = True"))
    advice = json.loads(command("advise", "logs", "--config", "config/squeezy.toml", "--json", "-").out)
    assert "cut" in [change["name"] for change in advice["plan"]]
    assert "main-policy" in [each["name"] for each in advice["passed_over"]]
    assert sqz.compare("logs", "as-recorded", "squeezy-advice.toml").head.usd == pytest.approx(advice["advised_usd"])


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_code_from_a_file_runs_on_the_workers(tmp_path, monkeypatch, method):
    monkeypatch.setenv("SQUEEZY_SIM_START_METHOD", method)
    monkeypatch.setattr("sqz_sim.analyses.load.files.BATCH_BYTES", 1)
    monkeypatch.setattr("sqz_sim.engine.driver.PARTITION_REQUESTS", 4)
    logs = sqz.load([chat(name).save(tmp_path / "logs") for name in "ab"], workers=1)
    where = "    def assumptions(self, trace):\n        return str(__import__('os').getpid())\n\n    def propose("
    config = write_plugins(
        tmp_path, '[cache]\npolicy = "mine.py:Mine"\n' + HALVE, code=MINE.replace("    def propose(", where)
    )
    here, there = (sqz.replay(logs, cache="Mine", settings=config, prices="recorded", workers=n) for n in (1, 2))
    assert here.scenarios == there.scenarios
    assert not set(here.attributions[0].layers[-1].assumptions) & set(there.attributions[0].layers[-1].assumptions)


def test_a_package_offers_a_layer_through_an_entry_point(log, tmp_path, monkeypatch, command):
    (tmp_path / "offering.py").write_text(MINE.replace("PARTS", "2"))
    (folder := tmp_path / "offering-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: offering\nVersion: 1\n")
    (folder / "entry_points.txt").write_text("[squeezy_sim.layers]\nhalves = offering:Halve\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "halves" in command("replay", "--help").out
    assert "halves" not in sqz.replay(log, cache="off").layers and "offering" not in sys.modules
    assert sqz.replay(log, cache="off", layers="halves").attribution("off").total.net_tokens == removed(log, 2)
    assert sqz.replay(log, cache="off", settings={"layers": {"halves": {"parts": 4}}}).layers[-1] == "halves"


def test_a_result_holds_no_local_path_and_runs_nothing(log, tmp_path, command):
    code = MINE.replace(
        "parts: int", "words_file: str = ''\n    models: tuple = ()\n    note: str = ''\n    parts: int"
    )
    keys = f"words_file = 'words.txt'\nmodels = ['{tmp_path / 'small.bin'}']\nnote = '/* gone */'"
    config = write_plugins(tmp_path / "config", HALVE + keys, code=code + "open('ran', 'w').close()")
    result = sqz.replay(log, settings=config)
    for value in (result, sqz.compare(log, "auto", config)):
        assert all(tmp_path.name not in sqz.render(value, form) for form in ("json", "html", "markdown"))
    assert result.settings["layers"]["cut"]["note"] == "/* gone */"

    (tmp_path / "ran").unlink()
    write_plugins(tmp_path, code=code + "open('ran', 'w').close()")
    saved = json.loads(sqz.render(result, "json"))
    saved["settings"]["layers"]["cut"]["class"] = saved["settings"]["cache"]["policy"] = "mine.py:Halve"
    (tmp_path / "saved.json").write_text(json.dumps(saved))
    assert command("diff", "saved.json", "saved.json", "--no-html").code == 0
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("config", "code", "message"),
    [
        (HALVE.replace("mine", "yours"), MINE, "yours.py: No such file"),
        (HALVE.replace("Halve", "Half"), MINE, "it has no `Half`. Did you mean `Halve`?"),
        (HALVE.replace(":Halve", ""), MINE, "Write it as `file.py:name`"),
        (HALVE.replace("Halve", "Mine"), MINE, "is not a layer"),
        (HALVE + "part = 3", MINE, "unknown key `layers.cut.part`. Did you mean `parts`?"),
        (HALVE + "parts = 'three'", MINE, "bad value for `layers.cut.parts`"),
        (HALVE + "gated = true", MINE, "cannot be `gated`"),
        (HALVE + "parts = 0", MINE.replace("whole // self.parts", "{}[whole]"), "mine.py, line 18: KeyError"),
        (HALVE, MINE.replace(" = PARTS", ""), "The layer `cut` failed: TypeError"),
        (HALVE, "import nowhere", "mine.py, line 1: ModuleNotFoundError"),
        (HALVE, "def (", "SyntaxError: invalid syntax (mine.py, line 1)"),
        ("[layers.cut]\nparts = 3", MINE, "needs a `class`"),
        ('[cache]\npolicy = "mine.py:Halve"', MINE, "is not a policy"),
        ('[cache]\npolicy = "mine.py:Mine"\nlnog = true', MINE, "unknown key `cache.lnog`. Did you mean `long`?"),
    ],
)
def test_a_mistake_is_one_line(log, tmp_path, command, config, code, message):
    ran = command("replay", log, "--config", write_plugins(tmp_path, config, code=code), "--no-html")
    assert ran.code == 2 and message in ran.err.splitlines()[-1]
