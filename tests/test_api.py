"""The public names, their arguments and errors, and the examples in the docs."""

import importlib
import os
import re
import shutil
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from made_up import Chat

import sqz_sim as sqz
from sqz_sim.core.settings import CacheSettings

DEMO = ROOT / "fixtures" / "transcript.jsonl"
HEAVY = {"numpy", "polars", "pyarrow", "plotly", "jinja2", "genai_prices", "msgspec", "rich", "typer", "distributed"}

TYPED_SCRIPT = """
from collections.abc import Iterator
from pathlib import Path

import polars as pl

import sqz_sim as sqz


class Cap(sqz.Layer):
    name = "cap"

    def propose(self, trace: sqz.Trace, models: sqz.Models) -> Iterator[sqz.Proposal]:
        yield sqz.Proposal(1, sqz.Context.shrink, (3, 500))


class Paused(sqz.Policy):
    name = "paused"

    def windows(self, work: sqz.Work) -> pl.Series:
        return sqz.frames.table(work.trace, "requests")["pause_s"] > 300


logs: sqz.Transcripts = sqz.load([Path("a"), "b"])
result = sqz.replay(logs, cache=["auto", Paused()], layers=Cap(), settings={"gate": {"enabled": False}})
bill: float | None = result.recorded.usd
frames: list[pl.DataFrame] = [logs.requests, sqz.frames.tokens(result, "tool")]
page: str = sqz.render(sqz.compare(logs, "short", "long", select=sqz.Selection(since="7d")))
sqz.charts.bills(result).show()

# Strict mode refuses an unused ignore, so each of these must be an error.
sqz.replai(logs)  # type: ignore[attr-defined]
sqz.replay(logs, by=7)  # type: ignore[arg-type]
"""


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    return set(printed.splitlines()[-1].split())


def test_importing_the_package_loads_nothing_else():
    loaded = modules_after("import sqz_sim")
    assert {name for name in loaded if name in HEAVY or name.startswith("sqz_sim.")} == set()


def test_a_replay_and_its_page_need_no_parquet_or_chart_library():
    loaded = modules_after(f"import sqz_sim as sqz; sqz.render(sqz.replay({str(DEMO)!r}))")
    assert loaded & {"numpy", "polars", "pyarrow", "plotly"} == {"numpy", "polars"}


def test_the_names_are_the_same_for_python_and_for_type_checkers():
    typed = re.findall(r"^    from (sqz_sim\S*) import (.*)", Path(sqz.__file__).read_text(), re.MULTILINE)
    homes = {name: module for module, names in typed for name in names.split(", ")}
    assert sorted(homes) == sorted(sqz.__all__) == dir(sqz)
    assert all(getattr(sqz, name) is getattr(importlib.import_module(module), name) for name, module in homes.items())
    assert not hasattr(sqz, "replai")


def test_a_users_script_passes_strict_mypy(tmp_path):
    (importlib.import_module if os.environ.get("CI") else pytest.importorskip)("mypy")
    (tmp_path / "script.py").write_text(TYPED_SCRIPT)
    mypy = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", tmp_path / "script.py"]
    checked = subprocess.run(mypy, cwd=ROOT, capture_output=True, text=True, check=False)
    assert checked.returncode == 0, checked.stdout


def test_the_examples_in_the_docs_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL):
        exec(example, names)
    assert names["capped"].scenario("auto", ["cap-bash"]).usd < names["capped"].scenario("auto").usd
    assert names["mine"].modes == ["short", "long", "after-a-pause"]
    assert [change.name for change in names["comparison"].changed_settings] == ["layers.step-cap.cap_bytes"]


def test_the_docs_name_every_frame_and_chart():
    doc = (ROOT / "docs" / "python.md").read_text()
    charts = [
        name for name, value in vars(sqz.charts).items() if getattr(value, "__module__", "") == "sqz_sim.report.charts"
    ]
    public = [name for name in (*sqz.frames.__all__, *charts) if not name.startswith("_")]
    assert [name for name in public if not re.search(rf"[`.]{name}[`(]", doc)] == []


def test_the_command_gives_what_the_function_does(command):
    ran = command("replay", DEMO, "--cache", "off,auto", "--by", "day", "--no-html", "--json", "-")
    assert ran.out == sqz.render(sqz.replay(DEMO, cache=["off", "auto"], by="day"), "json")


