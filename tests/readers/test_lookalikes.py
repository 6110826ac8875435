"""A file that passes for a known format, but gives nothing, is never a bill of zero."""

import json
import re

import pytest
from formats import all_writers, as_lines
from formats.conversation import conversation

from sqz_sim.core.errors import InputError

WRITERS = {writer.file_name: writer for writer in all_writers()}
TALK = conversation(scale=0.02)
ASKED = {"uuid": "a", "parentUuid": None, "type": "user", "message": {"role": "user", "content": "Go on."}}
COUNTS = {"inputTokens": 900, "outputTokens": 20}
LOOKALIKES = {
    "other-keys": as_lines([ASKED, {"uuid": "b", "parentUuid": "a", "type": "assistant", "message": {"used": COUNTS}}]),
    "other-type": as_lines([ASKED, {"uuid": "b", "parentUuid": "a", "type": "answer", "used": COUNTS}]),
    "other-counts": as_lines([ASKED["message"], {"role": "assistant", "content": "Done.", "usage": COUNTS}]),
    "other-content": as_lines({"role": role, "pieces": ["Go on."]} for role in ("user", "assistant")),
    "renamed-usage": WRITERS["claude-code.jsonl"].write(TALK).replace(b'"usage"', b'"used"'),
    "codex": re.sub(rb'"(info|response_item)"', rb'"new_\1"', WRITERS["codex.jsonl"].write(TALK)),
    "gemini-cli": WRITERS["gemini-cli.jsonl"].write(TALK).replace(b'"gemini"', b'"other"'),
    "pi": WRITERS["pi.jsonl"].write(TALK).replace(b'"type":"message"', b'"type":"turn"'),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_it_is_refused_if_named(name, read):
    with pytest.raises(InputError, match=r"odd\.jsonl: it resembles the format"):
        read(LOOKALIKES[name], "odd.jsonl")


def test_it_is_counted_and_shown_in_a_folder(command, tmp_path):
    (tmp_path / "odd.jsonl").write_bytes(LOOKALIKES["other-keys"])
    (tmp_path / "good.jsonl").write_bytes(WRITERS["pi.jsonl"].write(TALK))
    shown = command("replay", ".", "--layers", "none", "--no-html", "--json", "result")
    assert "resembles the format claude-code" in " ".join(shown.out.split())
    inputs = json.loads((tmp_path / "result").read_text())["inputs"]
    assert (inputs["files"], inputs["unreadable_files"]) == ({"pi": 1}, 1)


def test_a_session_that_has_had_no_reply_yet_is_no_lookalike(read):
    assert len(read(as_lines([ASKED])).requests) == 0


def test_a_count_in_one_tools_arguments_is_no_usage(read):
    call = {"type": "tool_use", "id": "c", "name": "quote", "input": {"input_tokens": 900}}
    talk = [ASKED["message"], {"role": "assistant", "content": [call]}, {"role": "user", "content": "And?"}]
    assert len(read(as_lines([*talk, {"role": "assistant", "content": "Done."}])).requests) == 2
