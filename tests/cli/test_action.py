import json
import os
import re
import shutil
import subprocess
import threading
from functools import partial

import pytest
from made_up import Chat, shell, text
from mock_github import ACTION, BOT, REPORT_URL, ROOT, GitHub, run_action

MARKER = "<!-- squeezy-sim: squeezy-sim -->"
SCRIPTS = [step["run"] for step in ACTION["runs"]["steps"] if "run" in step]
MANUAL = (ROOT / "docs" / "pull-requests.md").read_text()
# One request writes 10,000 tokens: $0.039 with the short window and $0.0615 with the long, or 57.7% more.
DEARER = {"paths": "logs", "base": "short", "head": "long", "layers": "none"}


def need(*tools):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"not installed: {', '.join(missing)}")


def save(folder, session):
    return Chat(opening=9_900, session=session).ask(text(100)).reply().save(folder)


@pytest.fixture
def github():
    with GitHub() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def workspace(tmp_path):
    save(tmp_path / "work space" / "logs", "one")
    return tmp_path / "work space"


@pytest.fixture
def run(github, workspace, tmp_path):
    need("bash", "curl", "jq")
    (tmp_path / "runner temp").mkdir()
    return partial(run_action, github, workspace, tmp_path / "runner temp")


def result(job):
    return json.loads(job.artifacts["squeezy-sim"]["result.json"])


def test_a_replay_is_uploaded_summarised_and_commented(run, github):
    job = run({"paths": "logs", "cache": "off,auto", "prices": "recorded"})
    assert job.code == 0, job.log
    assert sorted(job.artifacts["squeezy-sim"]) == ["report.html", "result.json", "summary.md"]
    assert (result(job)["recorded"]["usd"], result(job)["modes"]) == (0.039, ["off", "auto"])
    assert "$0.039" in job.summary
    assert REPORT_URL in job.summary
    assert [comment["body"] for comment in github.comments] == [f"{MARKER}\n{job.summary}"]


def test_a_change_to_a_filter_is_judged(run, workspace):
    Chat().ask().reply(shell("make", text(1000))).reply().save(workspace / "bench")
    for folder, kept in ((workspace / "base", 400), (workspace, 2000)):
        folder.mkdir(exist_ok=True)
        (folder / "squeezy.toml").write_text('[layers.quiet]\nfunction = "filters.py:quiet"\n')
        (folder / "filters.py").write_text(f"def quiet(text, call):\n    return text[:{kept}]\n")
    job = run({"paths": "bench", "base": "base/squeezy.toml", "head": "squeezy.toml", "fail-over": "1%"})
    assert (job.code, result(job)["fail_over"]["outcome"]) == (1, "over"), job.log
    assert "layers.quiet.function" in job.summary


def test_only_its_own_comment_is_updated_on_any_page(run, github):
    github.add("a-person", f"{MARKER}\nPasted from elsewhere")
    github.add(BOT, f"Another action, which quotes {MARKER}")
    github.add(BOT, "<!-- squeezy-sim: squeezy-sim-nightly -->\nAnother use of this one")
    for _ in range(197):
        github.add("a-person", "Looks good")
    others = [dict(comment) for comment in github.comments]
    run(DEARER)
    job = run(DEARER | {"head": "off"})
    assert github.comments[:200] == others
    assert [comment["body"] for comment in github.comments[200:]] == [f"{MARKER}\n{job.summary}"]


def test_a_personal_token_finds_its_own_comment(run, github):
    github.add(BOT, MARKER)
    github.add("a-person", MARKER)
    job = run(DEARER, token="personal")
    assert [comment["body"] for comment in github.comments] == [MARKER, f"{MARKER}\n{job.summary}"]


def test_a_read_only_token_warns_and_passes(run, github):
    job = run(DEARER | {"fail-over": "58%"}, token="fork")
    assert (job.code, github.comments) == (0, [])
    assert "::warning::No comment was written" in job.log
    assert "Within the limit" in job.summary


