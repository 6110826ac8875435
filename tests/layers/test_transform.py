"""Text transforms, priced on paper: four bytes a token, and no cache unless a test says so."""

import sys

import numpy as np
import pytest
from made_up import Chat, code, edit, read, shell, text
from paper import on_paper

import sqz_sim as sqz
from sqz_sim.analyses.load.files import Reading, find, read_with_text
from sqz_sim.trace.needs.table import text_of
from sqz_sim.trace.transformed import differences

FILE = code(100)
LINE = FILE.splitlines()[49]


def built(result=None):
    """Four requests. The last three carry a command's output of 4,000 bytes."""
    return Chat().ask().reply(shell("make", result or text(1000))).reply().turns(2)


def edited():
    """Reads 100 lines of 40 bytes, and then edits the fiftieth. Three requests carry the read."""
    return Chat().ask().reply(read("a.py", FILE)).reply(edit("a.py", LINE, "b = 1")).reply().turns(1)


def saved(chat, layers, **own):
    """Prompt tokens, extra requests and refetches, against no layers."""
    result = on_paper(chat, layers=layers, of=own)
    bare, layered = result.scenario("off"), result.scenario("off", result.layers)
    return bare.input_tokens - layered.input_tokens, layered.requests - bare.requests, layered.refetches


def half(text, call):
    return text[: len(text) // 2] if len(text) > 100 else text


def last_lines(text, call, lines=60):
    return "".join(text.splitlines(keepends=True)[-lines:])


def test_a_shorter_output_saves_on_every_request_that_carries_it():
    assert saved(built(), half) == (3 * 500, 0, 0)


def test_an_output_that_grows_costs_more():
    assert saved(built(), lambda text, call: text * 2) == (-3 * 1000, 0, 0)


def test_an_empty_result_can_grow():
    chat = Chat().ask().reply(shell("true", "")).reply()
    assert saved(chat, lambda text, call: "x" * 400)[0] == -100


def test_a_transform_that_changes_nothing_saves_nothing():
    assert saved(edited(), lambda text, call: text) == (0, 0, 0)


def test_keeping_the_line_that_the_agent_used_is_not_charged():
    assert saved(edited(), last_lines) == (3 * 400, 0, 0)


def test_dropping_it_brings_the_whole_result_back_at_one_more_request():
    chat = edited()
    second_prompt = on_paper(chat).timelines[0].series["off"].uncached[1]
    extra_request = second_prompt - 600 + 1000
    assert saved(chat, last_lines, last_lines={"lines": 40}) == (3 * 600 - 3 * 1000 - extra_request, 1, 1)


def test_rewording_it_at_the_same_size_is_charged_too():
    assert saved(edited(), lambda text, call: text.upper())[1:] == (1, 1)


def test_the_range_runs_from_nothing_coming_back_to_everything():
    result = on_paper(built(), layers=half)
    everything = on_paper(built(), layers=half, of={"half": {"returned_share": 1.0}}).scenario("off", ["half"])
    low, high = result.scenario("off", ["half"]).usd_range
    assert low == result.scenario("off", ["half"]).usd < result.scenario("off").usd < everything.usd <= high
    assert everything.requests == 5


def test_a_share_of_the_steps_fetch_the_removed_text():
    chat = Chat().ask()
    for _ in range(200):
        chat.reply(shell("make", text(50)))
    assert 35 < saved(chat.reply(), half, half={"returned_share": 0.25})[1] < 65


def test_the_call_says_what_ran():
    calls = []
    chat = Chat().ask().reply(shell("make all", "broken", failed=True), read("src/a.py", "a = 1")).reply()
    on_paper(chat, layers=lambda text, call: calls.append((text, call)) or text)
    (first, ran), (second, looked) = calls
    assert (first, ran.tool, ran.command, ran.path, ran.failed) == ("broken", "Bash", "make all", "", True)
    assert (second, looked.tool, looked.command, looked.failed) == ("a = 1", "Read", "", False)
    assert (looked.path, looked.arguments["file_path"]) == ("/made-up/src/a.py", "src/a.py")


@pytest.mark.parametrize(("tools", "tokens"), [(["Bash"], 500), (["Re*"], 1000), (["Grep"], 0), (["*"], 1500)])
def test_tools_choose_the_results(tools, tokens):
    chat = Chat().ask().reply(shell("make", text(1000)), read("a.py", text(2000))).reply()
    assert saved(chat, half, half={"tools": tools})[0] == tokens


def test_a_second_transform_is_given_what_the_first_left():
    def cap(text, call):
        return text[:3000]

    assert saved(built(), [half, cap])[0] == 3 * 500
    assert saved(built(), [cap, half])[0] == 3 * 625
    result = on_paper(built(), layers=[cap, half])
    alone = {each.layer: each.alone.net_tokens for each in result.attribution("off").layers}
    assert alone == {"cap": 3 * 250, "half": 3 * 500}


def test_a_transform_can_undo_the_one_before():
    assert saved(edited(), [lambda text, call: text[::-1], lambda text, call: text[::-1]]) == (0, 0, 0)


def twice(first, second):
    return Chat().ask().reply(first).reply(second).reply()


def test_a_receipt_stands_for_an_equal_output():
    chat = twice(read("a.py", FILE), read("a.py", FILE))
    assert saved(chat, ["receipts", half])[0] == 2 * 500 + (1000 - 50)


def test_no_receipt_points_at_text_that_was_removed():
    chat = twice(shell("cat a.py", FILE), read("a.py", FILE))
    assert saved(chat, "receipts")[0] == 1000 - 50
    assert saved(chat, ["receipts", half], half={"tools": ["Bash"]})[0] == 2 * 500


def test_a_diff_leaves_out_only_the_lines_that_are_still_there():
    chat = twice(shell("cat a.py", FILE), read("a.py", FILE + code(1, "b")))
    tokens = saved(chat, ["diff-reads", half], half={"tools": ["Bash"]})[0]
    assert tokens == 2 * 500 + (2000 - 200 - 40) // 4


def test_caps_measure_the_output():
    assert saved(built(), ["output-cap", half], **{"output-cap": {"max_bytes": 3000}}) == (3 * 500, 0, 0)
    assert saved(built(), ["step-cap", half], **{"step-cap": {"cap_bytes": 3000}}) == (3 * 500, 0, 0)


def test_a_cap_cuts_the_middle_of_the_output_and_not_of_the_recording():
    cap = {"output-cap": {"max_bytes": 1000, "returned_share": 0.0}}
    assert saved(edited(), "output-cap", **cap)[2] == 1
    # The fiftieth line is the tenth of the last sixty, and so within the first 500 bytes.
    assert saved(edited(), ["output-cap", last_lines], **cap) == (3 * (1000 - 275), 0, 0)


def test_stale_text_that_a_transform_removed_is_not_cleared_again():
    old = "".join(FILE.splitlines(keepends=True)[:30])
    chat = Chat().ask().reply(read("a.py", FILE)).reply(say=old).ask().reply(edit("a.py", old, "")).reply()
    stale = {"stale-spans": {"keep_recent": 0}}
    assert saved(chat, "stale-spans", **stale)[0] > 0
    assert saved(chat, ["stale-spans", last_lines], **stale) == saved(chat, last_lines) == (3 * 400, 0, 0)


def test_links_found_again_in_the_same_text_are_those_of_the_reading(tmp_path):
    chat = (
        edited()
        .reply(read("a.py", FILE.replace(LINE, "b = 1")))
        .reply(edit("a.py", "b = 1", LINE))
        .reply(read("a.py", FILE))
    )
    chat.reply().rewind(4).ask().reply(read("a.py", FILE)).reply().compact().reply(read("a.py", FILE)).reply()
    trace, items = read_with_text(find([chat.save(tmp_path)]).units, Reading())
    outputs = {block: text_of(item) for block, item in enumerate(items) if item.view}
    assert len(trace.links) > 3
    assert np.array_equal(differences(trace, items, {"same": outputs}).links, trace.links)


def test_a_store_is_refused(tmp_path):
    sqz.ingest(built().save(tmp_path / "logs"), store=tmp_path / "store")
    for given in (tmp_path / "store", sqz.load(tmp_path / "store")):
        with pytest.raises(sqz.InputError, match="a store has no text, so the text transform `half` cannot run"):
            sqz.replay(given, layers=half)


def test_loaded_logs_are_read_again_unless_they_have_changed(tmp_path):
    logs = sqz.load(built().save(tmp_path))
    assert sqz.replay(logs, layers=half).scenarios == sqz.replay(tmp_path, layers=half).scenarios
    built().turns(1).save(tmp_path)
    with pytest.raises(sqz.InputError, match="they have changed"):
        sqz.replay(logs, layers=half)


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda text, call: 1 / 0, "failed at .*line \\d+: ZeroDivisionError"),
        (lambda text, call: None, "returned None"),
    ],
)
def test_a_failure_names_the_layer_the_log_and_the_line(tmp_path, function, said):
    with pytest.raises(sqz.InputError, match=f"made-up.jsonl, line 3: the layer `lambda` {said}"):
        sqz.replay(built().save(tmp_path), layers=function)


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ({"function": lambda text: text}, r"def name\(text, call\)"),
        ({"function": lambda text, call, size: text}, "needs `size`"),
        ({"function": last_lines, "line": 3}, "lines"),
        ({"function": half, "tools": "Bash"}, "tools"),
        ({"function": half, "command": ["cat"]}, "Keep one"),
        ({"command": "cat -n"}, "list of words"),
        ({"command": ["cat"], "timeout_s": 0}, "timeout_s"),
    ],
)
def test_a_wrong_section_is_refused(section, said):
    with pytest.raises(sqz.InputError, match=said):
        sqz.replay("nowhere", settings={"layers": {"mine": section}})


def test_a_function_that_exits_is_a_failure_and_no_silent_success():
    with pytest.raises(sqz.InputError, match=r"line 3: the layer .* SystemExit"):
        on_paper(built(), layers=lambda text, call: sys.exit(0))


@pytest.mark.parametrize(("tool", "basis"), [("Bash", "assumed"), ("exec_command", "unavailable")])
def test_tools_that_match_nothing_are_no_saving_of_zero(tool, basis):
    result = on_paper(built(), layers=half, of={"half": {"tools": [tool]}})
    assert result.attribution("off").layers[0].basis == basis
