"""Layers and cache policies that callers write themselves."""

import os
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from made_up import Chat, shell, text
from paper import FRAMING

import sqz_sim as sqz
from sqz_sim import Context, Proposal

# It has no `__main__` guard, holds a lambda, and uses polars both before the workers start and inside the replay.
NEWCOMER = """
import sys
import polars as pl
import sqz_sim as sqz, sqz_sim.engine.driver, sqz_sim.analyses.load.files

sqz_sim.analyses.load.files.BATCH_BYTES, sqz_sim.engine.driver.PARTITION_REQUESTS = 1, 4

class Cap(sqz.Layer):
    name = "cap"

    def __init__(self, size):
        self.size = size

    def propose(self, trace, models):
        for row in sqz.frames.table(trace, "blocks").filter(kind="tool_result", tool="Bash").iter_rows(named=True):
            yield sqz.Proposal(row["first"], sqz.Context.shrink, (row["block"], self.size(row)))

class Long(sqz.Policy):
    name = "always"

    def windows(self, work):
        return sqz.frames.table(work.trace, "requests")["pause_s"] >= 0

sqz.load(sys.argv[1]).blocks.group_by("kind").len()
result = sqz.replay(sys.argv[1], cache=["long", Long()], layers=Cap(lambda row: row["body_bytes"] // 10))
print(result.attribution("always").total.net_tokens, result.scenario("always").usd == result.scenario("long").usd)
"""


def chat(session="made-up"):
    """Four requests. The last three carry a command's output of 4,000 bytes."""
    return Chat(session=session).ask(text(100)).reply(shell("make", text(1000))).reply().turns(2)


@pytest.fixture
def logs(tmp_path):
    return sqz.load(chat().save(tmp_path))


def block_of(logs, kind):
    return logs.blocks.filter(kind=kind).row(0, named=True)


@dataclass
class Listed(sqz.Layer):
    proposals: list
    name: str = "mine"
    clears_history: bool = False

    def propose(self, trace, models):
        return self.proposals


@dataclass
class Answers(sqz.Policy):
    answer: object
    name: str = "mine"

    def windows(self, work):
        return self.answer


def saving(logs, *layers, **asked):
    return sqz.replay(logs, cache="off", layers=layers, prices="recorded", **asked).attribution("off").total


