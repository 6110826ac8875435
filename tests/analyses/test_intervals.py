import random
from math import sqrt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sqz_sim.analyses.intervals import paired_interval


def sessions(*heads, base=10.0):
    return [(f"session {number}", base, head) for number, head in enumerate(heads)]


def test_a_few_equal_sessions_give_the_textbook_t_interval():
    # Changes of -10%, -20% and -30%: mean -20%, deviation 10%, and t is 4.303 at two degrees of freedom.
    interval = paired_interval(sessions(9, 8, 7))
    reach = 4.303 * 0.1 / sqrt(3)
    assert (interval.low, interval.high) == pytest.approx((-0.2 - reach, -0.2 + reach))
    assert (interval.method, interval.verdict) == ("jackknife", "inconclusive")


def test_a_few_sessions_that_agree_give_a_verdict():
    assert paired_interval(sessions(8.1, 8, 7.9)).verdict == "saves"
    assert paired_interval(sessions(12.1, 12, 11.9)).verdict == "costs"


@pytest.mark.parametrize("heads", [(), (1,), (1, 1)])
def test_under_three_sessions_there_is_no_interval(heads):
    interval = paired_interval(sessions(*heads))
    assert (interval.low, interval.high, interval.verdict) == (None, None, "inconclusive")


def test_subagents_of_one_session_are_one_draw():
    interval = paired_interval([("one", 10, 5)] * 40)
    assert (interval.sessions, interval.verdict) == (1, "inconclusive")


@pytest.mark.parametrize("count", [3, 30])
def test_no_change_is_exactly_zero(count):
    interval = paired_interval(sessions(*[0.1] * count, base=0.1))
    assert (interval.low, interval.high, interval.verdict) == (0, 0, "inconclusive")


@pytest.mark.parametrize("count", [5, 50])
def test_one_large_session_does_not_carry_the_verdict(count):
    assert paired_interval([("large", 1000, 500), *sessions(*[10] * count)]).verdict == "inconclusive"


def test_many_sessions_are_resampled_to_about_the_normal_interval():
    # 100 changes of -10% or -30%: mean -20%, standard error 1%.
    interval = paired_interval(sessions(*[9, 7] * 50))
    assert (interval.low, interval.high) == pytest.approx((-0.22, -0.18), abs=0.003)
    assert (interval.method, interval.verdict) == ("bootstrap", "saves")


def test_one_large_loss_among_small_gains_is_inconclusive():
    # 20 sessions save $1 each and one loses $5. It is so large that the share turns on whether it is there.
    interval = paired_interval([("large", 1000, 1005), *sessions(*[9] * 20)])
    assert interval.low < -0.1 < 0 < interval.high


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_change_that_one_session_holds_may_be_far_larger_on_other_work(sign):
    # One of 20 moves by 50% and the rest by 1%. 36% of resamples lack it and have no error at all, so the
    # bootstrap-t has no bound on that side, and stops at that session. None of them moves by under 1%.
    interval = paired_interval(sessions(10 + sign * 5, *[10 + sign * 0.1] * 19))
    assert sorted([interval.low * sign, interval.high * sign]) == pytest.approx([0.01, 0.5])


def test_pure_noise_seldom_gets_a_verdict():
    draw = random.Random(1)
    verdicts = [paired_interval(sessions(*(draw.gauss(10, 1) for _ in range(6)))).verdict for _ in range(400)]
    assert 0.92 <= verdicts.count("inconclusive") / 400 <= 0.98


@given(st.lists(st.tuples(st.sampled_from("abcdefghijklmnopqrstuvwxyz"), *[st.integers(0, 10**9)] * 2), max_size=40))
def test_the_order_of_threads_does_not_matter(threads):
    threads = [(session, base / 1e6, head / 1e6) for session, base, head in threads]
    assert paired_interval(threads) == paired_interval(reversed(threads))
