"""The command as users meet it: what it refuses, what it writes, what it picks and how it ends."""

import json
import os
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from conftest import ROOT
from made_up import Chat

FIXTURES = ROOT / "fixtures"


@pytest.fixture
def log(tmp_path):
    return Chat().turns(2).save(tmp_path / "logs")


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def result_of(command, *arguments):
    ran = command("replay", *arguments, "--no-html", "--json", "-", "--prices", "recorded")
    assert ran.code == 0, ran.err
    return json.loads(ran.out)


def process(*arguments, first="", **options):
    """The command in a process of its own, after the Python code `first`."""
    script = f"import os, signal, sys\n{first}\nfrom sqz_sim.cli import script\nscript()"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], timeout=60, **streams | options)


BAD_INPUTS = {
    "missing": (lambda path: None, "No such file"),
    "empty": (lambda path: path.write_text(""), "the file is empty"),
    "binary": (lambda path: path.write_bytes(b"\x89PNG" + bytes(range(256))), "binary data"),
    "like-utf-16": (lambda path: path.write_bytes(bytes(range(256))), "not a transcript"),
    "other": (lambda path: path.write_text('{"name":"shop"}'), "Known formats: atif, codex, qwen-code, claude-code"),
    "no-reply": (lambda path: path.write_text('{"parentUuid":null}'), "no model request was found"),
    "folder": (Path.mkdir, "no model request was found"),
    "bad-folder": (lambda path: (path.mkdir(), os.mkfifo(path / "log")), "a file is unreadable: not a regular file"),
    "pipe": (os.mkfifo, "not a regular file"),
}


@pytest.mark.parametrize("name", BAD_INPUTS)
def test_bad_input_exits_2_with_the_file_and_the_cause_and_writes_nothing(name, command, tmp_path):
    make, cause = BAD_INPUTS[name]
    make(tmp_path / name)
    (tmp_path / "squeezy-report.html").write_text("an earlier report")
    before = snapshot(tmp_path)
    ran = command("replay", name, "--json", "new.json")
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert ran.err.startswith(f"squeezy-sim: {name}: ")
    assert cause in ran.err
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--cache 1h", "`1h`. Choose from: off, short, long"),
        ("--cache lnog", "`lnog`. Did you mean `long`?"),
        ("--layers reciepts", "`reciepts`. Did you mean `receipts`?"),
        ("--by fortnight", "`fortnight`"),
        ("--prices no-such-model", "`no-such-model`"),
        ("--prices absent.toml", "absent.toml: No such file"),
        ("--config absent.toml", "absent.toml: No such file"),
        ("--config wide.txt", "wide.txt: not UTF-8"),
        ("--tools absent.json", "absent.json: No such file"),
        ("--tools tools\udcff.json", "its name is not UTF-8"),
        ("--since 01/02/2026", "--since 01/02/2026: not a date"),
        ("--until 2026-02-30", "--until 2026-02-30: not a date"),
        ("--since 2026-10-02 --until 2026-10-01", "--since 2026-10-02 is not before --until 2026-10-01"),
        ("--session=", "--session is empty"),
        ("--workers 0", "--workers"),
        ("--json - --markdown -", "Only one document"),
        ("--json out --markdown ./out", "the same file"),
        ("--json=", "json file is empty"),
        ("--html .", "is a folder"),
        ("--html wide.txt/report.html", "wide.txt is not a folder"),
    ],
)
def test_a_bad_option_is_refused_by_name_before_any_log_is_looked_for(options, said, command, tmp_path):
    (tmp_path / "wide.txt").write_text("[cache] # café", "latin-1")
    ran = command("replay", "no-such-log", *options.split())
    assert (ran.code, said in ran.err, "no-such-log" in ran.err) == (2, True, False)


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("kind", ["log", "config"])
def test_an_output_never_replaces_an_input(link, kind, command, log, tmp_path):
    (config := tmp_path / "settings.toml").write_text("[cache]\n")
    target = log if kind == "log" else config
    if link:
        link(target, target := tmp_path / "out.json")
    before = snapshot(tmp_path)
    ran = command("replay", log.parent, "--config", config, "--json", target)
    assert (ran.code, "this is an input" in ran.err, snapshot(tmp_path)) == (2, True, before)


@pytest.mark.parametrize("name", [*(path.name for path in sorted(FIXTURES.glob("formats/*.json*"))), "metadata.json"])
def test_a_slip_of_the_hand_replaces_no_other_transcript(name, command, log, tmp_path):
    other = shutil.copytree(FIXTURES / "formats", tmp_path / "other")
    shutil.copy(other / "squeezy.jsonl", other / "replay.jsonl")
    (other / "metadata.json").write_text("{}")
    before = snapshot(tmp_path)
    ran = command("replay", "--json", other / name, log)
    assert (ran.code, "another transcript" in ran.err, snapshot(tmp_path)) == (2, True, before)


