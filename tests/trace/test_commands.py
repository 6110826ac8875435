import pytest

from sqz_sim.trace.builder.commands import command_name

NAMES = {
    "git diff HEAD~1 | head -50": "git diff",
    "git -C /work/secret --no-pager log --oneline": "git log",
    "git my-own-alias": "git",
    "cd 'my project' && source .venv/bin/activate && python3.12 -m pytest -q": "pytest",
    "# run them\nCI=1 timeout 60 uv run --frozen .venv/bin/pytest": "pytest",
    "python3 - <<'E'\nprint(1)\nE": "python",
    "(cd web; npx -y tsc --noEmit)": "tsc",
    "cargo +nightly test 2>&1 | tail": "cargo test",
    'echo "=== status ==="; git status': "git status",
    "echo done": "echo",
    "cat a.py": "cat",
    "./deploy-acme.sh | tail": "other",
    "pytest-of-my-own": "other",
    "for f in *; do cat $f; done": "other",
    "": "other",
}


@pytest.mark.parametrize(("line", "name"), NAMES.items())
def test_a_line_is_named_by_its_first_real_program(line, name):
    assert command_name(line) == name


def test_a_list_of_words_is_a_command_too():
    assert command_name(["/bin/bash", "-lc", "npm run build"]) == "npm run"
    assert command_name(None) == "other"
