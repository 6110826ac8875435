"""A report is safe to attach: private, inert, repeatable and small."""

import json
import os
import re
import subprocess
import sys

import pytest
from made_up import Chat, code, edit, read, shell
from read_back import DEMO, FORMS, HOSTILE, Page, as_html, save_hostile, shown

from sqz_sim.analyses.replay import replay
from sqz_sim.report import render


@pytest.fixture
def private(tmp_path):
    chat = Chat(project="/home/secretuser/secretproject", branch="secretbranch").ask("secretprompt")
    chat.reply(read("secretfile.py", code(50, "secretcode")), shell("echo secretcommand", "secretoutput"))
    chat.reply(edit("secretfile.py", "secretcode_1", "secretedit")).reply(say="secretreply")
    path = chat.save(tmp_path / "secretfolder")
    path.write_text(path.read_text() + "secretdamage\n")
    return path


def secrets(result, form):
    return set(re.findall("secret[a-z]+", render(result, form)))


@pytest.mark.parametrize("by", [None, "project", "session"])
def test_nothing_private_is_in_any_form(private, by):
    result = replay(private, by=by)
    assert [secrets(result, form) for form in FORMS] == [set()] * 4


def test_show_paths_adds_names_and_still_no_text(private):
    result = replay(private, by="project", show_paths=True)
    for form in FORMS:
        assert (
            {"secretproject"} <= secrets(result, form) <= {"secretuser", "secretproject", "secretfile", "secretfolder"}
        )
    assert "secretfile" in secrets(result, "html")


@pytest.mark.parametrize("by", ["session", "project", "model"])
def test_hostile_names_stay_text(tmp_path, by):
    result = replay(save_hostile(tmp_path), by=by, show_paths=True)
    terminal = render(result, "terminal")
    assert terminal.replace("\n", "").isprintable()
    assert "\\x1b[31m[bold red]x\\r\\n# heading\\u202e" in terminal

    rendered = as_html(render(result, "markdown"))
    assert not Page(rendered).tags & {"a", "img", "script", "h1"}
    assert "@everyone" in rendered and "@" not in re.sub("<code>.*?</code>", "", rendered)
    rows = shown(render(result, "markdown"), "markdown")[1]
    assert all(re.match(r"2026-\d\d-\d\d ", row[1]) for row in rows if "@everyone" in row[0])

    page = Page(render(result, "html"))
    assert "img" not in page.tags and not re.search(r'<a href="[^#]', render(result, "html").partition("<script")[0])
    assert HOSTILE[0] in page.text and HOSTILE[3] in page.text


def test_two_runs_give_the_same_bytes(tmp_path):
    def run(seed):
        (folder := tmp_path / seed).mkdir()
        command = [sys.executable, "-m", "sqz_sim", "replay", DEMO, "--json", "r.json", "--markdown", "r.md"]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True, check=True
        )
        return [done.stdout, *(path.read_bytes() for path in sorted(folder.iterdir()))]

    first = run("1")
    assert len(first) == 4 and first == run("2")


def test_rendering_leaves_plotly_unimported():
    script = "import sys, sqz_sim as sqz; sqz.render(sqz.replay(sys.argv[1])); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script, DEMO], capture_output=True, text=True, check=True).stdout
    assert "jinja2" in modules.split() and "plotly" not in modules.split()


def write_long_threads(path, threads, requests):
    """Every seventh request follows a pause and misses, and every name is long."""
    with path.open("w") as out:
        for thread in range(threads):
            model = "claude-sonnet-4-6" if thread % 2 else f"{thread}" + "模" * 200
            seconds, size = 1_790_000_000, 20_000
            for number in range(requests if thread < 9 else 1):
                paused = number % 7 == 0
                seconds, cached, size = seconds + (900 if paused else 9), 0 if paused else size, size + 11
                usage = {"input_tokens": 0, "cache_read_input_tokens": cached, "output_tokens": 50}
                usage["cache_creation_input_tokens"] = size - cached
                key = f"{thread}-{number}"
                line = {"type": "assistant", "uuid": key, "parentUuid": f"{thread}-{number - 1}" if number else None}
                line |= {"sessionId": f"{thread}", "requestId": key, "timestamp": seconds * 1000}
                message = {"role": "assistant", "id": key, "model": model, "content": "ok", "usage": usage}
                out.write(json.dumps(line | {"message": message}) + "\n")
    return path


def test_a_hundred_thousand_requests_stay_within_the_size_limits(tmp_path, monkeypatch):
    result = replay(write_long_threads(tmp_path / "long.jsonl", 1009, 11_000), by="model")
    assert result.recorded.requests == 100_000 and len(result.timelines) == 8
    monkeypatch.setattr("sqz_sim.report.page.MAX_BYTES", 7_000_000)
    page = render(result, "html")
    assert len(page.encode()) <= 7_000_000
    assert re.search(r"leave out the cheapest [\d,]+ sessions: each cost \S+ or less", page)
    assert len(render(result, "markdown")) < 8000


@pytest.mark.parametrize(
    "folder",
    ["/home/secret/", "C:\\Users\\secret\\", "arn:aws:bedrock:us-east-1:secret:application-inference-profile/"],
)
def test_a_model_is_named_without_its_folder_or_account(tmp_path, folder):
    assert replay(Chat(model=folder + "house-9").turns(1).save(tmp_path)).unpriced_models == ["house-9"]
