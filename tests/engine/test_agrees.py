"""The fast engine against the slow simulator, on random conversations that go through the real readers."""

from collections import Counter

import pytest
from reference_simulator.cases import LAYERS, Case, for_seeds, mixed, watched_auto
from reference_simulator.client import COUNTS
from reference_simulator.prices import Table

MODES = ("off", "short", "long", "auto", "mixed")


def compare(case, modes, layers, detail):
    """Every count must be equal. Dollars differ only as sums of floats do."""
    policies = {"auto": watched_auto(case.settings), "mixed": mixed(case.random.random())}
    cache = [policies["mixed"] if mode == "mixed" else mode for mode in modes] + [policies["auto"]] * ("auto" in modes)
    result = case.replay(cache, layers, ("recorded", case.table_path), detail=detail)
    for number, table in enumerate((Table(), case.table)):
        for mode in modes:
            rows = [row for row in result.scenarios if (row.cache, row.prices) == (mode, table.name)]
            totals = [Counter() for _ in rows]
            for thread, simulator in enumerate(case.simulators):
                own = simulator.is_subagent and mode != "off" and case.settings.cache.subagent_mode
                if own:
                    windows = [None if own == "off" else own] * len(simulator.requests)
                elif mode in policies:
                    windows = ["long" if long else "short" for long in policies[mode].chosen[number][thread]]
                else:
                    windows = [None if mode == "off" else mode] * len(simulator.requests)
                bills = simulator.bills(windows, [row.layers for row in rows], table, keep_alive=mode != "off")
                for bill in bills:
                    bill["subagents_usd"] = bill["usd"] * simulator.is_subagent
                totals = [total + bill for total, bill in zip(totals, bills, strict=True)]
            for row, total in zip(rows, totals, strict=True):
                names, where = ("requests", *COUNTS), (table.name, mode, row.layers)
                assert [getattr(row, name) for name in names] == [total[name] for name in names], where
                assert (row.usd, row.subagents_usd) == pytest.approx(
                    (total["usd"], total["subagents_usd"]), rel=1e-9
                ), where


def stackable(case, layers):
    """A summary cancels the clearings that wait in it. The engine does not ask again after a rewind to before it."""
    rewinds = any(each.cut and not each.compacted for simulator in case.simulators for each in simulator.requests)
    return [name for name in layers if not (name == "compact" and rewinds and {"trim", "mask"} & {*layers})]


def test_every_mode_without_layers(tmp_path):
    seen = Counter()
    for_seeds(50, lambda seed: compare(Case(seed, tmp_path, seen=seen), MODES, "none", detail=False))
    wanted = {
        "expired", "under the minimum", "higher tier", "fell back inside the lookback", "entry beyond the lookback",
        "read the last long entry", "short entry void", "return to a model", "observed miss", "observed hit",
        "warm opening", "prefix ends inside the history", "ping", "usual miss",
    }  # fmt: skip
    assert wanted - set(+seen) == set()


def test_threads_that_share_their_opening(tmp_path, monkeypatch):
    monkeypatch.setattr("reference_simulator.stories.FAMILIES", [("claude-sonnet-4-5", "claude-sonnet-4-6")])
    seen = Counter()

    def check(seed):
        case = Case(seed, tmp_path, (6, 12), (2,), seen, openings=(20_000, 20_000, 30_000))
        compare(case, ["short", "long", "mixed"], "none", detail=False)

    for_seeds(24, check)
    assert seen["shared opening"]


@pytest.mark.parametrize(
    ("layers", "wanted"),
    [
        (["stable-prefix"], {"volatile text moved"}),
        (["deferred-tools"], {"inline load", "tool list rewritten", "promotion", "skill loaded"}),
        (["receipts"], {"receipt"}),
        (["diff-reads"], {"diff"}),
        (["step-cap"], {"held back"}),
        (["stale-spans"], {"span cleared", "cleared by stale-spans", "clearing waited"}),
        (["trim"], {"cleared by trim", "clearing waited", "refetch"}),
        (["mask"], {"cleared by mask", "refetch"}),
        (["output-cap"], {"middle cut", "refetch"}),
        (["compact"], {"summary", "summary of a summary", "summary rewound", "refetch"}),
    ],
)
def test_each_layer_alone(tmp_path, layers, wanted):
    seen = Counter()
    for_seeds(
        30 if layers == ["compact"] else 14,
        lambda seed: compare(Case(seed, tmp_path, (16, 24), (1,), seen), MODES[1::3], layers, detail=False),
    )
    assert wanted - set(+seen) == set()


def test_layers_stacked(tmp_path):
    """The slow simulator also checks that no reference dangles, and that no block or count falls below zero."""
    seen = Counter()

    def check(seed):
        case = Case(seed, tmp_path, seen=seen)
        layers = stackable(case, [name for name in LAYERS if case.random.random() < 0.65] or LAYERS)
        compare(case, ["short", case.random.choice(("off", "long", "auto", "mixed"))], layers, detail=False)

    for_seeds(50, check)
    wanted = {
        "clearing paid its way",
        "cache in doubt",
        "thinking is bound",
        "revert",
        "reordering undone",
        "stub delivered in full",
    }
    assert wanted - set(+seen) == set()


def test_subagents_with_a_mode_of_their_own(tmp_path):
    subagents = []

    def check(seed):
        case = Case(seed, tmp_path, stories=(2,), subagent_mode=(None, "off", "short", "long")[seed % 4])
        compare(case, ("off", "short", "auto"), ["deferred-tools", "receipts", "stale-spans"], detail=False)
        subagents.append(case.simulators[1].is_subagent)

    for_seeds(15, check)
    assert sum(subagents) > 5


def test_each_layer_left_out_of_the_stack(tmp_path):
    def check(seed):
        case = Case(seed, tmp_path, (14, 18), (1,))
        compare(case, ["short"], stackable(case, LAYERS), detail=True)

    for_seeds(2, check)