@pytest.mark.parametrize(
    ("option", "value"),
    [("cache", "atuo"), ("layers", "reciepts"), ("prices", "no-such-model"), ("by", "weak"), ("since", "soon"),
     ("until", "2026-13-01"), ("session", "none-such")],
)  # fmt: skip
def test_a_bad_value_gets_the_commands_error(command, option, value):
    with pytest.raises(sqz.InputError) as refused:
        filters = option in ("since", "until", "session")
        sqz.replay(DEMO, **({"select": sqz.Selection(**{option: value})} if filters else {option: value}))
    assert command("replay", DEMO, f"--{option}", value).err == f"squeezy-sim: {refused.value}\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sqz.load([]), "list of paths is empty"),
        (lambda: sqz.load([3]), "Expected a path"),
        (lambda: sqz.load(DEMO, workers=-1), "workers=-1"),
        (lambda: sqz.render(sqz.load(DEMO)), "Cannot render a `Transcripts`"),
        (lambda: sqz.render(sqz.replay(DEMO), "htm"), "Did you mean `html`"),
        (lambda: sqz.load(DEMO).frame("request"), "Did you mean `requests`"),
        (lambda: sqz.compare(DEMO, "auto", {"gate": {"horizon": -1}}), "bad value for `gate.horizon`"),
        (lambda: sqz.advise(DEMO, settings={"cach": {}}), "Did you mean `cache`"),
    ],
)
def test_other_mistakes_get_a_short_error(call, message):
    with pytest.raises(sqz.InputError, match=message):
        call()


def test_settings_are_the_same_as_a_file_a_dict_or_an_object(tmp_path):
    (tmp_path / "long.toml").write_text('[cache]\nmode = "long"\nkeep_alive_minutes = 90\n')
    forms = (
        tmp_path / "long.toml",
        {"cache": {"mode": "long", "keep_alive_minutes": np.int64(90), "subagent_mode": None}},
        sqz.Settings(cache=CacheSettings(mode="long", keep_alive_minutes=90)),
    )
    first, *others = (sqz.replay(DEMO, cache="long", prices="recorded", settings=form) for form in forms)
    assert others == [first, first]
    assert first.scenario("long").requests > first.recorded.requests


@pytest.mark.parametrize("section", [{"mode": "lung"}, {"keep_alive_minutes": -1}, {"keep_alive_minutes": "soon"}])
def test_settings_are_refused_in_the_same_words_in_each_form(tmp_path, section):
    (path := tmp_path / "bad.toml").write_text("[cache]\n{} = {!r}".format(*next(iter(section.items()))))
    messages = set()
    for form in (path, {"cache": section}, sqz.Settings(cache=CacheSettings(**section))):
        with pytest.raises(sqz.InputError, match=r"`cache\.") as refused:
            sqz.replay(DEMO, settings=form)
        messages.add(str(refused.value).replace(str(path), "settings"))
    assert len(messages) == 1


def test_a_day_is_whole_as_text_or_as_a_date_and_a_time_is_exact(tmp_path):
    chat = Chat(now=datetime(2026, 10, 1, 23, 59, 45).astimezone()).turns(5)  # Ten seconds apart: two before midnight.
    logs = sqz.load(chat.save(tmp_path))
    untils = ("2026-10-01", date(2026, 10, 1), datetime(2026, 10, 2, 0, 0, 15))
    assert [logs.frame("requests", sqz.Selection(until=until))["billed"].sum() for until in untils] == [2, 2, 3]


def test_a_tilde_means_home(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DEMO, home / "log.jsonl")
    (home / "long.toml").write_text('[cache]\nmode = "long"\n')
    sqz.ingest("~/log.jsonl", store="~/store")
    assert sqz.replay("~/store", settings="~/long.toml").mode == "long"
    assert list(tmp_path.iterdir()) == []


def test_reprs_are_one_short_line_with_no_path(tmp_path):
    for number in range(30):
        Chat(session=f"s{number}").turns(2).save(tmp_path)
    logs = sqz.load(tmp_path)
    result = sqz.replay(logs)
    assert repr(logs) == "<Transcripts: threads 30, requests 60, copies 0>"
    assert f"requests 60, recorded bill ${result.recorded.usd:.2f}" in repr(result)
    for value in (result, sqz.compare(logs), sqz.diff(result, result), sqz.advise(logs)):
        assert len(repr(value)) < 200


def test_the_price_library_is_whole_for_a_program_that_uses_it_after_a_replay():
    program = f"""
import sys, sqz_sim
sqz_sim.replay({str(DEMO)!r})
assert "genai_prices.update_prices" not in sys.modules
import genai_prices.data
from genai_prices import Usage, calc_price
assert genai_prices.data.providers
print(calc_price(Usage(input_tokens=1000), "claude-haiku-4-5").total_price)
"""
    found = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert float(found.stdout) == 0.001
