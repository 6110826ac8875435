"""Ranges and break-evens. With the cache off, a million tokens cost $3, or $15 as output. A call is 50 tokens."""

from dataclasses import dataclass

import numpy as np
import pytest
from conftest import ROOT
from made_up import Chat, code, edit, read, shell, text
from paper import on_paper, saving

import sqz_sim as sqz

BEFORE = 10_000 + 3 + 50
AT_ONCE = {"keep_recent": 1, "window_tokens": 1}


def usd(tokens, output=0):
    return pytest.approx((3 * tokens + 15 * output) / 1e6)


def long_output(turns=0):
    return Chat().ask().reply(shell("make", text(20_000))).reply().turns(turns)


@dataclass(eq=False)
class Halve(sqz.Layer):
    """A user's layer that says nothing of what comes back."""

    name = "halve"
    removed_share: float = 0.5

    def propose(self, trace, models):
        for block in np.flatnonzero(trace.blocks["kind"] == sqz.Kind.TOOL_RESULT).tolist():
            size = int(trace.blocks["body_bytes"][block])
            kept = round(size * (1 - self.removed_share))
            yield sqz.Proposal(
                int(trace.blocks["first"][block]), sqz.Context.shrink, (block, kept, False, [(kept, size)])
            )


def test_a_saving_ranges_from_everything_coming_back_to_nothing():
    result = on_paper(long_output(), "off", "step-cap")
    found, bare = result.attribution("off").total, result.scenario("off")
    assert found.net_usd_range == (usd(-68 - (BEFORE + 68 + 20_000), -355), usd(20_000 - 68))
    assert result.scenario("off", ["step-cap"]).usd_range == pytest.approx(
        [bare.usd - saved for saved in found.net_usd_range[::-1]]
    )
    assert bare.usd_range == (bare.usd, bare.usd)


def test_a_users_layer_has_that_range_without_declaring_it():
    found = on_paper(long_output(), "off", [Halve()]).attribution("off")
    assert found.total.net_usd_range == (usd(-(BEFORE + 20_000), -355), usd(10_000))
    assert found.main_assumption.setting == "layers.halve.returned_share"


def test_a_plain_pair_is_tried_both_ways_round():
    class Guessed(Halve):
        def plausible(self):
            return {"removed_share": (0.25, 0.75)}

    assert on_paper(long_output(), "off", [Guessed()]).attribution("off").total.net_usd_range[1] == usd(15_000)


@pytest.mark.parametrize("declared", [{"removed_share": 0.5}, {"absent": (0, 1)}, {"removed_share": ("a", "b")}])
def test_a_slip_in_plausible_names_the_layer(declared):
    slip = type("Slip", (Halve,), {"plausible": lambda self: declared})
    with pytest.raises(sqz.InputError, match="`halve`: `plausible` must give two numbers"):
        on_paper(long_output(), "off", [slip()])


def test_a_proven_need_is_charged_at_the_best_end_too():
    chat = Chat().ask().reply(read("a.py", code(100))).reply(shell("make"))
    chat = chat.reply(edit("a.py", code(1, first=90), "pass")).reply()
    found = saving(chat, "trim", **AT_ONCE)
    assert found.net_usd_range[1] == usd(-2 * 26 - found.extra_request_tokens, -78)


def test_a_diff_that_is_never_asked_for_saves_nothing():
    chat = Chat().ask().reply(read("a.py", code(100))).reply(read("a.py", code(90) + code(10, "new"))).reply()
    assert saving(chat, "diff-reads").net_usd_range == (0, usd((4000 - 200 - 40 - 400) / 4))


def test_all_that_a_summary_replaced_comes_back_but_what_it_carries():
    chat = Chat().ask().reply(shell("a", text(30_000))).reply(shell("b", text(500))).reply().turns(1)
    own = {"at_tokens": 40_500, "summary_tokens": 1000, "carried_tokens": 600, "reread_tokens": 400}
    none, everything = (saving(chat, "compact", returned_share=share, **own) for share in (0, 1))
    assert none.gross_tokens - everything.gross_tokens == 30_000 - 400
    assert none.extra_requests == everything.extra_requests


