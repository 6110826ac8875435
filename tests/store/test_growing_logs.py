"""A store equals its logs, however often they were ingested while they grew."""

from dataclasses import replace
from itertools import accumulate

import pytest
from formats import all_writers
from formats.conversation import conversation
from hypothesis import given, settings
from hypothesis import strategies as st
from storing import assert_tidy, billed, figures, write_sessions

from sqz_sim import InputError, ingest, load
from sqz_sim.trace import digest

TALK = conversation(0, 0.02)
WRITERS = {writer.file_name: writer for writer in all_writers()}


def states(writer, talk=TALK):
    """A log of lines after each line, and any other after each request."""
    if writer.layout == "lines":
        return list(accumulate(writer.write(talk).splitlines(keepends=True)))
    return [writer.write(replace(talk, requests=talk.requests[: end + 1])) for end in range(len(talk.requests))]


def ingest_each(states, log, store):
    for state in states:
        log.write_bytes(state)
        try:
            ingest(log.parent, store=store, workers=1)
        except InputError as error:
            assert "no model request" in str(error)


def assert_equal(store, logs):
    stored, read = load(store, workers=1), load(logs, workers=1)
    assert stored.trace().requests.tolist() == read.trace().requests.tolist()
    assert stored.index().unitemised.tolist() == read.index().unitemised.tolist()
    assert_tidy(store)


@pytest.mark.parametrize("name", WRITERS)
def test_after_every_line(tmp_path, name):
    (logs := tmp_path / "logs").mkdir()
    short = replace(TALK, requests=TALK.requests[:2] + TALK.requests[12:14])
    ingest_each(states(WRITERS[name], short), logs / name, tmp_path / "store")
    assert_equal(tmp_path / "store", logs)
    assert figures(tmp_path / "store", layers="none") == figures(logs, layers="none")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(WRITERS)), st.data())
def test_at_any_moments_and_within_a_line(tmp_path_factory, name, data):
    logs, store = tmp_path_factory.mktemp("logs"), tmp_path_factory.mktemp("store")
    grown = states(WRITERS[name])
    cuts = data.draw(st.lists(st.tuples(st.integers(0, len(grown) - 1), st.sampled_from([0, 9])), max_size=3))
    early = [grown[line][: len(grown[line]) - torn] for line, torn in sorted(cuts)]
    ingest_each([*early, grown[-1]], logs / name, store)
    assert_equal(store, logs)


def as_written_by_0_1(monkeypatch):
    """With its keys, which today's readers do not make, and keeping every thread that lacked one of today's."""
    monkeypatch.setattr("sqz_sim.trace.builder.assemble.FORMAT_VERSION", 1)
    monkeypatch.setattr("sqz_sim.analyses.load.stamps.FORMAT_VERSION", 1)
    monkeypatch.setattr("sqz_sim.trace.builder.thread.digest", lambda text: digest(text and f"old {text}"))
    monkeypatch.setattr("sqz_sim.trace.builder.thread.unless_scrubbed", lambda _: "")
    monkeypatch.setattr("sqz_sim.store.merging._replaced", lambda trace, _: trace.threads["path"] == 0)


@pytest.mark.parametrize("name", WRITERS)
def test_a_store_with_older_keys_and_a_phantom_is_billed_once_and_heals(tmp_path, monkeypatch, name):
    logs, store, grown = write_sessions(tmp_path / "logs", [1]), tmp_path / "store", states(WRITERS[name])
    with monkeypatch.context() as patch:
        as_written_by_0_1(patch)
        ingest_each([*grown[3:7], grown[-1]], logs / name, store)
    assert billed([store, logs]) == billed(logs)
    ingest(logs, store=store, workers=1)
    assert sorted(load(store).requests["key"]) == sorted(load(logs).requests["key"])


def test_an_estimate_goes_when_its_session_gets_usage_though_its_own_reply_never_does(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    lines = WRITERS["codex.jsonl"].write(TALK).splitlines(keepends=True)
    first_count = next(at for at, line in enumerate(lines) if b"last_token_usage" in line)
    ingest_each([b"".join(lines[:first_count])], logs / "log", tmp_path / "store")
    assert load(tmp_path / "store").requests["estimated"].to_list() == [True]
    ingest_each([b"".join(lines[:first_count] + lines[first_count + 1 :])], logs / "log", tmp_path / "store")
    assert_equal(tmp_path / "store", logs)


def test_a_phantom_goes_even_if_its_log_has_been_deleted(tmp_path, monkeypatch):
    logs, store = write_sessions(tmp_path / "logs", [1]), tmp_path / "store"
    grown = states(WRITERS["codex.jsonl"])
    with monkeypatch.context() as patch:
        as_written_by_0_1(patch)
        ingest_each([*grown[:8], grown[-1]], logs / "rollout", store)
    assert load(store).requests["estimated"].any()
    assert billed(store) == billed(logs)
    (logs / "rollout").unlink()
    ingest(logs, store=store)
    assert not load(store).requests["estimated"].any()
    assert billed(store) == 2 * len(TALK.requests)