@pytest.mark.parametrize("limit", ["57%", "$0.02"])
def test_over_the_limit_it_reports_and_then_fails(run, github, limit):
    job = run(DEARER | {"fail-over": limit})
    assert (job.code, result(job)["fail_over"]["limit"]) == (1, limit)
    assert "Over the limit" in job.summary
    assert "Over the limit" in github.comments[0]["body"]


@pytest.mark.parametrize(("inputs", "number"), [({"comment": "false"}, "7"), ({}, "")])
def test_without_a_comment_to_write_the_api_is_left_alone(run, github, inputs, number):
    job = run(DEARER | inputs, number=number)
    assert (job.code, github.calls) == (0, 0)
    assert "Verdict" in job.summary


def test_awkward_paths_and_globs_are_read(run, workspace):
    for folder in ("with space", "--help", "[a]", "deep/.hidden/er", "$(touch ran); 'x'"):
        save(workspace / folder, f"session{len(list(workspace.iterdir()))}")
    (workspace / "glob.py").write_text("raise SystemExit('imported from the checkout')")
    job = run(DEARER | {"paths": "with space\r\n\n  --help\n[a]\ndeep/**/*.jsonl\n$(touch ran); 'x'\n"})
    assert (job.code, result(job)["recorded"]["requests"]) == (0, 5)
    assert not (workspace / "ran").exists()


def test_inputs_stay_text(run, workspace, github):
    branch = "--x $(touch ran) `touch ran` \"'"
    Chat(session="two", branch=branch).ask().reply().save(workspace / "logs")
    job = run(DEARER | {"branch": branch, "name": "a --> b"})
    assert json.loads(job.artifacts["a --> b"]["result.json"])["inputs"]["unselected_requests"] == 1
    assert github.comments[0]["body"].splitlines()[0].count("-->") == 1
    assert not (workspace / "ran").exists()
    assert not any("${{" in script for script in SCRIPTS)


def test_a_glob_with_no_match_fails_and_replaces_the_old_figures(run, github):
    github.add(BOT, f"{MARKER}\nOld figures")
    job = run({"paths": "logs\nnone/*.jsonl"})
    assert job.code == 2
    assert "none/*.jsonl" in job.log
    assert "made no report" in github.comments[0]["body"]


def test_no_paths_never_means_the_runners_own_logs(run, home):
    save(home / ".claude" / "projects" / "made-up", "mine")
    job = run({"paths": " \n"})
    assert (job.code, job.artifacts) == (2, {})


@pytest.mark.skipif(not os.environ.get("CI"), reason="downloads the package's dependencies, so runs only in CI")
def test_it_installs_from_its_own_checkout(run):
    job = run(DEARER, install=True)
    assert job.code == 0, job.log
    assert result(job)["head"]["usd"] == 0.0615


def test_the_manual_names_every_input():
    assert [name for name in ACTION["inputs"] if f"`{name}`" not in MANUAL] == []


def test_the_manuals_workflows_pass_actionlint(tmp_path):
    need("actionlint")
    workflows = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)
    assert len(workflows) == 2
    # As a local action in a repository, so that actionlint checks action.yml and the inputs given to it.
    shutil.copy(ROOT / "action.yml", tmp_path)
    (tmp_path / ".git").mkdir()
    (tmp_path / ".github" / "workflows").mkdir(parents=True)

    def lint(workflow):
        (tmp_path / ".github" / "workflows" / "cost.yml").write_text(workflow.replace("OWNER/squeezy-sim@main", "./"))
        return subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)

    for workflow in workflows:
        linted = lint(workflow)
        assert linted.returncode == 0, linted.stdout + linted.stderr
    assert 'input "fail-above" is not defined' in lint(workflows[1].replace("fail-over", "fail-above")).stdout


@pytest.mark.parametrize("script", SCRIPTS, ids=range(len(SCRIPTS)))
def test_the_scripts_pass_shellcheck(script):
    need("shellcheck")
    checked = subprocess.run(["shellcheck", "--shell=bash", "-"], input=script, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
