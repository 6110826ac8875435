from datetime import UTC, datetime

import numpy as np
import pytest
from made_up import Chat

from sqz_sim.analyses.replay import replay
from sqz_sim.core.rules import rules_for
from sqz_sim.core.serving import variant_of
from sqz_sim.pricing.catalogue import schedule_for
from sqz_sim.pricing.tables import ANY_MODEL, named_table, unpriced_name


def rates(model, variant="", day=datetime(2026, 12, 2, 12, tzinfo=UTC)):
    """Dollars per million tokens of a small prompt: input, read, short write, long write, output."""
    schedule, when = schedule_for(model, variant), np.array([int(day.timestamp() * 1000)])
    tariffs = [tariff for period in schedule.tariffs for tariff in period]
    return pytest.approx([rate / 1e6 for rate in tariffs[schedule.tariff_numbers(when, when)[0]][0][1]])


@pytest.mark.parametrize(
    ("spelled", "own"),
    [
        ("claude-fable-5.1", "claude-fable-5-1"),
        ("anthropic/claude-4.6-sonnet-20260217", "claude-sonnet-4-6"),
        ("openrouter/anthropic/claude-4.7-opus:nitro", "claude-opus-4-7"),
        ("claude-opus-4-6@default", "claude-opus-4-6"),
        ("vertex_ai/claude-haiku-4-5@20251001", "claude-haiku-4-5"),
        ("models/gemini-4-carbon", "gemini-4-carbon"),
    ],
)
def test_a_hosts_spelling_has_the_models_rates_and_rules(spelled, own):
    assert rates(spelled) == rates(own).expected
    assert rules_for(spelled) == rules_for(own)


@pytest.mark.parametrize(
    ("model", "variant", "expected"),
    [
        ("glm-5.1", variant_of("zai"), [1.4, 0.26, 1.4, 1.4, 4.4]),
        ("glm-5.1", variant_of("https://api.z.ai/api/paas/v4"), [1.4, 0.26, 1.4, 1.4, 4.4]),
        ("claude-opus-4.6", variant_of("github-copilot"), [5, 0.5, 5, 5, 25]),
        ("claude-opus-5", variant_of("bedrock"), [5, 0.5, 6.25, 10, 25]),
        ("eu.anthropic.claude-opus-5", variant_of("bedrock"), [5.5, 0.55, 6.875, 11, 27.5]),
        ("gpt-4.1", variant_of("github-copilot"), [2, 0.5, 2, 2, 8]),
        ("claude-opus-5", variant_of("ollama"), [5, 0.5, 6.25, 10, 25]),
        ("gpt-5.4-fast", variant_of("openai"), [5, 0.5, 5, 5, 30]),
        ("gpt-5.4", variant_of("azure", "flex"), [1.25, 0.13, 1.25, 1.25, 7.5]),
        ("gpt-6-astra", variant_of(tier="ultrafast"), [60, 6, 75, 150, 300]),
        ("gpt-6.2-sol", variant_of(tier="ultrafast"), [6, 0.3, 7.5, 15, 30]),
        ("kimi-k3", "", [3, 0.3, 3, 6, 15]),
        ("deepseek-v4-flash-free", "", [0] * 5),
        ("qwen/qwen3-coder:free", variant_of("openrouter"), [0] * 5),
        ("deepseek-v4-flash", variant_of("lmstudio"), [0] * 5),
        ("glm-5.1", variant_of("opencode"), [1.4, 0.26, 1.4, 1.4, 4.4]),
        ("claude-sonnet-4-6", variant_of("opencode"), [3, 0.3, 3.75, 6, 15]),
        ("glm-4.7-flash", variant_of("zai"), [0] * 5),
        ("gpt-oss:20b", "", [0] * 5),
        ("claude-opus-5", "billed=no", [0] * 5),
    ],
)
def test_rates_are_those_of_the_host_and_tier(model, variant, expected):
    assert rates(model, variant) == expected


def test_a_tier_costs_its_multiple_before_the_price_list_first_names_it():
    assert rates("gpt-5.5", variant_of(tier="priority"), datetime(2026, 6, 1, tzinfo=UTC)) == [
        12.5,
        1.25,
        12.5,
        12.5,
        75,
    ]