def test_a_second_run_replaces_its_own_outputs_and_keeps_them_private(command, log):
    saved, report = log.with_name("result.json"), log.with_name("report.html")
    assert command("replay", log.parent, "--json", saved, "--html", report).code == 0
    report.chmod(0o600)
    Chat(session="later").turns(3).save(log.parent)
    assert command("replay", log.parent, "--json", saved, "--html", report).code == 0
    assert (json.loads(saved.read_text())["recorded"]["requests"], report.stat().st_mode & 0o777) == (2 + 3, 0o600)


@pytest.mark.parametrize("form", ["json", "markdown"])
def test_a_dash_leaves_standard_output_to_that_document(form, command, log, tmp_path):
    command("replay", log, f"--{form}", "saved")
    ran = command("replay", log, f"--{form}", "-")
    assert (ran.out, ran.err) == ((tmp_path / "saved").read_text("utf-8"), "Report: squeezy-report.html\n")


@pytest.mark.parametrize("moment", ["core.errors", "typer", "numpy", "made-up.jsonl", ".tmp"])
def test_ctrl_c_ends_quietly_and_leaves_no_file(moment, log, tmp_path):
    """The signal comes as that module is imported, or as that file is opened."""
    hook = f"""
def interrupt(event, details):
    if event in ("import", "open") and str(details[0]).endswith({moment!r}):
        os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt)"""
    ran = process("replay", log, first=hook, cwd=tmp_path)
    assert (ran.returncode, ran.stderr.strip(), list(snapshot(tmp_path))) == (130, b"", [log])


def test_ctrl_c_inside_a_finaliser_is_not_lost(log, tmp_path):
    hook = """
import time
class Interrupts:
    def __del__(self):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(1)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, details: event == "import" and details[0] == "typer" and Interrupts())"""
    ran = process("replay", log, first=hook, cwd=tmp_path)
    assert (ran.returncode, ran.stderr.strip(), list(snapshot(tmp_path))) == (130, b"", [log])


def test_no_output_lands_in_a_store_that_is_not_an_input(command, log, tmp_path):
    command("ingest", log, "--store", "kept")
    (tmp_path / "link.json").symlink_to("kept/squeezy-store.json")
    part = next((tmp_path / "kept" / "requests").iterdir())
    before = snapshot(tmp_path)
    for target in ("kept/squeezy-store.json", "link.json", part, "kept/blocks/new.json", "kept/.gitignore"):
        ran = command("replay", log, "--no-html", "--json", target)
        assert (ran.code, "Choose another output file" in ran.err, snapshot(tmp_path)) == (2, True, before)
    assert command("replay", log, "--html", "kept/report.html", "--json", "requests/new.json").code == 0


@pytest.mark.parametrize("options", ["", "--json -", "--help"])
def test_a_closed_pipe_ends_quietly(options, log):
    reading, writing = os.pipe()
    os.close(reading)
    ran = process("replay", log, "--no-html", *options.split(), stdout=writing)
    os.close(writing)
    assert (ran.returncode, ran.stderr) == (141, b"")


