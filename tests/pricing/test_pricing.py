import re
from datetime import UTC, datetime

import pytest
from conftest import ROOT
from made_up import Chat

from sqz_sim.analyses.replay import replay
from sqz_sim.core.errors import InputError
from sqz_sim.core.rules import rules_for
from sqz_sim.pricing.own_prices import own_prices
from sqz_sim.pricing.tables import ANY_MODEL, named_table
from sqz_sim.report.price_list import price_list

MILLION = 1_000_000


def one_request(folder, model, tokens, when=datetime(2026, 12, 2, 12, tzinfo=UTC), window=None, cached=0, **usage):
    chat = Chat(model=model, now=when, window=window).ask().reply(prompt=tokens, cached=cached, output=0)
    chat.lines[-1]["message"]["usage"] |= usage
    return chat.save(folder)


def input_rate(path):
    recorded = replay(path, cache=["off"], layers=["none"], prices=["recorded"]).recorded
    return recorded.input_usd * MILLION / recorded.prompt_tokens


@pytest.mark.parametrize(
    ("model", "tokens", "options", "rate"),
    [
        ("claude-sonnet-4-5", 200_000, {}, 3),
        ("claude-sonnet-4-5", 200_001, {}, 6),
        ("claude-haiku-5-5", 100_001, {}, 0.5),
        ("claude-opus-4-6", 300_000, {"when": datetime(2026, 3, 12, 23, 59, tzinfo=UTC)}, 10),
        ("claude-opus-4-6", 300_000, {"when": datetime(2026, 3, 13, tzinfo=UTC)}, 5),
        ("claude-sonnet-4-6", 50_000, {"window": "short"}, 3.75),
        ("claude-sonnet-4-6", 50_000, {"window": "long"}, 6),
        ("claude-sonnet-4-6", 50_000, {"service_tier": "batch"}, 1.5),
        ("claude-sonnet-4-6", 50_000, {"inference_geo": "us"}, 3.3),
        ("claude-opus-5-6", 50_000, {"speed": "fast"}, 8),
        ("claude-opus-4-6", 50_000, {"speed": "fast"}, 30),
        ("claude-opus-4-7", 50_000, {"speed": "fast"}, 30),
        ("anthropic/claude-opus-4.6-fast", 50_000, {}, 30),
        ("openrouter/anthropic/claude-opus-4.6-fast", 50_000, {"speed": "fast"}, 30),
        ("claude-opus-5-6[1m]", 50_000, {}, 4),
        ("anthropic/claude-sonnet-4.6", 50_000, {}, 3),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 50_000, {}, 3.3),
        ("claude-mythos-5-1", 50_000, {}, 10),
        ("gpt-6.2-sol", 50_000, {"window": "long"}, 5),
        ("claude-sonnet-5-5", 50_000, {"window": "short", "cached": 50_000}, 0.1),
        (
            "claude-sonnet-5-5",
            50_000,
            {"window": "short", "cached": 50_000, "when": datetime(2026, 9, 30, tzinfo=UTC)},
            0.2,
        ),
        ("deepseek-flash", 50_000, {"when": datetime(2026, 12, 4, 2, tzinfo=UTC)}, 0.3),  # A Friday, at peak hours.
        ("deepseek-flash", 50_000, {"when": datetime(2026, 12, 4, 5, tzinfo=UTC)}, 0.15),
        ("deepseek-flash", 50_000, {"when": datetime(2026, 12, 5, 2, tzinfo=UTC)}, 0.15),
    ],
)
def test_a_request_is_priced_by_its_model_date_size_and_service(tmp_path, model, tokens, options, rate):
    assert input_rate(one_request(tmp_path, model, tokens, **options)) == pytest.approx(rate)


def test_an_unknown_model_is_named_and_left_out_of_the_dollars(tmp_path):
    chat = Chat(window=None).ask().reply(prompt=20_000, output=0).switch("claude-opus-9").ask().reply(prompt=21_000)
    result = replay(chat.save(tmp_path), prices=["recorded", "claude-sonnet-4-6"])
    assert (result.unpriced_models, result.recorded.input_tokens, result.at_least) == (["claude-opus-9"], 41_000, True)
    assert result.recorded.usd == pytest.approx(20_000 * 3 / MILLION)
    assert result.scenario("off", prices="claude-sonnet-4-6").change_usd is None


def test_another_model_reprices_the_work_under_its_own_rules_and_tokenizer(tmp_path):
    path = (
        Chat(opening=33_000).ask("").reply(output=0).pause(1000).ask("").reply(prompt=33_000, output=0).save(tmp_path)
    )
    result = replay(path, cache=["short"], layers=["none"], prices=["gpt-6.2-sol"])
    # 33,000 tokens at 3.3 bytes each are 27,923 at 3.9. A 30-minute window outlasts the pause; 5 minutes did not.
    other = result.scenario("short", prices="gpt-6.2-sol")
    assert (other.cache_write_short_tokens, other.cache_read_tokens) == (27_923, 27_923)
    assert other.usd == pytest.approx(27_923 * (2.5 + 0.1) / MILLION)
    assert result.scenario("short").cache_read_tokens == 0
    assert [table.estimate for table in result.tables] == [False, True]


