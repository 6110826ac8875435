"""On Sonnet 4.6 a token kept through a pause saves 3.75 - 0.30 = 3.45, and a long write costs 6 - 3.75 = 2.25."""

from datetime import timedelta

from made_up import START, Chat

from sqz_sim.analyses.replay import replay
from sqz_sim.core.settings import AutoSettings, CacheSettings, Settings


def switches(path, **settings):
    chosen = Settings(cache=CacheSettings(auto=AutoSettings(**settings)))
    result = replay(path, cache=["auto"], layers=["none"], prices=["recorded"], settings=chosen)
    session = {thread.id: thread.session for thread in result.threads}
    return sorted((session[switch.thread], switch.request, switch.window) for switch in result.switches)


def rewritten(chat, times):
    """Requests that read nothing, with no pause to explain it."""
    for _ in range(times):
        chat.ask().reply(cached=0)
    return chat


def test_steady_work_stays_short(tmp_path):
    assert switches(Chat().turns(20).save(tmp_path)) == []


def test_a_pause_that_would_have_repaid_the_premium_goes_long_and_says_why(tmp_path):
    path = Chat().turns(3).pause(600).turns(2).save(tmp_path)
    assert switches(path) == [("made-up", 4, "long")]
    # 10,299 kept x 3.45 over 10,299 written x 2.25.
    assert "1.5 times" in replay(path).switches[0].reason


def test_a_pause_that_would_not_have_repaid_it_waits_for_a_second(tmp_path):
    # Written four times over: the first pause repays 1.53 / 4 = 0.38, and the second 0.77.
    chat = rewritten(Chat(), 4).pause(600).turns(1).pause(600).turns(1)
    assert switches(chat.save(tmp_path)) == [("made-up", 6, "long")]


def test_it_goes_back_when_rewrites_use_up_the_premium(tmp_path):
    # One pause against six whole writes is 1.53 / 6 = 0.26, under 0.3; five were 0.31.
    chat = rewritten(Chat().turns(1).pause(600).turns(1), 6)
    assert switches(chat.save(tmp_path)) == [("made-up", 2, "long"), ("made-up", 8, "short")]


def test_it_goes_back_when_the_long_window_twice_runs_out_unread(tmp_path):
    chat = Chat().turns(1).pause(600).turns(1).pause(4000).turns(1).pause(4000).turns(1)
    assert switches(chat.save(tmp_path)) == [("made-up", 2, "long"), ("made-up", 4, "short")]


def test_a_thread_starts_long_only_on_its_own_projects_earlier_pauses(tmp_path):
    Chat(session="pausing").turns(1).pause(600).turns(1).pause(600).turns(1).save(tmp_path)
    Chat(session="before", now=START - timedelta(days=1), opening=1000).turns(2).save(tmp_path)
    Chat(session="after", now=START + timedelta(days=1)).turns(2).save(tmp_path)
    Chat(session="elsewhere", now=START + timedelta(days=1), project="/other").turns(2).save(tmp_path)
    assert switches(tmp_path) == [("after", 1, "long"), ("pausing", 2, "long")]
    assert switches(tmp_path, use_earlier_threads=False) == [("pausing", 2, "long")]
