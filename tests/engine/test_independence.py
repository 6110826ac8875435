"""A scenario depends on its own settings alone, in any order and company."""

from made_up import Chat, text
from paper import on_paper
from reference_simulator.cases import LAYERS, Case, for_seeds

from sqz_sim import load
from sqz_sim.analyses.replay import driver_for
from sqz_sim.core.workers import Workers
from sqz_sim.engine.config import as_settings, with_layers, with_values
from sqz_sim.engine.spec import Spec
from sqz_sim.layers.sections import enabled_layers
from sqz_sim.pricing.tables import named_table

MODES = ("off", "short", "long", "auto", "as-recorded")
VALUES = {
    "cache.subagent_mode": (None, "long", "off"),
    "cache.keep_alive_minutes": (0, 0, 10, 60),
    "cache.short_to_long": ("rewrite", "extend"),
    "cache.auto.pauses": (1, 2),
    "gate.enabled": (True, False),
    "gate.rewrite_bound_thinking": (True, False),
    "extra_request.output_tokens": (0, 100),
    "layers.step-cap.cap_bytes": (1500, 4000),
    "layers.trim.keep_recent": (0, 2),
}


def random_spec(random, settings, tables):
    changed = {key: random.choice(VALUES[key]) for key in random.sample(list(VALUES), 3)}
    settings = with_layers(with_values(as_settings(settings), changed), random.sample(LAYERS, random.choice((0, 2, 7))))
    layers = tuple(enabled_layers(settings))
    return Spec(prices=random.choice(tables), cache=random.choice(MODES), layers=layers, settings=settings)


def test_the_driver_gives_each_spec_what_it_gives_it_alone(tmp_path):
    def check(seed):
        case = Case(seed, tmp_path, (20, 30))
        logs = load(case.paths, workers=1)
        driver = driver_for(logs, None, Workers(1))
        tables = driver.recorded, named_table(case.table_path)
        specs = [random_spec(case.random, case.settings, tables) for _ in range(16)]
        together = driver.run(specs).totals()
        assert [together[number] for number in range(16)] == [driver.run([spec]).totals()[0] for spec in specs]
        assert len(set(together.values())) > 4

    for_seeds(6, check)


def test_a_mode_is_the_same_whichever_modes_are_listed_with_it(tmp_path):
    def check(seed):
        case = Case(seed, tmp_path, mode="auto", keep_alive_minutes=60, subagent_mode="long")
        modes = case.random.sample(MODES, 3)
        together = case.replay(modes, "all", detail=False).scenarios
        assert together == [row for mode in modes for row in case.replay([mode], "all", detail=False).scenarios]

    for_seeds(6, check)


def with_a_subagent():
    chat = Chat(opening=5000).ask(text(100)).reply()
    chat.subagent("a1", opening=2000).ask(text(100)).reply().turns(1)
    return chat


def test_off_reads_no_cache_unless_it_is_configured_for_main_threads_alone():
    assert on_paper(with_a_subagent(), "off", cache={"subagent_mode": "long"}).scenario("off").cache_read_tokens == 0
    configured = on_paper(with_a_subagent(), "off", cache={"mode": "off", "subagent_mode": "long"})
    assert configured.scenario("off").cache_read_tokens == 2100


def test_keep_alive_is_in_every_mode_that_could_be_chosen_but_not_in_what_was_recorded():
    result = on_paper(Chat(opening=5000).ask().reply(), "short,as-recorded,long", cache={"keep_alive_minutes": 60})
    # An hour holds 13 waits of 270 seconds, and one of 3,570.
    assert [row.requests for row in result.scenarios] == [1 + 13, 1, 1 + 1]
