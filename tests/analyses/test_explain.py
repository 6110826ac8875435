"""`explain`: which changes it lists, where they are, and what they are worth."""

import pytest
from made_up import Call, Chat, code, edit, read, shell, text

import sqz_sim as sqz
from sqz_sim.cli.commands import app

FILE = code(500)
LINE = FILE.splitlines()[249]
OFF = {"cache": {"mode": "off"}}


def half(text, call):
    return text[: len(text) // 2] + "[cut]" if len(text) > 100 else text


@pytest.fixture
def log(tmp_path):
    """Line 3 is a read of 20,000 bytes whose middle line 8 edits. Lines 5 and 7 are the same output of 12,000."""
    chat = Chat().ask().reply(read("a.py", FILE)).reply(shell("make", text(3000))).reply(shell("make", text(3000)))
    return chat.reply(edit("a.py", LINE, "b = 1")).reply().turns(8).save(tmp_path / "logs")


def test_a_cap_lists_each_result_with_the_call_that_needed_it(log):
    rows = sqz.explain(log, "output-cap").sort("line").to_dicts()
    assert [(row["file"], row["line"], row["tool"], row["call"]) for row in rows] == [
        (str(log), 3, "Read", "/made-up/a.py"),
        (str(log), 5, "Bash", "make"),
        (str(log), 7, "Bash", "make"),
    ]
    assert [(row["bytes_before"], row["bytes_after"]) for row in rows] == [(20_000, 10_100), *[(12_000, 10_100)] * 2]
    assert [row["refetched"] for row in rows] == [True, False, False]
    assert (rows[0]["needed"], rows[0]["needed_by_line"], rows[0]["needed_by_tool"]) == (LINE, 8, "Edit")
    assert rows[0]["removed"].startswith(FILE[5000:5100])


def test_a_transform_shows_what_it_removed_and_added(log):
    (row,) = sqz.explain(
        log, lambda text, call: text.replace(LINE, "[cut]") if call.tool == "Read" else text
    ).to_dicts()
    assert (row["removed"], row["added"], row["needed"], row["bytes_after"]) == (LINE, "[cut]", LINE, 20_000 - 34)
    assert row["net_usd"] < 0 < row["gross_usd"]


@pytest.mark.parametrize("mode", ["off", "short"])
@pytest.mark.parametrize("layer", ["output-cap", "mask", half])
def test_the_dollars_add_up_to_about_the_layers_saving(log, layer, mode):
    settings = {"cache": {"mode": mode}, "layers": {"mask": {"keep_steps": 2, "batch_steps": 1}}}
    saving = sqz.replay(log, cache=mode, layers=layer, settings=settings).attribution(mode).total
    listed = sqz.explain(log, layer, top=100, settings=settings)
    assert listed["net_usd"].sum() == pytest.approx(saving.net_usd, rel=1e-9 if mode == "off" else 0.02)


def test_top_keeps_the_largest(log):
    assert sqz.explain(log, half, top=2, settings=OFF)["line"].to_list() == [3, 5]


def test_a_store_gives_sizes_and_dollars_without_text(log, tmp_path):
    sqz.ingest(log, store=tmp_path / "store")
    stored, logged = (sqz.explain(each, "output-cap") for each in (tmp_path / "store", log))
    figures = ["tool", "bytes_after", "net_usd", "refetched"]
    assert stored[figures].equals(logged[figures])
    assert stored["file"].null_count() == stored["removed"].null_count() == 3


def test_the_command_prints_text_as_text_and_writes_nothing(tmp_path, monkeypatch, capsys):
    output = "start\n" + text(1500) + "\x1b[2J[bold]\u202e\r" * 600 + text(1500)
    Chat().ask().reply(shell("make \x1b]0;title\x07", output)).reply().save(tmp_path)
    monkeypatch.chdir(tmp_path)
    before = set(tmp_path.rglob("*"))
    app(["explain", ".", "--layer", "output-cap", "--workers", "1"], standalone_mode=False)
    shown = capsys.readouterr().out
    assert "1. output-cap  made-up.jsonl:3" in shown
    assert "Bash: make \\x1b]0;title\\x07" in shown
    assert shown.replace("\n", "").isprintable()
    assert set(tmp_path.rglob("*")) == before


def test_a_layer_that_changes_nothing_gives_no_rows(log):
    assert sqz.explain(log, "receipts").columns == sqz.explain(log, half).columns
    assert sqz.explain(log, "receipts").is_empty()


INSERTING = """
import sqz_sim as sqz

class Notes(sqz.Layer):
    name = "notes"

    def propose(self, trace, models):
        return [sqz.Proposal(0, sqz.Context.insert_after, (block, 100)) for block in (0, 1)]
"""


def test_inserted_text_is_shown_as_new_and_not_as_the_block_before_it(command, log, tmp_path):
    (tmp_path / "notes.py").write_text(INSERTING)
    printed = command("explain", log, "--layer", f"{tmp_path / 'notes.py'}:Notes").out
    assert "What       New text, after user message" in printed and "What       opening" in printed


@pytest.mark.parametrize("layer", ["deferred-tools", "stable-prefix"])
def test_a_layer_of_the_opening_has_one_row_with_the_threads_whole_saving(tmp_path, layer):
    # As in a headless run, the log lacks the first prompt, so the load follows the opening itself.
    chat = Chat(opening=40_000).reply(Call("mcp__shop__find", {}), cached=9000).reply()
    log = chat.ask().reply(cached=0, missed_for="system_changed").save(tmp_path)
    (row,) = sqz.explain(log, layer).to_dicts()
    result = sqz.replay(log, cache="auto", layers=layer, prices="recorded")
    saved = result.scenario("auto").usd - result.scenario("auto", [layer]).usd
    assert (row["kind"], row["net_usd"]) == ("opening", pytest.approx(saved))
    assert saved != 0