def test_a_measured_saving_has_no_width_and_no_assumption():
    chat = Chat().ask().reply(read("a.py", code(100))).reply(read("a.py", code(100))).reply()
    found = on_paper(chat, "short", "receipts").attribution("short")
    assert found.total.net_usd > 0
    assert (found.total.net_usd_range, found.main_assumption) == ((found.total.net_usd,) * 2, None)


@pytest.mark.parametrize("share", [0, 0.32, 1])
def test_the_saving_is_gone_at_the_break_even_value(share):
    chat, of = long_output(3), {"step-cap": {"returned_share": share}}
    found = on_paper(chat, "short", "step-cap", of=of).attribution("short").main_assumption
    assert (found.setting, found.value, found.plausible) == ("layers.step-cap.returned_share", share, (0, 1))
    assert saving(chat, "step-cap", "short", returned_share=found.break_even).net_usd == pytest.approx(0, abs=1e-5)


def test_a_saving_that_the_first_fetch_erases_breaks_even_at_once():
    chat, of = Chat().ask().reply(shell("make", text(1000))).reply(), {"step-cap": {"cap_bytes": 1000}}
    assert 0 < on_paper(chat, "off", "step-cap", of=of).attribution("off").main_assumption.break_even <= 0.002


def test_every_scenario_lies_inside_its_range():
    result = sqz.replay(ROOT / "fixtures" / "transcript.jsonl", layers="all,trim,stable-prefix", workers=1)
    assert all(row.usd_range[0] <= row.usd <= row.usd_range[1] for row in result.scenarios)
    assert len({row.usd_range for row in result.scenarios}) > 30


def compared(chat, folder, base, head):
    sides = ({"layers": side} for side in (base, head))
    return sqz.compare(chat.save(folder), *sides, layers="step-cap", fail_over="0%", workers=1)


def test_a_comparison_that_a_guess_decides_depends_on_it(tmp_path):
    found = compared(long_output(3), tmp_path, {"step-cap": {"cap_bytes": 500_000}}, {})
    assert (found.verdict, found.fail_over.outcome) == ("depends", "within")
    assert found.change_range[0] < found.change.usd < 0 < found.change_range[1]
    assert found.main_assumption.setting == "layers.step-cap.returned_share"
    assert 0.32 < found.main_assumption.break_even < 1


def test_a_guess_that_both_sides_share_decides_nothing(tmp_path):
    found = compared(long_output(3), tmp_path, {"step-cap": {"stub_bytes": 300}}, {})
    assert found.base.usd_range[0] < found.head.usd_range[1]
    assert (found.verdict, found.main_assumption.break_even) == ("saves", None)


def test_each_side_can_be_at_its_own_worst(tmp_path):
    other = {"step-cap": {"enabled": False}, "output-cap": {"enabled": True}}
    found = compared(long_output(3), tmp_path, other, {})
    (base_low, base_high), (head_low, head_high) = found.base.usd_range, found.head.usd_range
    assert found.change_range == pytest.approx((head_low - base_high, head_high - base_low))


def test_an_agents_own_share_goes_to_both_ends_too():
    chat, own = long_output(3).ask().reply(shell("make")).reply(), {"trim": {"returned_share": 0.5}}
    shared = on_paper(chat, "off", "trim", of={"trim": AT_ONCE | own["trim"]}).scenario("off", ["trim"])
    by_agent = on_paper(chat, "off", "trim", of={"trim": AT_ONCE}, agents={"claude-code": {"layers": own}})
    found = by_agent.scenario("off", ["trim"])
    assert (found.usd, found.usd_range) == (shared.usd, shared.usd_range)
    assert shared.usd_range[0] < shared.usd


def test_a_layer_left_out_has_a_range_with_the_same_assumptions_on_both_sides():
    cap, receipts = sorted(
        on_paper(long_output(), "off", "step-cap,receipts").attribution("off").layers, key=lambda row: not row.lossy
    )
    assert cap.left_out.net_usd_range == (usd(-68 - (BEFORE + 68 + 20_000), -355), usd(20_000 - 68))
    assert receipts.left_out.net_usd_range == (0, 0)
