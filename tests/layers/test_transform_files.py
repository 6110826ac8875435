"""Text transforms that a config, an option or a package names, on every kind of worker."""

import json
import sys
from pathlib import Path

import pytest
from made_up import Chat, shell, text

import sqz_sim as sqz
from sqz_sim.analyses.load import files
from sqz_sim.cli.commands import app
from sqz_sim.core import programs
from sqz_sim.core.plugins import Installed
from sqz_sim.engine import driver

FILTERS = "def quiet(text, call, parts: int = {parts}):\n    return text[: len(text) // parts]\n"
HALVE = "import sys\nprint(file=open('runs', 'a'))\ntext = sys.stdin.read()\nprint(end=text[: len(text) // 2])\n"


@pytest.fixture
def logs(tmp_path):
    """Three sessions with the same two outputs, in a batch each."""
    for session in "abc":
        chat = Chat(session=session).ask().reply(shell("make", text(1000)), shell("make", text(500, "other")))
        chat.reply().save(tmp_path / "logs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BATCH_BYTES", 1)
        patch.setattr(driver, "PARTITION_REQUESTS", 2)
        yield tmp_path / "logs"


def config(folder, section, **named_files):
    folder.mkdir(exist_ok=True)
    for name, content in named_files.items():
        (folder / f"{name}.py").write_text(content)
    (folder / "squeezy.toml").write_text(f"[layers.quiet]\n{section}\n")
    return folder / "squeezy.toml"


def program(folder, code, more=""):
    return config(folder, f"command = {json.dumps([sys.executable, '-S', 'run.py'])}\n{more}", run=code)


def saving(logs, **options):
    result = sqz.replay(logs, cache="off", detail=False, **{"layers": "quiet", "workers": 1} | options)
    return result.scenario("off").input_tokens - result.scenario("off", result.layers).input_tokens


def halved(logs):
    return saving(logs, layers=lambda text, call: text[: len(text) // 2])


def test_a_function_in_a_file_runs_in_other_processes(logs, tmp_path):
    settings = config(tmp_path / "own", 'function = "filters.py:quiet"\nparts = 2', filters=FILTERS.format(parts=9))
    assert saving(logs, settings=settings, workers=2) == halved(logs) > 0


def test_the_option_needs_no_config(logs, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("filters.py").write_text(FILTERS.format(parts=2))
    words = ["replay", "logs", "--layers", "filters.py:quiet", "--workers", "1", "--json", "-", "--no-html"]
    app(words, standalone_mode=False)
    shown = capsys.readouterr().out
    assert json.loads(shown)["layers"] == ["quiet"]
    assert str(tmp_path) not in shown


def test_a_package_can_offer_one(logs, tmp_path, monkeypatch):
    (tmp_path / "offered.py").write_text(FILTERS.format(parts=2))
    monkeypatch.syspath_prepend(tmp_path)
    for module in ("sections", "choice"):
        monkeypatch.setattr(f"sqz_sim.layers.{module}.installed", lambda _: {"quiet": Installed("offered:quiet")})
    assert saving(logs) == halved(logs)


def test_two_versions_of_one_file_are_compared(logs, tmp_path):
    base, head = (
        config(tmp_path / side, 'function = "filters.py:quiet"', filters=FILTERS.format(parts=parts))
        for side, parts in (("base", 1), ("head", 2))
    )
    change = sqz.compare(logs, base, head, layers="none", workers=1).change
    alone = sqz.replay(logs, settings=head, layers="quiet", workers=1).attribution("auto").total
    assert -change.usd == pytest.approx(alone.net_usd)
    assert alone.net_usd > 0


@pytest.mark.parametrize("workers", [1, 2])
def test_a_program_runs_in_its_configs_folder_once_for_each_distinct_text(logs, tmp_path, workers):
    assert saving(logs, settings=program(tmp_path / "own", HALVE), workers=workers) == halved(logs)
    assert (tmp_path / "own" / "runs").read_text() == "\n\n"


def test_programs_run_at_the_same_time(tmp_path):
    wait_for_the_other = (
        "import os, time\nopen(input(), 'w')\nwhile not {'a', 'b'} <= set(os.listdir()): time.sleep(0.01)"
    )
    log = Chat().ask().reply(shell("make", "a"), shell("make", "b")).reply().save(tmp_path / "logs")
    assert saving(log, settings=program(tmp_path / "own", wait_for_the_other), workers=2) >= 0
    assert {"a", "b"} <= {path.name for path in (tmp_path / "own").iterdir()}


@pytest.mark.parametrize(
    ("code", "more", "said"),
    [
        ("raise SystemExit('no luck')", "", "failed with exit code 1: no luck"),
        ("import time; time.sleep(60)", "timeout_s = 0.2", "took over 0.2 s"),
        ("while True: print('y' * 9999)", "", "added over 1 MB"),
    ],
)
def test_a_program_that_fails_is_named_with_the_log_and_the_line(logs, tmp_path, monkeypatch, code, more, said):
    monkeypatch.setattr(programs, "MAX_GROWTH_BYTES", 2**20)
    with pytest.raises(sqz.InputError, match=f"a.jsonl, line 4: the layer `quiet` {said}"):
        saving(logs, settings=program(tmp_path / "own", code, more))


def test_no_shell_reads_the_command(logs, tmp_path):
    with pytest.raises(sqz.InputError, match=r"cannot start `cat \| cat`"):
        saving(logs, settings=config(tmp_path / "own", 'command = ["cat | cat"]'))


def test_a_sweep_runs_the_function_with_each_value(logs, tmp_path):
    settings = config(tmp_path / "own", 'function = "filters.py:quiet"', filters=FILTERS.format(parts=9))
    swept = sqz.sweep(logs, {"layers.quiet.parts": [1, 2]}, settings=settings, layers="quiet", workers=1)
    whole, cut = (json.loads(sqz.render(swept, "json"))["points"][number] for number in (0, 1))
    assert whole["cache_write_short_tokens"] - cut["cache_write_short_tokens"] == halved(logs)


def test_advice_tries_each_transform(tmp_path):
    seen = set()
    for day in range(12):
        chat = Chat(session=f"s{day}")
        chat.ask().reply(shell("make", text(9000))).reply().turns(9).save(tmp_path)

    def first(text, call):
        return text[:18_000]

    def second(text, call):
        seen.add(len(text))
        return text[:9000]

    advice = sqz.advise(tmp_path, layers=[first, second], workers=1)
    assert "Run `second` on tool results" in sqz.render(advice, "json")
    assert seen == {36_000, 18_000}