def test_a_layer_is_priced_and_reported_like_any_other(logs):
    output = block_of(logs, "tool_result")
    layer = Listed([Proposal(np.int32(1), Context.shrink, (np.int64(output["block"]), 4000 * 0.1))], "<b>mine")
    result = sqz.replay(logs, cache="off", layers=["receipts", layer])
    row = result.attribution("off").layers[-1]
    # Nine tenths of the block, on three requests, at $3 a million.
    removed = 3 * ((output["tokens"] - FRAMING) * 9 // 10)
    assert (row.layer, row.alone.net_tokens, row.left_out.net_tokens) == ("<b>mine", removed, removed)
    assert row.alone.net_usd == pytest.approx(removed * 3 / 1e6)
    assert all("mine" in sqz.render(result, form) for form in ("terminal", "markdown", "json"))
    assert "&lt;b&gt;mine" in (page := sqz.render(result)) and "<b>mine" not in page


def test_a_function_can_clear_a_result_and_pay_for_a_request(logs):
    output = block_of(logs, "tool_result")

    def forget(context, block):
        if context.is_whole(block):
            context.clear(block, note_bytes=0)
            context.extra_request()

    total = saving(logs, Listed([Proposal(2, forget, (output["block"],))], clears_history=True))
    assert (total.gross_tokens, total.extra_requests) == (2 * (output["tokens"] - FRAMING), 1)


@pytest.mark.parametrize("span", [None, (0, 10**9), (-(10**9), 4000)])
def test_a_layer_cannot_clear_more_than_a_block_holds(logs, span):
    output = block_of(logs, "tool_result")
    clear = Proposal(2, Context.clear, (output["block"], -50, span))
    assert saving(logs, Listed([clear], clears_history=True)).gross_tokens == 2 * (output["tokens"] - FRAMING)


@pytest.mark.parametrize(("declared", "basis"), [({}, "assumed"), ({"lossless": True}, "measured")])
def test_a_layer_is_assumed_unless_it_declares_itself_lossless(logs, declared, basis):
    found = sqz.replay(logs, cache="off", layers=type("Mine", (Listed,), declared)([])).attribution("off")
    assert (found.basis, found.layers[0].basis) == (basis, basis)


@pytest.mark.parametrize(("declared", "rebills"), [({}, True), ({"gated": True}, False)])
def test_a_layer_is_gated_only_if_it_says_so(logs, declared, rebills):
    clear = Proposal(3, Context.clear, (block_of(logs, "tool_result")["block"], 3900))
    layer = type("Mine", (Listed,), declared)([clear], clears_history=True)
    (row,) = sqz.replay(logs, cache="short", layers=layer).attribution("short").layers
    assert (row.gated, row.alone.rebill_tokens > 0) == (not rebills, rebills)


@pytest.mark.parametrize("looks", ["as it proposes", "later"])
def test_each_price_table_gets_proposals_for_its_own_model(logs, looks):
    class Padding(sqz.Layer):
        name = "padding"

        def propose(self, trace, models):
            if looks == "later":
                return [Proposal(0, lambda context: context.add_tail(models.context_tokens[0] // 1000, 1))]
            return [Proposal(0, Context.add_tail, (models.context_tokens[0] // 1000, 1))]

    tables = ["claude-haiku-4-5", "claude-opus-4-6"]
    result = sqz.replay(logs, cache="off", layers=Padding(), prices=tables)
    assert [result.attribution("off", table).total.net_tokens for table in tables] == [-200, -1000]


@pytest.mark.parametrize("proposals", [(1 / 0 for _ in "x"), [Proposal(1, lambda context: 1 / 0)]])
def test_a_failure_names_the_layer_and_the_line(logs, proposals):
    with pytest.raises(
        sqz.InputError, match=r"The layer `mine` failed at .*test_custom.py, line \d+: ZeroDivisionError"
    ):
        saving(logs, Listed(proposals))


@pytest.mark.parametrize("method", ["assumptions", "unavailable", "lacks"])
def test_a_failure_while_a_layer_describes_itself_names_it_too(logs, method):
    layer = Listed([])
    setattr(layer, method, lambda _: 1 / 0)
    with pytest.raises(sqz.InputError, match=r"The layer `mine` failed at .*test_custom.py"):
        saving(logs, layer)


def test_two_layers_cannot_take_more_than_a_block_has(logs):
    asked = block_of(logs, "user")
    cut = [Proposal(0, Context.add, (asked["block"], -asked["tokens"] + 1))]
    assert saving(logs, Listed(cut, "one"), Listed(cut, "two")).net_tokens == 4 * asked["tokens"]


def test_a_tail_ends_with_its_thread(tmp_path):
    logs = sqz.load([chat(session).save(tmp_path) for session in "ab"])
    assert saving(logs, Listed([Proposal(1, Context.add_tail, (50, 1000))])).net_tokens == -3 * 50


@pytest.mark.parametrize(
    ("propose", "message"),
    [
        (lambda block: Proposal(0, Context.shrink, (block, 9)), "at request 0, but only requests 1 to 3 carry it"),
        (lambda block: Proposal(4, Context.clear, (block, 9)), "at request 4, but only requests 1 to 3 carry it"),
        (lambda block: Proposal(4, lambda context: context.keep(block)), "only requests 1 to 3 carry it"),
        (lambda block: Proposal(2, Context.shrink, (block, 9)), "after it was sent"),
        (lambda block: Proposal(8, Context.extra_request), "request 8, which is not in its trace"),
        (lambda block: Proposal(-1, Context.extra_request), "request -1, which is not in its trace"),
        (lambda block: Proposal(1, Context.shrink, (999, 9)), "block 999, which is not in its trace"),
        (lambda block: Proposal(1, Context.shrink, (block - 1, 9)), "of kind `tool_call`"),
        (lambda block: Proposal(1, Context.add, (block, -9)), "`shrink` a result"),
        (lambda block: Proposal(0, Context.add, (0, -9)), "Leave the opening"),
        (lambda block: Proposal(1, Context.keep, block), "tuple of arguments"),
        (lambda block: (1, block), "must yield `Proposal"),
    ],
)
def test_a_proposal_out_of_place_is_refused(tmp_path, propose, message):
    logs = sqz.load([chat(session).save(tmp_path) for session in "ab"])
    with pytest.raises(sqz.InputError, match=f"The layer `mine` .*{message}"):
        saving(logs, Listed([propose(block_of(logs, "tool_result")["block"])], clears_history=True))


def test_clearing_must_be_declared(logs):
    with pytest.raises(sqz.InputError, match="Set `clears_history = True`"):
        saving(logs, Listed([Proposal(2, Context.clear, (block_of(logs, "tool_result")["block"], 9))]))


@pytest.mark.parametrize("form", [list, np.array, pl.Series])
def test_a_policy_may_give_plain_booleans(logs, form):
    policies = [Answers(form([True] * 4), "yes"), Answers(form([False] * 4), "no")]
    result = sqz.replay(logs, cache=["short", "long", *policies])
    usd = {mode: result.scenario(mode).usd for mode in result.modes}
    assert usd["no"] == usd["short"] < usd["long"] == usd["yes"]


def test_a_policy_may_skip_the_cache_and_give_reasons(logs):
    windows = sqz.Windows([False, True, True, True], [False, False, True, True], {2: "it felt right"})
    result = sqz.replay(logs, cache=Answers(windows))
    assert result.scenario("mine").input_tokens == 10_000 + 100
    assert sqz.frames.switches(result)["request_in_thread", "window", "reason"].rows() == [(3, "long", "it felt right")]
    assert "it felt right" in sqz.render(result)


@pytest.mark.parametrize(
    "answer", [[True] * 3, True, None, [0, 1, 0, 1], pl.Series([True, None] * 2), sqz.Windows([True], [True] * 4, {})]
)
def test_a_policy_must_give_one_boolean_a_request(logs, answer):
    with pytest.raises(sqz.InputError, match=r"The policy `mine` gave .* each of the 4 requests"):
        sqz.replay(logs, cache=Answers(answer))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"layers": [Listed]}, "an instance of a subclass of `Layer`"),
        ({"cache": [Answers]}, "an instance of a subclass of `Policy`"),
        ({"layers": Listed([], None)}, "`Listed` has no name"),
        ({"cache": Answers([], None)}, "`Answers` has no name"),
        ({"layers": Listed([], "receipts")}, "`receipts` is taken"),
        ({"cache": Answers([], "auto")}, "`auto` is taken"),
        ({"layers": [Listed([]), Listed([])]}, "the same name"),
        ({"cache": [Answers([]), Answers([])]}, "the same name"),
    ],
)
def test_what_is_no_layer_or_policy_is_refused(logs, asked, message):
    with pytest.raises(sqz.InputError, match=message):
        sqz.replay(logs, **asked)


def test_a_comparison_takes_objects_too(logs):
    output = block_of(logs, "tool_result")
    layer = Listed([Proposal(1, Context.shrink, (output["block"], 0))])
    found = sqz.compare(logs, "long", Answers([True] * 4, "yes"), layers=layer)
    assert (found.head.cache, found.head.layers, found.change.usd) == ("yes", ["mine"], 0)
    assert found.head.prompt_tokens == found.recorded.prompt_tokens - 3 * (output["tokens"] - FRAMING)


@pytest.mark.parametrize("method", ["fork", "spawn"] if sys.platform == "linux" else ["spawn"])
@pytest.mark.parametrize("as_file", [True, False], ids=["script", "prompt"])
def test_classes_in_main_work_on_an_input_of_many_partitions(tmp_path, method, as_file):
    for number in range(6):
        chat(f"s{number}").save(tmp_path / "logs")
    (tmp_path / "newcomer.py").write_text(NEWCOMER)
    program = [tmp_path / "newcomer.py"] if as_file else ["-c", NEWCOMER]
    ran = subprocess.run(
        [sys.executable, *program, tmp_path / "logs"],
        env=os.environ | {"SQUEEZY_SIM_START_METHOD": method},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    tokens = block_of(sqz.load(tmp_path / "logs" / "s0.jsonl"), "tool_result")["tokens"] - FRAMING
    assert ran.stdout == f"{6 * 3 * (tokens * 9 // 10)} True\n", ran.stderr