def test_a_closed_standard_error_leaves_the_document_and_the_exit_code_as_they_are(log, tmp_path):
    found, absent = (
        process("replay", path, "--json", "-", preexec_fn=lambda: os.close(2), cwd=tmp_path) for path in (log, "absent")
    )
    assert (found.returncode, json.loads(found.stdout)["recorded"]["requests"]) == (0, 2)
    assert (absent.returncode, absent.stdout) == (2, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named(log):
    with Path("/dev/full").open("wb") as full:
        ran = process("replay", log, "--no-html", stdout=full)
    assert (ran.returncode, ran.stderr) == (2, b"squeezy-sim: input or output: No space left on device.\n")


def test_a_terminal_that_is_not_utf_8_still_gets_the_answer(tmp_path):
    log = Chat(model="模型").turns(2).save(tmp_path)
    plain = os.environ | {"PYTHONIOENCODING": "ascii"}
    ran = process("replay", log, "--html", "報告.html", env=plain, cwd=tmp_path)
    assert (ran.returncode, ran.stdout.endswith(b"Report: ??.html\n")) == (0, True)
    assert json.loads(process("replay", log, "--no-html", "--json", "-", env=plain).stdout)["unpriced_models"] == [
        "模型"
    ]


def test_inputs_stay_as_they_were_and_no_socket_is_opened(tmp_path):
    logs = shutil.copytree(FIXTURES / "formats", tmp_path / "logs")
    before = snapshot(logs)
    hook = "sys.addaudithook(lambda event, _: event.startswith('socket.') and os._exit(99))"
    ran = process("replay", logs, "--json", "a.json", "--markdown", "a.md", first=hook, cwd=tmp_path)
    assert (ran.returncode, snapshot(logs)) == (0, before)


USUAL = [
    ("claude-code.jsonl", ".claude/projects/shop", "CLAUDE_CONFIG_DIR", "projects/shop"),
    ("codex.jsonl", ".codex/sessions/2026", "CODEX_HOME", "archived_sessions"),
    ("pi.jsonl", ".pi/agent/sessions/shop", "PI_CODING_AGENT_DIR", "sessions"),
    ("gemini-cli.json", ".gemini/tmp/shop/chats", "GEMINI_CLI_HOME", ".gemini/tmp/shop/chats"),
]


@pytest.mark.parametrize(("name", "usual", "variable", "moved"), USUAL, ids=[row[0] for row in USUAL])
def test_no_path_reads_the_usual_folder_or_the_one_that_a_variable_names(
    name, usual, variable, moved, command, home, tmp_path, monkeypatch
):
    source = name.partition(".")[0]
    (home / usual).mkdir(parents=True)
    shutil.copy(FIXTURES / "formats" / name, home / usual)
    ran = command("replay", "--no-html", "--json", "-")
    assert ran.err == f"Found the usual log folders of: {source}\n"
    assert json.loads(ran.out)["inputs"]["files"] == {source: 1}

    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    ran = command("replay")
    assert (ran.code, "No agent's log folder was found" in ran.err) == (2, True)
    (tmp_path / "moved" / moved).mkdir(parents=True)
    for copy in ("one", "two"):
        shutil.copy(FIXTURES / "formats" / name, tmp_path / "moved" / moved / copy)
    assert result_of(command)["inputs"]["files"] == {source: 2}


@pytest.fixture
def three_days(tmp_path):
    """Four requests, seen from UTC+9. Each has its own output count, so a total tells which were billed.

    output  UTC          local        session  branch  project  model   prompt
    1       10-01 14:00  10-01 23:00  alpha    main    /shop    Sonnet  10,001
    10      10-01 15:00  10-02 00:00  alpha    fix     /shop    Sonnet  10,003
    100     10-02 14:00  10-02 23:00  beta     fix     /blog    Haiku   10,001
    1000    10-02 16:00  10-03 01:00  beta     fix     /blog    Sonnet  10,003
    """
    start = datetime(2026, 10, 1, 14, tzinfo=UTC)
    alpha = Chat(session="alpha", project="/shop", now=start, window=None).ask("abcd").reply(output=1)
    alpha.branch = "fix"
    alpha.pause(3600).ask("abcd").reply(output=10).save(tmp_path / "logs")
    beta = Chat("claude-haiku-4-5", session="beta", project="/blog", branch="fix", window=None)
    beta.now = start + timedelta(days=1)
    beta.ask("abcd").reply(output=100).pause(7200).switch("claude-sonnet-4-6").ask("abcd").reply(output=1000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield beta.save(tmp_path / "logs").parent
    time.tzset()


@pytest.mark.parametrize(
    ("options", "output"),
    [
        ("--session al", 11),
        ("--branch fix", 1110),
        ("--session alpha --branch fix", 10),
        ("--since 2026-10-02", 1110),
        ("--until 2026-10-01", 1),
        ("--since 2026-10-02 --until 2026-10-02", 110),
        ("--until 2026-10-01Z", 11),
        ("--since 2026-10-02Z", 1100),
        ("--since 2026-10-02T23:00", 1100),
        ("--until 2026-10-02T23:00", 11),
        ("--since 2026-10-02T10:30-05:00", 1000),
    ],
)
def test_a_filter_bills_just_its_requests(options, output, command, three_days):
    assert result_of(command, three_days, *options.split())["recorded"]["output_tokens"] == output


def test_a_filtered_request_is_billed_for_its_whole_context(command, three_days):
    result = result_of(command, three_days, "--since", "2026-10-03")
    assert result["recorded"]["usd"] == pytest.approx((10_003 * 3 + 1000 * 15) / 1e6)
    assert result["inputs"]["unselected_requests"] == 3


def test_a_filter_that_matches_nothing_is_refused(command, three_days):
    ran = command("replay", three_days, "--branch", "absent")
    assert (ran.code, "No request matches" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("by", "outputs"),
    [
        ("session", {"alpha": 11, "beta": 1100}),
        ("project", {"/shop": 11, "/blog": 1100}),
        ("day", {"2026-10-01": 1, "2026-10-02": 110, "2026-10-03": 1000}),
        ("model", {"claude-sonnet-4-6": 1011, "claude-haiku-4-5": 100}),
        ("source", {"claude-code": 1111}),
    ],
)
def test_groups_split_the_bill(by, outputs, command, three_days):
    groups = result_of(command, three_days, "--by", by, "--show-paths")["groups"]
    assert {group["name"]: group["recorded"]["output_tokens"] for group in groups} == outputs
    # Sonnet at $3 and $15 a million, and Haiku at $1 and $5.
    dollars = ((10_001 + 2 * 10_003) * 3 + 1011 * 15 + 10_001 * 1 + 100 * 5) / 1e6
    assert sum(group["recorded"]["usd"] for group in groups) == pytest.approx(dollars)


def test_a_file_that_a_users_code_leaves_open_is_written(tmp_path):
    code = "seen = open('seen.txt', 'w')\ndef tidy(text, call):\n    seen.write('.')\n    return text\n"
    (tmp_path / "mine.py").write_text(code)
    options = "--layers", "mine.py:tidy", "--cache", "off", "--prices", "recorded", "--no-html"
    assert process("replay", FIXTURES / "transcript.jsonl", *options, cwd=tmp_path).returncode == 0
    assert (tmp_path / "seen.txt").read_text()
