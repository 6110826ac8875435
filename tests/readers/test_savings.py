"""The contract's other half: the same conversation costs and saves the same, whichever format tells it."""

import gzip
from functools import cache

import pytest
import zstandard
from formats import all_writers
from formats.conversation import conversation

from sqz_sim.analyses.replay import replay

TALK = conversation()
WRITERS = {writer.file_name: writer for writer in all_writers() if writer.has_text}
# Not `deferred-tools`: it works on each agent's own tool definitions, which are no part of the conversation.
LAYERS = ("receipts", "diff-reads", "step-cap", "stale-spans")
USD_A_MILLION = {"input": 2.5, "cached": 0.25, "output": 15}


def replayed(path, **choices):
    return replay(path, prices=["recorded"], cache=["off", "auto"], workers=1, **choices)


@pytest.fixture(scope="module")
def bills(tmp_path_factory):
    """A writer's dollars for each mode and set of layers."""

    @cache
    def of(name):
        path = tmp_path_factory.mktemp("contract") / name
        path.write_bytes(WRITERS[name].write(TALK))
        result = replayed(path, layers=LAYERS)
        return {(each.cache, *each.layers): each.usd for each in result.scenarios} | {"recorded": result.recorded.usd}

    return of


def usd_on_paper():
    prompt, cached, output = (
        sum(getattr(request, f"{part}_tokens") for request in TALK.requests) for part in ("prompt", "cached", "output")
    )
    rates = USD_A_MILLION
    return ((prompt - cached) * rates["input"] + cached * rates["cached"] + output * rates["output"]) / 1e6


@pytest.mark.parametrize("name", WRITERS)
def test_the_bill_and_the_receipts_saving_are_as_worked_on_paper(name, bills):
    found = bills(name)
    assert found["recorded"] == found["auto",] == pytest.approx(usd_on_paper())
    # The repeated read is 8,849 bytes, its receipt 200, at 4 bytes a token. Requests 3 to 17 carry it.
    saved_tokens = (8849 - 200) / 4 * 15
    assert found["off",] - found["off", "receipts"] == pytest.approx(saved_tokens * 2.5 / 1e6, rel=0.02)


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"claude-code.jsonl"}))
@pytest.mark.parametrize("mode", ["off", "auto"])
def test_each_layer_saves_what_it_does_in_another_format(name, mode, bills):
    """Recorded tokens are shared among blocks by bytes, and each format's wrappers and JSON escapes take up to 3% of
    those. Reads also move in steps of 128 tokens. So a saving may differ by 5%, or by two steps left uncached."""
    found, reference = bills(name), bills("claude-code.jsonl")
    slack = 2 * 128 * USD_A_MILLION["input"] / 1e6
    for layers in (*((layer,) for layer in LAYERS), LAYERS):
        expected = reference[mode,] - reference[mode, *layers]
        assert abs(expected) > 2 * slack
        assert found[mode,] - found[mode, *layers] == pytest.approx(expected, rel=0.05, abs=slack), layers


def test_a_folder_of_every_format_with_copies_bills_each_conversation_once(tmp_path):
    for number, writer in enumerate(WRITERS.values()):
        data = writer.write(conversation(number))
        (tmp_path / f"{number}.log").write_bytes(data)
        (tmp_path / f"{number}-copy").write_bytes((gzip.compress if number % 2 else zstandard.compress)(data))
    (tmp_path / "notes.json").write_text('{"messages": [], "steps": []}')
    result = replayed(tmp_path, layers=["none"])
    assert (result.recorded.requests, result.skipped_lines) == (len(WRITERS) * len(TALK.requests), 0)
    assert result.recorded.usd == pytest.approx(len(WRITERS) * usd_on_paper())
