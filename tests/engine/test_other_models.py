"""`[models]` and `[agents.NAME]` on made-up sessions. Sums are in millionths of a dollar."""

import pytest
from made_up import Chat
from made_up_pi import save_as_pi

import sqz_sim as sqz

SONNET, HAIKU = (3, 0.3, 3.75, 15), (1, 0.1, 1.25, 5)
"""Input, read, short write and output. Sonnet 4.6 and Haiku 4.5 share a tokenizer."""
SHORT = {"cache": {"mode": "short"}}


def brisk(chat):
    """Prompts of 8,000, 8,100 and 8,200 tokens."""
    return chat.turns(1, 7900).turns(2)


def cost(rates):
    _, read, write, output = rates
    return 8200 * write + 16_100 * read + 300 * output


@pytest.fixture
def log(tmp_path):
    chat = Chat(opening=100)
    brisk(chat.subagent("helper", opening=100))
    return brisk(chat).save(tmp_path / "logs")


def replayed(log, chosen="none", **settings):
    return sqz.replay(log, cache="short", layers=chosen, prices="recorded", settings=SHORT | settings)


@pytest.mark.parametrize("role", ["main", "subagents"])
def test_only_that_part_of_the_work_moves(log, role):
    result = replayed(log, models={role: "claude-haiku-4-5"})
    bill, change = result.scenario("short"), result.model_change
    assert result.recorded.usd * 1e6 == pytest.approx(2 * cost(SONNET))
    assert bill.usd * 1e6 == pytest.approx(cost(SONNET) + cost(HAIKU))
    assert bill.subagents_usd * 1e6 == pytest.approx(cost(HAIKU if role == "subagents" else SONNET))
    assert change.saved_usd * 1e6 == pytest.approx(cost(SONNET) - cost(HAIKU))
    # At a third of the price, three requests have room for six more.
    assert (change.requests, change.erased_by_requests) == (3, 6)
    assert result.backtest == replayed(log).backtest


@pytest.mark.parametrize("model", ["gpt-6.2-sol", "claude-sonnet-5-6"])
def test_moving_everything_equals_that_models_price_table(log, model):
    moved = replayed(log, models={"main": model, "subagents": model}).scenario("short")
    priced = sqz.replay(log, cache="short", layers="none", prices=model).scenario("short", prices=model)
    assert (moved.usd, moved.prompt_tokens) == (priced.usd, priced.prompt_tokens)
    assert moved.prompt_tokens != 2 * 24_300


def test_work_on_that_model_already_is_not_moved(log):
    change = replayed(log, models={"main": "claude-sonnet-4-6"}).model_change
    assert (change.saved_usd, change.requests, change.erased_by_requests) == (0, 0, None)


def test_another_model_summarises_without_the_cache(tmp_path):
    log = Chat(opening=100).turns(1, 119_900).turns(1).save(tmp_path)
    change = replayed(log, "compact", models={"summaries": "claude-haiku-4-5"}).model_change
    assert change.saved_usd * 1e6 == pytest.approx(120_000 * (0.3 - 1) + 4600 * (15 - 5))
    assert replayed(log, "compact", models={"summaries": "claude-sonnet-4-6"}).model_change.saved_usd == 0


def test_prompts_that_the_other_model_cannot_hold_are_counted(tmp_path):
    log = Chat(opening=100).turns(1, 150_000).turns(1, 100_000).save(tmp_path)
    assert replayed(log, models={"main": "claude-haiku-4-5"}).model_change.oversize_requests == 1


@pytest.mark.parametrize("form", ["terminal", "markdown", "html"])
def test_every_form_says_that_quality_was_not_measured(log, form):
    settings = SHORT | {"models": {"subagents": "claude-haiku-4-5"}}
    for value in (sqz.replay(log, settings=settings), sqz.compare(log, "short", settings)):
        said = " ".join(sqz.render(value, form).split())
        assert "Quality was not measured. 6 more requests (200.0% more) would erase the saving." in said


