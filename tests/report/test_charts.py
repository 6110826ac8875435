import re

import pytest
from read_back import DEMO

from sqz_sim import charts, replay


@pytest.fixture(scope="module")
def demo():
    return replay(DEMO)


def test_the_waterfall_adds_up(demo):
    for attribution in demo.attributions[::4]:
        *steps, total = charts.savings(demo, cache=attribution.cache, prices=attribution.prices).data[0].x
        assert sum(steps) == pytest.approx(total) == attribution.total.net_usd


def test_with_the_cache_off_all_tokens_are_uncached(demo):
    off = [bars.x[0] for bars in charts.tokens(demo).data]
    assert off == [0, 0, 0, demo.recorded.prompt_tokens, demo.recorded.output_tokens]


def test_a_timeline_marks_pauses_and_misses(demo):
    lanes = {lane.name: lane for lane in charts.timeline(demo).data}
    assert len(lanes["pause"].x) == 5 and {"expiry", "unexplained"} <= set(
        re.findall(": ([a-z]+),", " ".join(lanes["miss"].hovertext))
    )
