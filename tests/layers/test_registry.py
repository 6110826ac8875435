"""A layer is one module and one registry line."""

import pickle
import re
from dataclasses import dataclass

import numpy as np
import pytest
from conftest import ROOT
from made_up import Chat, shell, text
from paper import FRAMING

import sqz_sim as sqz
from sqz_sim.analyses.advise.options import layer_knob
from sqz_sim.core.settings import Share
from sqz_sim.engine.config import as_settings, with_values
from sqz_sim.layers.registry import LAYERS
from sqz_sim.layers.sections import make_layer


@dataclass
class Squash(sqz.Layer):
    name = "squash"
    summary = "Squash every result"

    kept_share: Share = 0.5

    def worth_trying(self):
        return {"Squash results flat": {"kept_share": 0}}

    def propose(self, trace, models):
        blocks = trace.blocks
        for block in np.flatnonzero(blocks["kind"] == sqz.Kind.TOOL_RESULT):
            size = blocks["body_bytes"][block] * self.kept_share
            yield sqz.Proposal(blocks["first"][block], sqz.Context.shrink, (block, size))


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setitem(LAYERS, Squash.name, Squash)
    return Chat().ask(text(100)).reply(shell("make", text(1000))).reply().turns(2).save(tmp_path)


def test_a_registered_layer_is_in_the_help(log, command):
    for name in ("replay", "compare"):
        assert re.search(r"Other layers:.*squash +Squash every result", command(name, "--help").out, re.DOTALL)


def test_a_registered_layer_has_checked_settings(log):
    assert as_settings().layers["squash"] == {"enabled": False, "returned_share": 0, "kept_share": 0.5}
    with pytest.raises(sqz.InputError, match=r"bad value for `layers\.squash\.kept_share`"):
        as_settings({"layers": {"squash": {"kept_share": 2}}})
    with pytest.raises(sqz.InputError, match=r"unknown key `layers\.squash\.kept`\. Did you mean `kept_share`"):
        as_settings({"layers": {"squash": {"kept": 1}}})


def test_a_registered_layer_is_replayed_and_reported(log):
    result = sqz.replay(log, layers="squash", settings={"layers": {"squash": {"kept_share": 0.25}}}, workers=1)
    (row,) = result.attribution("off").layers
    tokens = sqz.load(log).blocks.filter(kind="tool_result")["tokens"].item() - FRAMING
    assert (row.layer, row.summary, row.lossy) == ("squash", Squash.summary, True)
    assert row.alone.net_tokens == 3 * (tokens * 3 // 4)
    assert result.settings["layers"]["squash"] == {"enabled": True, "returned_share": 0, "kept_share": 0.25}
    assert all("squash" in sqz.render(result, form) for form in ("terminal", "markdown", "html"))


def test_advice_tries_a_registered_layers_values(log):
    knob = layer_knob("squash", as_settings())
    assert [each[:2] for each in knob.options] == [
        ("Squash results flat", {"layers.squash.enabled": True, "layers.squash.kept_share": 0})
    ]


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_declares_only_settings_that_it_has(name):
    settings = as_settings()
    layer = make_layer(name, settings.layers[name])
    assert layer.summary and layer.clears_history >= layer.gated
    for values in layer.worth_trying().values():
        with_values(settings, {f"layers.{name}.{key}": value for key, value in values.items()})
    for key, (best, worst, meaning, _) in layer.plausible().items():
        assert meaning and min(best, worst) <= settings.layers[name][key] <= max(best, worst)


def test_settings_can_be_hashed_and_pickled():
    settings = as_settings({"layers": {"deferred-tools": {"core": ["WebFetch"]}}})
    assert len({settings, pickle.loads(pickle.dumps(settings)), as_settings()}) == 2


def test_no_code_outside_the_layers_names_one():
    """`mask`, `trim` and `compact` are plain words too, so only a quoted one counts."""
    names = "|".join(name if "-" in name else f"[`\"'.]{name}[`\"'.]" for name in LAYERS)
    modules = "|".join(re.escape(layer.__module__) for layer in LAYERS.values())
    outside = [path for path in (ROOT / "sqz_sim").rglob("*.py") if path.parent != ROOT / "sqz_sim" / "layers"]
    found = {path: re.findall(f"{names}|{modules}", path.read_text("utf-8")) for path in outside}
    assert len(found) > 100 and {path: words for path, words in found.items() if words} == {}