def test_a_replay_credits_the_other_model_and_not_the_cache(log):
    said = " ".join(sqz.render(replayed(log, models={"main": "claude-haiku-4-5"}), "terminal").split())
    assert said.startswith("Estimated with other models: with the cache short, this work costs")
    assert "Against that, cache short on other models saves" in said


@pytest.mark.parametrize("is_undone", [False, True])
def test_each_session_gets_the_cause_of_its_own_change(tmp_path, is_undone):
    with_helper = Chat(session="a", opening=100)
    with_helper.subagent("helper", opening=100).turns(1, 90_000)
    brisk(with_helper).save(tmp_path)
    Chat(session="b", opening=100).turns(1, 119_900).turns(40).save(tmp_path)
    changed = {"agents": {"claude-code": {"models": {"subagents": "claude-haiku-4-5"}}}}
    sides = [SHORT, SHORT | changed | {"layers": {"compact": {"enabled": True}}}]
    found = sqz.compare(tmp_path, *sides[:: -1 if is_undone else 1]).changed_sessions
    assert {each.session: each.cause for each in found} == {"a": "the change of model", "b": "the layer `compact`"}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"models": {"main": "made-up"}}, "no price is known for `models.main"),
        ({"agents": {"pi": {"cache": {"mode": "lnog"}}}}, r"\[agents.pi\].*Did you mean `long`"),
        ({"agents": {"pi": {"gate": {"enabled": False}}}}, "gate"),
        ({"agents": {"pi": {"layers": {"mine": {"class": "mine.py:Mine"}}}}}, "cannot differ by agent"),
    ],
)
def test_bad_settings_are_refused(log, settings, cause):
    with pytest.raises(sqz.InputError, match=cause):
        sqz.replay(log, settings=settings)


@pytest.fixture
def mixed(tmp_path):
    for name in "ac":
        Chat(session=name, opening=100).turns(1, 119_900).turns(3).save(tmp_path / "logs")
    return save_as_pi(Chat(session="b", opening=100).turns(1, 119_900).turns(3), tmp_path / "logs")


@pytest.mark.parametrize(
    "own",
    [
        {"cache": {"mode": "long"}},
        {"cache": {"keep_alive_minutes": 30}},
        {"layers": {"compact": {"enabled": True, "at_tokens": 120_100}}},
        {"models": {"main": "claude-haiku-4-5"}},
    ],
)
def test_an_agents_section_holds_on_its_threads_alone(mixed, own):
    def compared(logs, head):
        return sqz.compare(logs, "short", head, layers="none")

    alone = compared(mixed / "b.jsonl", own | {"cache": SHORT["cache"] | own.get("cache", {})})
    among = compared(mixed, SHORT | {"agents": {"pi": own}})
    assert among.change.usd == pytest.approx(alone.change.usd) != 0
    assert among.change_range == pytest.approx(alone.change_range)
    assert [each.session for each in among.affected_threads] == ["b"]


def test_an_agent_can_go_without_a_layer_and_layers_overrules_it(mixed):
    settings = {"layers": {"compact": {"enabled": True}}, "agents": {"pi": {"layers": {"compact": {"enabled": False}}}}}
    assert {each.session for each in sqz.compare(mixed, SHORT, SHORT | settings).affected_threads} == {"a", "c"}
    chosen = replayed(mixed, "compact", **settings).scenario("short", ["compact"])
    assert chosen == replayed(mixed, "compact").scenario("short", ["compact"])


def test_a_section_that_changes_nothing_leaves_the_result_as_it_is(mixed):
    plain, split = (sqz.replay(mixed, settings=each) for each in ({}, {"agents": {"pi": {}, "nobody": {}}}))
    assert "`nobody`" in split.assumptions.pop()
    split.settings = plain.settings
    assert split == plain