@pytest.mark.parametrize(
    ("model", "variant", "name"),
    [
        ("gpt-5.5", variant_of(tier="turbo"), "gpt-5.5 (turbo tier)"),
        ("gpt-5.5", variant_of(tier="ultrafast"), "gpt-5.5 (ultrafast tier)"),
        ("deepseek-flash", variant_of("groq"), "deepseek-flash (at groq)"),
        ("anthropic/claude-opus-5.7", variant_of("openrouter"), "anthropic/claude-opus-5.7"),
        ("qwen3-coder:480b-cloud", variant_of("ollama"), "qwen3-coder:480b-cloud"),
    ],
)
def test_what_has_no_price_is_named(model, variant, name):
    assert (schedule_for(model, variant), unpriced_name(model, variant)) == (None, name)


def test_an_unknown_tier_is_left_out_of_the_bill_and_named(tmp_path):
    chat = Chat(window=None).ask().reply(prompt=20_000, output=0).ask().reply(prompt=21_000)
    chat.lines[-1]["message"]["usage"]["speed"] = "fast"
    result = replay(chat.save(tmp_path), prices=["recorded"])
    assert (result.unpriced_models, result.at_least) == (["claude-sonnet-4-6 (fast tier)"], True)
    assert result.recorded.usd == pytest.approx(0.06)


def test_claude_through_copilot_replays_at_its_recorded_bill(tmp_path):
    chat = Chat("github_copilot/claude-sonnet-4.6", window=None).ask().reply(prompt=5000, output=0)
    chat.pause(400).ask().reply(prompt=6000, output=0)
    result = replay(chat.save(tmp_path), layers=["none"], prices=["recorded"])
    assert [result.scenario(mode).usd for mode in ("short", "long")] == pytest.approx([11_000 * 3 / 1e6] * 2)


def test_a_web_search_costs_a_cent_on_claude_and_is_unknown_elsewhere():
    schedules = [schedule_for(model, "") for model in ("claude-opus-4.6", "glm-5.1")]
    assert [each.fees.get("web_search") for each in schedules] == [10**10, None]


@pytest.mark.parametrize(
    ("model", "host", "breakpoints", "long_s"),
    [
        ("command-a", "", False, 300),
        ("claude-sonnet-4.6", "github-copilot", True, 300),
        ("kimi-k3", "moonshotai", True, 3600),
        ("kimi-k3", "fireworks", False, 300),
    ],
)
def test_cache_rules_are_those_of_the_model_at_its_host(model, host, breakpoints, long_s):
    rules = rules_for(model, variant_of(host))
    assert (rules.breakpoints, rules.short_s, rules.long_s) == (breakpoints, 300, long_s)


def test_a_free_model_is_priced_at_nothing_in_every_scenario(tmp_path):
    chat = Chat(model="qwen3-coder:free").ask().reply(prompt=20_000).pause(900).ask().reply(prompt=21_000)
    result = replay(chat.save(tmp_path), prices=["recorded"])
    assert ({row.usd for row in result.scenarios}, result.recorded.usd, result.unpriced_models) == ({0}, 0, [])


def test_a_size_tier_with_no_cache_rates_keeps_its_tables_discounts(tmp_path):
    (path := tmp_path / "house.toml").write_text(
        "[rates]\ninput = 2\noutput = 8\ncache_read = 0.2\ncache_write_short = 2.5\ncache_write_long = 4\n"
        "[[tiers]]\nabove_tokens = 1000\ninput = 6\noutput = 9\n"
    )
    above, tier = named_table(str(path)).schedules[ANY_MODEL].tariffs[0][0][1]
    assert (above, [rate / 1e6 for rate in tier]) == (1000, [6, 0.6, 7.5, 12, 9])


def test_a_table_with_no_write_rate_has_one_window_and_no_breakpoints(tmp_path):
    (path := tmp_path / "house.toml").write_text("[rates]\ninput = 2\noutput = 8\ncache_read = 0.2\n")
    rules = named_table(str(path)).rules
    assert (rules.breakpoints, rules.long_s) == (False, 300)
