"""A log with any one value replaced is read, or refused with an `InputError`. It never crashes a reader."""

import json

import pytest
from formats import all_writers, as_lines
from formats.conversation import conversation
from hypothesis import given, settings
from hypothesis import strategies as st

from sqz_sim.core.errors import InputError

TALK = conversation(scale=0.02)
WRITERS = [writer for writer in all_writers() if writer.layout != "binary"]
ODD_VALUES = [None, True, -1, 0, 2**70, 1e300, "", "x", [], [None], [[]], {}, {"x": {}}]


def places(value):
    """Each container in a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("writer", WRITERS, ids=lambda writer: writer.file_name)
@settings(max_examples=25)
@given(data=st.data())
def test_one_odd_value_never_crashes_a_reader(writer, read, data):
    written = writer.write(TALK)
    records = [json.loads(text) for text in (written.splitlines() if writer.layout == "lines" else [written])]
    found = list(places(records))
    container, key = found[data.draw(st.integers(0, len(found) - 1))]
    container[key] = data.draw(st.sampled_from(ODD_VALUES))
    try:
        trace = read(as_lines(records), "damaged")
    except InputError as error:
        assert "damaged" in str(error)
    else:
        assert (trace.blocks["tokens"] >= 0).all()


@pytest.mark.parametrize("name", ["claude-trace.jsonl", "otel.jsonl", "api-chat-streamed.jsonl", "litellm-spend.jsonl"])
@pytest.mark.parametrize("kept", [0.3, 0.99])
def test_a_torn_call_is_lost_usage_however_it_spells_its_counts(name, kept, read):
    (writer,) = (writer for writer in all_writers() if writer.file_name == name)
    *lines, last = writer.write(conversation(scale=0.02)).splitlines()
    torn = b"\n".join([*lines, last[: int(len(last) * kept)]])
    assert read(torn).files["skipped_usage"].tolist() == [1]
