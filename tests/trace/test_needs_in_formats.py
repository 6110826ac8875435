"""One conversation has the same needs, and so the same refetches, in every format that holds its text."""

import pytest
from formats import all_writers
from formats.conversation import FOLDER, conversation

import sqz_sim as sqz

FILLER = "nothing to see\n" * 40
MASK_AT_ONCE = {"layers": {"mask": {"keep_steps": 1, "batch_steps": 1}}}


def shell(command, output="ok"):
    return "", "", [{"action": "shell", "command": command, "output": output}]


def read(path, text):
    return "", "", [{"action": "read", "path": f"{FOLDER}/{path}", "output": FILLER + text}]


def edit(path, old):
    return "", "", [{"action": "edit", "path": f"{FOLDER}/{path}", "old": old, "new": "pass", "output": "Done."}]


SCRIPT = [
    ("Mend a.py, b.py and user_named_this.", "", read("a.py", "if total > limit + 1:")[2]),
    read("b.py", "x = 1\ny = 2"),
    shell("make serve", FILLER + "pid 48213"),
    shell("make where", FILLER + "src/api/v2"),
    shell("make lint", FILLER + "user_named_this"),
    shell("make idle"),
    edit("a.py", "if total > limit + 1:"),
    edit("b.py", "x = 1\ny = 2"),
    shell("kill 48213"),
    shell("rmdir src/api/v2"),
    shell("make user_named_this"),
    ("", "Mended.", []),
]


@pytest.mark.parametrize("writer", [each for each in all_writers() if each.has_text], ids=lambda each: each.file_name)
def test_two_edits_a_number_and_a_path_are_fetched_again(writer, tmp_path):
    (path := tmp_path / writer.file_name).write_bytes(writer.write(conversation(script=SCRIPT)))
    result = sqz.replay(path, cache="off", layers="mask", prices="recorded", settings=MASK_AT_ONCE, workers=1)
    masked = result.scenario("off", ["mask"])
    assert (masked.refetches, masked.requests) == (4, len(SCRIPT) + 4)
