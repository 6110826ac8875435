"""However the search is narrowed or carried out, it finds the same needs. The conversations are made up."""

import random

import pytest
from made_up import Chat, code, edit, read, shell, write

import sqz_sim as sqz
from sqz_sim.analyses.load import files
from sqz_sim.trace.needs import holders
from sqz_sim.trace.needs.table import every_result, find_needs

PATHS = [f"{folder}/{name}" for folder in ("shop", "tests") for name in ("cart.py", "old_cart.py", "db.prisma")]
WORDS = [*PATHS, "price_of", "price_of_basket", "BasketTotal", "48213", "148213", "fix-login-redirect", "x = 1"]
CUTTING = {"layers": {"step-cap": {"cap_bytes": 1500}, "stale-spans": {"keep_recent": 0}}}


def conversation(seed):
    """Few names and lines, so that most stand in several calls and results."""
    dice, chat = random.Random(seed), Chat(session=f"made-up-{seed}").ask()

    def words():
        return " ".join(dice.sample(WORDS, dice.randint(0, 2)))

    def call():
        path, lines = dice.choice(PATHS), code(dice.choice([1, 3, 40]), first=dice.randint(1, 60))
        shown = read(path, f"{lines}{words()}\n")
        changes = [edit(path, dice.choice([lines, "x = 1"]), words()), write(path, words())]
        return dice.choice([shown, shown, shell(f"ls {words()}", words()), *changes])

    for step in range(14):
        chat.reply(*(call() for _ in range(dice.randint(1, 3))))
        if step and (chance := dice.random()) < 0.2:
            chat.compact() if chance < 0.05 else chat.rewind(step - 1).ask() if chance < 0.1 else chat.ask(words())
    return chat.reply()


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    for seed in range(60):
        conversation(seed).save(folder / str(seed))
    return folder


@pytest.fixture(scope="module")
def as_read(logs):
    return files.read_with_text(files.find([logs]).units, files.Reading())


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_a_search_of_some_results_finds_just_the_needs_that_only_they_meet(as_read, share):
    trace, items = as_read
    dice, results = random.Random(0), every_result(trace)
    some = results & [dice.random() < share for _ in results]
    whole = [need for need in find_needs(trace, items, results) if all(some[copy.block] for copy in need.copies)]
    assert len(whole) > 10
    assert list(find_needs(trace, items, some)) == whole


def test_the_automaton_of_large_contexts_finds_what_scans_find(as_read, monkeypatch):
    trace, items = as_read
    scanned = list(find_needs(trace, items, every_result(trace)))
    monkeypatch.setattr(holders, "MAX_SCANS", 0)
    monkeypatch.setattr(holders, "MAX_SCANNED_BYTES", 0)
    assert list(find_needs(trace, items, every_result(trace))) == scanned != []


@pytest.mark.parametrize("layers", ["all", "stale-spans"])
def test_a_replay_that_searches_only_for_its_layers_gives_the_same_scenarios(logs, layers):
    options = {"settings": CUTTING, "layers": layers, "cache": "off,short", "prices": "recorded", "workers": 1}
    narrow, whole = (sqz.replay(each, **options).scenarios for each in (logs, sqz.load(logs, workers=1)))
    assert narrow == whole
    assert any(row.refetches for row in narrow)


def test_a_call_before_the_first_large_result_still_decides_what_is_new(tmp_path):
    # The agent had written `cart.py`, so what it takes from the listing is the folder.
    chat = Chat().ask().reply(read("shop/cart.py", "pass")).reply(shell("find", code(1400) + "tests/cart.py"))
    path = chat.reply(read("tests/cart.py", "pass")).reply().save(tmp_path)
    assert {row.refetches for row in sqz.replay(path, layers="step-cap").scenarios if row.layers} == {1}


def test_logs_are_read_again_only_for_layers_that_they_were_not_searched_for(logs, monkeypatch):
    options = {"settings": CUTTING, "cache": "off", "prices": "recorded", "workers": 1}
    narrow = sqz.load(logs, only_for=[{"layers": CUTTING["layers"] | {"step-cap": {"enabled": False}}}], workers=1)
    expected = sqz.replay(logs, layers="step-cap", **options).scenarios
    assert sqz.replay(narrow, layers="step-cap", **options).scenarios == expected
    monkeypatch.setattr(files, "read_with_text", None)
    assert sqz.replay(narrow, layers="receipts,stale-spans", **options).scenarios[-1].refetches
