"""A fixture damaged at random is refused by name, or goes through the whole replay and every output."""

import gzip
import json

import pytest
from conftest import ROOT
from formats import as_lines
from hypothesis import given, settings
from hypothesis import strategies as st
from readers.test_damage import ODD_VALUES, places

from sqz_sim.analyses.replay import replay
from sqz_sim.core.errors import InputError
from sqz_sim.report import render

FIXTURES = ROOT / "fixtures"
SAMPLES = [FIXTURES / "transcript.jsonl", *sorted(FIXTURES.glob("formats/*.json*"))]
NUMBERS = [0, 1, 7, 199_999, 99_999_999, 2**31, -5, 0.5]
TEXTS = ["\ud83d", "</script>`\x1b[2J", "1970-01-01T00:00:01Z", "2099-12-31T23:59:59+14:00", "gpt-5", "x" * 60_000]
# Savings and changes may be losses. Nothing else may be below zero.
COUNTS = {
    "requests", "input_tokens", "cache_read_tokens", "cache_write_short_tokens", "cache_write_long_tokens",
    "output_tokens", "input_usd", "usd",
}  # fmt: skip


def change_bytes(data, random):
    for _ in range(random.randint(1, 8)):
        at = random.randrange(len(data) + 1)
        data = data[:at] + random.randbytes(random.randint(0, 2)) + data[at + random.choice([0, 1, 1, 300]) :]
    return data


def change_compressed_bytes(data, random):
    return change_bytes(gzip.compress(data, 1, mtime=0), random)


def change_lines(data, random):
    """Drops, repeats, moves and reverses stretches of lines, or of a document's longest list."""
    records = parsed(data)
    lists = [inner[key] for inner, key in places(records) if isinstance(inner[key], list)]
    lines = records if len(records) > 1 else max(lists, key=len)
    for _ in range(random.randint(1, 4)):
        start, to = random.randint(0, len(lines)), random.randint(0, len(lines))
        stretch = lines[start : start + random.randint(1, 9)]
        if random.random() < 0.5:
            del lines[start : start + len(stretch)]
        lines[to:to] = random.choice([[], stretch, stretch[::-1]])
    return as_lines(records)


def change_values(data, random):
    """Most new values keep their type, so that they get past the reader."""
    records = parsed(data)
    found = list(places(records))
    for container, key in random.sample(found, random.randint(1, 40)):
        alike = [inner[name] for inner, name in found if name == key and isinstance(inner[name], str | int)]
        typed = NUMBERS if isinstance(container[key], int) else TEXTS
        container[key] = random.choice(random.choice([alike or typed, typed, ODD_VALUES]))
    return as_lines(records)


def parsed(data):
    if data.startswith(b"["):
        return json.loads(data)
    return [json.loads(text) for text in ([data] if data.startswith(b"{\n") else data.splitlines())]


def check(path):
    try:
        result = replay(path, by="day", show_paths=True, workers=1)
    except InputError as error:
        assert str(path) in str(error)
        return
    for form in ("terminal", "markdown", "html"):
        assert render(result, form).encode()
    saved = json.loads(render(result, "json"))
    bills = [saved["recorded"], *saved["scenarios"]]
    assert [(name, bill[name]) for bill in bills for name in COUNTS if (bill[name] or 0) < 0] == []
    assert [key for inner, key in places(saved["inputs"]) if isinstance(inner[key], int) and inner[key] < 0] == []


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
@pytest.mark.parametrize("change", [change_bytes, change_compressed_bytes, change_lines, change_values])
@settings(max_examples=4)
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_log_gives_no_traceback_and_no_negative_count(sample, change, tmp_path, random):
    path = tmp_path / "damaged"
    path.write_bytes(change(sample.read_bytes(), random))
    check(path)
