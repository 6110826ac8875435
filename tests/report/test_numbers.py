import time

import pytest

from sqz_sim.report import numbers, text
from sqz_sim.report.elements import TextTable
from sqz_sim.report.markdown import inline
from sqz_sim.report.markdown import write as markdown
from sqz_sim.report.terminal import write as terminal


@pytest.mark.parametrize(
    ("usd", "written"),
    [
        (None, "unpriced"),
        (0, "$0.00"),
        (-0.0, "$0.00"),
        (1234.567, "$1,234.57"),
        (-2.5, "-$2.50"),
        (0.0999, "$0.10"),
        (0.0456, "$0.046"),
        (0.00123, "$0.0012"),
        (0.00001, "<$0.0001"),
    ],
)
def test_no_sum_but_zero_reads_as_zero(usd, written):
    assert numbers.dollars(usd) == written


def test_shares_and_changes_keep_their_sign():
    assert [numbers.share(each) for each in (None, 0, 0.1234, -0.0003, 1e-7)] == [
        *("n/a", "0.0%", "12.3%", "-0.03%", "<0.01%")
    ]
    assert numbers.change(1.2, 0.04) == "+$1.20 (+4.0%)"
    assert numbers.change(-1.2, None) == "-$1.20"
    assert numbers.change(None, None) == "n/a"


def test_tokens_move_to_the_next_unit_before_they_would_round_to_a_thousand():
    counts = (99_999, 100_000, 999_499, 999_500, 999_995_000, -7_310_000)
    assert [numbers.tokens(count) for count in counts] == ["99,999", "100k", "999k", "1.00M", "1.00B", "-7.31M"]


def test_durations():
    assert [numbers.duration(s) for s in (12, 300, 5040, 259_200)] == ["12 s", "5 min", "1.4 h", "3 days"]


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the time zone cannot be changed here")
def test_times_are_local(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "IST-5:30")
        time.tzset()
        written = numbers.local_time("2026-10-01T20:00:00Z")
    time.tzset()
    assert written == "2026-10-02 01:30"


def test_a_long_name_keeps_both_ends():
    assert text.name("start/" + "x" * 500 + "/end.py", 21) == "`start/x...xxxx/end.py`"


def test_markdown_defuses_markup_outside_names_too():
    assert inline("*a* [b](http://c) <i> @d") == "\\*a\\* \\[b\\](http:\u200b//c) &lt;i&gt; @\u200bd"


def test_markdown_says_when_it_leaves_blocks_out():
    document = markdown("Title", [f"{number} " + "é" * 500 for number in range(20)])
    assert len(document.encode()) < 8000
    assert "\n6 é" in document and "\n7 é" not in document  # each takes 1,004 bytes
    assert "left out for length" in document


def test_terminal_columns_line_up_after_wide_letters():
    assert terminal("", [TextTable(["Name", "Cost"], [["`模型`", "$1"], ["`a`", "$100"]])]).splitlines() == [
        *("Name  Cost", "模型    $1", "a     $100")
    ]
