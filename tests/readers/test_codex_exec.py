"""The output of `codex exec --json` gives a bill from its running total."""

import pytest
from formats import as_lines, codex
from formats.codex_exec import output
from formats.conversation import MODEL, conversation

import sqz_sim
from sqz_sim.core.errors import InputError

TALK = conversation(scale=0.02)
PRINTED = output(TALK)
ROLLOUT = codex.WRITERS[0].write(TALK)


def replay(folder, *files, model=None):
    folder.mkdir(exist_ok=True)
    for number, data in enumerate(files):
        (folder / f"{number}.jsonl").write_bytes(data)
    return sqz_sim.replay(sqz_sim.load(folder, model=model), layers="none", cache="off", prices="recorded")


def test_the_last_total_is_the_bill_and_the_model_is_asked_for(tmp_path):
    found = replay(tmp_path, PRINTED)
    assert found.recorded.prompt_tokens == sum(request.prompt_tokens for request in TALK.requests)
    assert found.recorded.cache_read_tokens == sum(request.cached_tokens for request in TALK.requests)
    assert (found.recorded.usd, found.unpriced_models, found.replayable) == (None, ["unknown"], False)
    assert "~/.codex/sessions" in found.inputs.hints[0]


def test_with_its_model_it_costs_what_its_rollout_does(tmp_path):
    found, logged = replay(tmp_path / "a", PRINTED, model=MODEL), replay(tmp_path / "b", ROLLOUT)
    assert (found.recorded.usd, found.at_least) == (pytest.approx(logged.recorded.usd), False)


def test_beside_its_rollout_it_adds_nothing(tmp_path):
    both, logged = replay(tmp_path / "a", PRINTED, ROLLOUT), replay(tmp_path / "b", ROLLOUT)
    assert (both.recorded, both.unitemised, both.inputs.hints) == (logged.recorded, None, [])


def test_naming_the_model_in_a_later_ingest_bills_it_once(tmp_path):
    expected = replay(tmp_path / "logs", PRINTED, model=MODEL).recorded
    for model in (None, "gpt-5-mini", MODEL):
        sqz_sim.ingest(tmp_path / "logs", store=tmp_path / "store", model=model)
    assert sqz_sim.replay(tmp_path / "store").recorded == expected


def test_a_web_search_has_a_fee_and_opening_a_page_has_none(tmp_path):
    items = [{"type": "web_search", "action": {"type": action}} for action in ("search", "open_page", "search")]
    start, rest = PRINTED.split(b"\n", 1)
    searched = as_lines({"type": kind, "item": item} for item in items for kind in ("item.started", "item.completed"))
    amount = replay(tmp_path, start + b"\n" + searched + rest, model=MODEL).unitemised
    assert (amount.searches, amount.fees_usd) == (2, pytest.approx(0.02))


def test_a_turn_that_never_ended_makes_the_bill_a_lower_bound(tmp_path):
    cut = b"".join(PRINTED.splitlines(keepends=True)[:-1])
    assert replay(tmp_path / "a", cut, model=MODEL).at_least
    unfinished = b"".join(output(conversation(1, 0.02)).splitlines(keepends=True)[:3])
    assert replay(tmp_path / "b", PRINTED, unfinished, model=MODEL).at_least
    with pytest.raises(InputError, match="ended before it logged any usage"):
        replay(tmp_path / "c", unfinished)


def printed(thread, *prompts):
    ends = ({"type": "turn.completed", "usage": {"input_tokens": each, "output_tokens": 1}} for each in prompts)
    return as_lines([{"type": "thread.started", "thread_id": thread}, *ends])


def test_a_total_that_falls_has_started_afresh(tmp_path):
    assert replay(tmp_path, printed("a", 100, 300) + printed("a", 50, 70)).recorded.input_tokens == 370


def test_threads_whose_ids_were_scrubbed_add_up_and_their_copies_do_not(tmp_path):
    first, second = printed("REDACTED", 100, 300), printed("REDACTED", 400)
    assert replay(tmp_path / "a", first + second).recorded.input_tokens == 700
    assert replay(tmp_path / "b", first, second, first).recorded.input_tokens == 700


def test_a_store_that_was_told_the_model_is_billed_once_beside_its_log(tmp_path):
    logged = replay(tmp_path / "log", PRINTED, model=MODEL)
    sqz_sim.ingest(tmp_path / "log", store=tmp_path / "store", model=MODEL, workers=1)
    assert replay(tmp_path).recorded == logged.recorded
