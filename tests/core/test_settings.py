import re
import tomllib

import pytest
from conftest import ROOT
from made_up import Chat, code, read

from sqz_sim.analyses.replay import replay
from sqz_sim.core.errors import InputError
from sqz_sim.engine.config import as_document, as_settings


@pytest.fixture
def config(tmp_path):
    def write(content):
        (tmp_path / "squeezy.toml").write_text(content, encoding="utf-8")
        return tmp_path / "squeezy.toml"

    return write


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[cache]\nmoed = "long"', "unknown key `cache.moed`. Did you mean `mode`?"),
        ('[cache]\nmode = "lnog"', "bad value `lnog` for `cache.mode`. Did you mean `long`?"),
        ("[layers.reciepts]\nenabled = true", "unknown key `layers.reciepts`. Did you mean `receipts`?"),
        ("[layers.step_cap]\ncap_bytes = 5", "Did you mean `step-cap`?"),
        ("[layers.step-cap]\nreturned_share = 2", "bad value for `layers.step-cap.returned_share`"),
        ('[layers.receipts]\nreceipt_bytes = "big"', "bad value for `layers.receipts.receipt_bytes`"),
        ("[cache", "not valid TOML"),
    ],
)
def test_a_mistake_is_refused_by_name(config, content, message):
    with pytest.raises(InputError, match=r"squeezy\.toml") as refusal:
        as_settings(config(content))
    assert message in str(refusal.value)


def test_a_file_saved_on_windows_reads_the_same(config):
    assert as_settings(config('\ufeff[cache]\r\nmode = "long"\r\n')).cache.mode == "long"


def test_the_mode_picks_the_headline_and_subagents_may_have_their_own(config, tmp_path):
    chat = Chat().turns(1)
    chat.subagent("helper", opening=5000).turns(1)
    result = replay(chat.save(tmp_path / "logs"), settings=config('[cache]\nmode = "long"\nsubagent_mode = "short"'))
    headline = result.scenario(result.mode)
    assert (headline.cache, headline.cache_write_long_tokens, headline.cache_write_short_tokens) == (
        "long",
        10_099,
        5099,
    )


def test_layers_are_switched_and_tuned_in_the_file(config, tmp_path):
    path = Chat().ask().reply(read("a.py", code(100))).reply(read("a.py", code(100))).reply().save(tmp_path / "logs")
    result = replay(path, settings=config("[layers.receipts]\nreceipt_bytes = 4000\n[layers.trim]\nenabled = true"))
    assert "trim" in result.layers
    assert (
        result.scenario("off", ["receipts"]).usd
        == result.scenario("off").usd
        > replay(path).scenario("off", ["receipts"]).usd
    )


def test_the_documented_file_is_every_default():
    (documented,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "settings.md").read_text(), re.DOTALL)
    with_optional = tomllib.loads(re.sub(r"(?m)^# (\w+ = )", r"\1", documented))

    def keys(table):
        return {key: keys(value) if isinstance(value, dict) else None for key, value in table.items()}

    assert as_settings(tomllib.loads(documented)) == as_settings()
    assert keys(with_optional) == keys(as_document(as_settings()))
