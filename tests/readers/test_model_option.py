"""`--model` names the model of requests whose log does not, and of no others."""

import json

import pytest
from formats import all_writers
from formats.conversation import MODEL, conversation

import sqz_sim

WRITERS = {writer.file_name: writer for writer in all_writers()}
QUICK = {"layers": "none", "cache": "off", "prices": "recorded"}


@pytest.fixture
def logs(tmp_path):
    """The same Codex session with its model, and as early versions wrote it, without."""
    named = WRITERS["codex.jsonl"].write(conversation(scale=0.02))
    (tmp_path / "named.jsonl").write_bytes(named)
    (tmp_path / "old.jsonl").write_bytes(named.replace(b'"model":', b'"unread":'))
    return tmp_path / "named.jsonl", tmp_path / "old.jsonl"


def recorded(path, model=None):
    return sqz_sim.replay(path, model=model, **QUICK).recorded


def test_without_it_tokens_are_shown_and_with_it_the_bill_is_that_of_the_model(logs):
    named, old = logs
    assert (recorded(old).usd, recorded(old).prompt_tokens) == (None, recorded(named).prompt_tokens)
    assert recorded(old, MODEL) == recorded(named) == recorded(named, "claude-opus-4-5")


def test_it_applies_to_a_store_when_read_and_is_kept_when_ingested(logs, tmp_path):
    named, old = logs
    store = tmp_path / "store"
    sqz_sim.ingest(old, store=store)
    assert (recorded(store).usd, recorded(store, MODEL)) == (None, recorded(named))
    assert sqz_sim.ingest(old, store=store, model=MODEL).read_files == 1
    assert sqz_sim.ingest(old, store=store).read_files == 0
    assert recorded(store) == recorded(named)


def test_transcripts_that_are_already_loaded_cannot_take_it(logs):
    with pytest.raises(sqz_sim.InputError, match="Give `model` to `load`"):
        sqz_sim.compare(sqz_sim.load(logs[1]), model=MODEL)


@pytest.mark.parametrize("name", ["replay", "compare", "advise"])
def test_each_command_takes_it(name, logs, command):
    named, old = (json.loads(command(name, log, "--model", MODEL, "--json", "-").out) for log in logs)
    assert "unknown" not in json.dumps(old.get("unpriced_models"))
    assert old.get("inputs") == named.get("inputs")
    assert old != json.loads(command(name, logs[1], "--json", "-").out)
