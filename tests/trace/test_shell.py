import random
import shutil
import subprocess
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sqz_sim.readers.tool_calls import describe
from sqz_sim.trace import Action
from sqz_sim.trace.builder.patches import Edit
from sqz_sim.trace.builder.shell import ShellUse, classify
from sqz_sim.trace.builder.shell_syntax import pipelines

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n keep\n-old = $(x) > 1\n+new\n*** End Patch\n"


@pytest.mark.parametrize(
    ("command", "path", "first_line"),
    [
        ("cat a.py", "a.py", 1),
        ("cat -n 'my file.py' 2>/dev/null", "my file.py", 1),
        ("cat my\\ file.py", "my file.py", 1),
        ("cat app/[id]/page.tsx", "app/[id]/page.tsx", 1),
        ("sed -n '40,80p' a.py", "a.py", 40),
        ('sed -n "40,\\$p" a.py', "a.py", 40),
        ("sed -n '1,5p;40,80p' a.py", "a.py", 0),
        ("sed -n '/^def /,/^$/p' a.py", "a.py", 0),
        ("nl -ba a.py | sed -n '120,160p'", "a.py", 120),
        ("sed -n 10,90p a.py | tail -n +3 | head -5", "a.py", 12),
        ("head -n 30 a.py", "a.py", 1),
        ("tail -20 a.py", "a.py", 0),
        ("sed -n 1,9p a.py; echo ---; sed -n 50,59p a.py", "a.py", 0),
        ("cat a.py b.py", "", 0),
        ("cat \\\n  a'b c'\"d\".py  # why", "ab cd.py", 1),
        ("cat a.py 2>/dev/null |\n  head -5\n\n", "a.py", 1),
        ("ls | sort | sed -n 1,9p\ncat a.py\ncat b.py 2>/dev/null || true", "", 0),
        ("cat src/*.py", "", 0),
        ("cat a.py && cat b.py", "", 0),
        (["bash", "-lc", "sed -n '3,9p' a.py"], "a.py", 3),
        (["cat", "a.py"], "a.py", 1),
    ],
)
def test_plain_reads(command, path, first_line):
    assert classify(command) == ShellUse(Action.READ, path, first_line)


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ('rg -n "a|b" -g "*.py" -C 3 src/a.py', "src/a.py"),
        ("grep -e x -e y a.py", "a.py"),
        ("cat a.py | grep x", "a.py"),
        ("rg -n todo", ""),
        ('grep "^end$" a.py', "a.py"),
        ("grep '$x; `y` | z' a.py", "a.py"),
        ("rg todo a.py b.py || true", ""),
        ("rg --files src | sort | head -50", ""),
        ("git grep -n todo 2>&1 | cut -d : -f 1 | uniq -c", ""),
        ("pwd && ls -la", ""),
        ("find . -name '*.py' | wc -l", ""),
    ],
)
def test_plain_searches(command, path):
    assert classify(command) == ShellUse(Action.SEARCH, path)


@pytest.mark.parametrize(
    "command",
    [
        "cat a.py > b.py",
        "cat a.py>b.py",
        "cat <<EOF\nx\nEOF",
        "cat $FILE",
        'cat "$FILE"',
        "cat `which x`",
        "cat a.py &",
        "cat a.py |",
        "cat a.py && && ls",
        "cat a.py 2>/dev/nullx",
        "cat a.py 2>/dev/null\rx",
        "cat $\\\nFILE",
        "cat $'a.py'",
        'cat "${FILE}"',
        "cat <(ls)",
        f"apply_patch <<'EOF'\n{PATCH}",
        f"apply_patch <<'EOF'\n{PATCH}EOF\nmake",
        "cat a.py | python",
        "cat a.py; make",
        "cat 'a.py",
        "cat",
        "catalog a.py",
        "sed -i 's/a/b/' a.py",
        "sed -n -i 1p a.py",
        "sed -n '1w out' a.py",
        "sed 's/a/b/' a.py",
        "tail -f log",
        "find . -delete",
        "find . -exec rm {} +",
        "ls | xargs rm",
        "ls | sort -o out",
        "ls | uniq - out",
        "echo hello",
        "cd src",
        "ls && cd src && cat a.py",
        "git status",
        f"apply_patch <<'EOF' && make\n{PATCH}EOF",
        ["python", "-c", "cat a.py"],
        ["cat", 3],
        [],
        None,
    ],
)
def test_anything_else_is_neither_a_read_nor_an_edit(command):
    assert classify(command) is None


@pytest.mark.parametrize(
    "command",
    [
        f"apply_patch <<'EOF'\n{PATCH}EOF\n",
        ["bash", "-lc", f'apply_patch <<"PATCH"\n{PATCH}PATCH'],
        f"apply_patch <<-EOF\n{textwrap.indent(PATCH, chr(9))}\tEOF",
        f"apply_patch <<'END PATCH!'\n{PATCH}END PATCH!\n\n# done",
        f"apply_patch <<'EOF'\r\n{PATCH}EOF\r\n",
        ["apply_patch", PATCH],
    ],
)
def test_patches_become_edits(command):
    assert describe("shell", {"command": command}, "/p").edits == (Edit("/p/a.py", "old = $(x) > 1", "new"),)


def test_paths_follow_the_workdir_and_a_leading_cd():
    arguments = {"cmd": "cd 'my lib' && cat ../a.py 2>/dev/null | head", "workdir": "src"}
    assert describe("exec_command", arguments, "/p").path == "/p/src/a.py"


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_words_are_those_that_bash_makes():
    chance, lines = random.Random(1), {}
    while len(lines) < 300:
        line = "show " + "".join(chance.choices(["a", "é", " ", "'", '"', "\\", "$", "#", "\n", "="], k=8)) + " z"
        if (parsed := pipelines(line)) and len(parsed) == 1:
            lines[line] = parsed[0][0][1:]
    script = "\n".join(["""show() { for word; do printf '%s\\0' "$word"; done; printf '\\1'; }""", *lines])
    printed = subprocess.run(["bash"], input=script, capture_output=True, encoding="utf-8", check=True).stdout
    assert [words.split("\0")[:-1] for words in printed.split("\1")[:-1]] == list(lines.values())


WORDS = ["cat", "sed", "-n", "1,2p", "rg", "cd", "a", "|", "&&", ";", "\n", "'", '"', "<<E", "E", "2>&1", "apply_patch"]


@given(st.lists(st.sampled_from(WORDS), max_size=8))
def test_a_line_that_ends_in_an_unknown_command_is_never_plain(words):
    classify(" ".join(words))
    assert classify(" ".join(words) + "\nmake") is None