def test_a_users_table_sets_rates_tiers_and_cache_rules(tmp_path):
    table = tmp_path / "house.toml"
    table.write_text(
        'like = "claude-sonnet-4-6"\n[rates]\ninput = 1\noutput = 2\ncache_read = 0.5\ncache_write_short = 1.5\n'
        "[[tiers]]\nabove_tokens = 25000\ninput = 10\noutput = 20\ncache_read = 5\n[cache]\nshort_s = 1200\n"
    )
    chat = Chat().ask().reply(prompt=20_000, output=0).pause(1000).ask().reply(prompt=30_000, output=0)
    bill = replay(chat.save(tmp_path), layers=["none"], prices=[str(table)]).scenario("short", prices="house")
    assert bill.usd == pytest.approx((20_000 * 1.5 + 20_000 * 5 + 10_000 * 15) / MILLION)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[rates]\ninput = 1\noutput = 2\ncache_reed = 1", "`rates.cache_reed`. Did you mean `cache_read`"),
        ("[rates]\ninput = -1\noutput = 2", "bad value for `rates.input`"),
        ("[rates]\ninput = nan\noutput = 2", "bad value for `rates.input`"),
        ("[rates]\ninput = 1", "output"),
        ("[rates]\ninput = 1\noutput = 2\n[cache]\nshort = 5", "Did you mean `short_s`"),
        ("[rates]\ninput = 1\noutput = 2\n[cache]\nshort_s = 5000\nlong_s = 60", "`long_s` must not be less"),
        ('like = "nothing"\n[rates]\ninput = 1\noutput = 2', "no cache rules are known"),
    ],
)
def test_a_bad_table_is_refused_by_name(tmp_path, content, message):
    table = tmp_path / "house.toml"
    table.write_text(content)
    with pytest.raises(InputError, match=r"house\.toml") as refusal:
        named_table(str(table))
    assert message in str(refusal.value)


def test_the_default_tables_cover_five_providers_and_one_has_no_discount():
    tables = [named_table(name) for name in own_prices().default_tables[1:]]
    assert [table.rules.provider for table in tables] == ["anthropic", "openai", "google", "deepseek", "cerebras"]
    card = tables[-1].schedules[ANY_MODEL].tariffs[-1][0][0][1]
    assert card.read == card.uncached


@pytest.mark.parametrize(
    ("model", "minimum", "keeps_thinking", "binds_thinking"),
    [
        ("claude-sonnet-4-20250514", 1024, False, False),
        ("claude-sonnet-4-5-20250929", 1024, False, False),
        ("claude-sonnet-4-6", 1024, True, False),
        ("claude-haiku-4-5-20251001", 4096, False, False),
        ("claude-opus-4-5-20251101", 4096, True, False),
        ("claude-opus-4-7", 2048, True, False),
        ("claude-opus-4-8", 1024, True, False),
        ("claude-sonnet-5", 1024, True, False),
        ("claude-fable-5", 512, True, False),
        ("claude-fable-5-2", 512, True, True),
        ("global.anthropic.claude-opus-5-5-v1:0", 512, True, True),
    ],
)
def test_rules_follow_the_model_version(model, minimum, keeps_thinking, binds_thinking):
    rules = rules_for(model)
    assert (rules.minimum_tokens, rules.keeps_thinking, rules.binds_thinking) == (
        minimum,
        keeps_thinking,
        binds_thinking,
    )


def test_the_price_list_shows_rates_rules_and_sources():
    shown = " ".join(price_list("claude-opus-4-6").split())
    assert "from 2026-03-13 5 0.5 6.25 10 25" in shown
    assert "5 min and 1 h; from 4,096 tokens" in shown
    assert "checked 2027-01-02" in shown


def test_the_documented_table_is_valid(tmp_path):
    (documented,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "cache-and-prices.md").read_text(), re.DOTALL)
    (tmp_path / "prices.toml").write_text(documented)
    table = named_table(str(tmp_path / "prices.toml"))
    assert (table.name, table.rules.short_s, table.rules.tokenizer) == ("house", 600, "claude")


@pytest.mark.parametrize(("cache", "tokens"), [("", 39_000), ('[cache]\ntokenizer = "o200k"\n', 39_000 * 3.3 / 3.9)])
def test_a_table_rescales_tokens_only_if_it_names_a_tokenizer(tmp_path, cache, tokens):
    (table := tmp_path / "house.toml").write_text("[rates]\ninput = 1\noutput = 2\n" + cache)
    path = Chat().ask().reply(prompt=39_000).save(tmp_path)
    bill = replay(path, layers=["none"], prices=[str(table)]).scenario("off", prices="house")
    assert bill.input_usd == pytest.approx(tokens / MILLION)


def test_a_later_version_is_not_priced_as_one_that_its_id_starts_with():
    assert named_table("claude-opus-4-1-20250805").rules.provider == "anthropic"
    with pytest.raises(InputError, match="No price is known"):
        named_table("claude-opus-4-10")
