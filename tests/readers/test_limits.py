"""Past a limit a line is a counted skip and a file is refused, in little memory. Below it, work stays linear."""

import gzip
import json
import sys
import tracemalloc

import pytest
import zstandard
from made_up import Chat, code, edit, grep, read, shell, text
from reading import read_file

from sqz_sim.analyses.load.transcripts import load
from sqz_sim.analyses.replay import replay
from sqz_sim.core import datafiles
from sqz_sim.core.errors import InputError
from sqz_sim.engine.config import as_settings
from sqz_sim.readers import limits
from sqz_sim.trace.builder import assemble

MB = 2**20


@pytest.fixture
def log(tmp_path):
    """Read once, so that no test measures the loading of our own data."""
    read_file(path := Chat().turns(2).save(tmp_path / "clean"))
    return path.read_bytes()


@pytest.fixture
def small_limits(monkeypatch):
    for name in ("MAX_LINE_BYTES", "MAX_DOCUMENT_BYTES"):
        monkeypatch.setattr(limits, name, MB)
    monkeypatch.setattr(limits, "MAX_DECOMPRESSED_BYTES", 64 * MB)
    monkeypatch.setattr(limits, "LINES_OF_ANY_FILE", 5000)
    monkeypatch.setattr(limits, "MAX_SKIPPED_LINES", 1000)


def with_peak(function, *arguments):
    tracemalloc.start()
    try:
        return function(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


ARRAY = b'[{"parentUuid":null}'
BOMBS = {
    "newlines": (None, b"\n", "over [0-9,]+ lines"),
    "tiny records": (None, b'{"type":"user"}\n', "over [0-9,]+ lines"),
    "unreadable lines": (None, b"x\n", "over 1,000 unreadable lines"),
    "one endless line": (None, b"x", "when decompressed"),
    "a document": (ARRAY, b" ", "a JSON document over"),
    "a document of tiny values": (ARRAY, b",0", "values, too many for its size"),
}


@pytest.mark.parametrize("pack", [lambda data: gzip.compress(data, 6), zstandard.compress], ids=["gzip", "zstd"])
@pytest.mark.parametrize("bomb", BOMBS)
def test_a_decompression_bomb_is_refused_without_being_held(bomb, pack, log, small_limits, tmp_path):
    start, filling, cause = BOMBS[bomb]
    path = tmp_path / "bomb"
    path.write_bytes(pack(start or log) + pack(filling * (MB // len(filling))) * 128)

    def refusal():
        with pytest.raises(InputError, match=f"bomb: .*{cause}") as refused:
            read_file(path)
        return str(refused.value)

    said, peak = with_peak(refusal)
    assert peak < 8 * MB
    in_folder = read_file(path, named=False)
    assert f"bomb: {in_folder.name(in_folder.files['source'][0])}. " in said


def test_a_line_past_the_limit_is_one_skip_and_is_never_held(log, small_limits, tmp_path):
    first, *rest = log.splitlines(keepends=True)
    (tmp_path / "log").write_bytes(first + b'{"type":"user","x":"' + b"x" * 32 * MB + b'"}\n' + b"".join(rest))
    trace, peak = with_peak(read_file, tmp_path / "log")
    assert (len(trace.requests), trace.files[["skipped_lines", "first_skipped_line"]].tolist()) == (2, [(1, 2)])
    assert peak < 8 * MB


@pytest.mark.parametrize("value", [b"[]", b"{}", b"[[[[[[]]]]]]", b'""'])
@pytest.mark.parametrize(("start", "end"), [(b"", b"\n"), (b"[", b"]")], ids=["line", "document"])
def test_a_mass_of_tiny_values_is_refused_before_it_is_decoded(value, start, end, log, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_LINE_VALUES", 1000)
    record = b'{"parentUuid":null,"rendered":[' + b",".join([value] * (MB // len(value))) + b"]}"
    (tmp_path / "log").write_bytes(start + record + end)

    def refusal():
        with pytest.raises(InputError, match=r"log: (line 1|the document) has over [0-9,]+ JSON values"):
            read_file(tmp_path / "log")

    assert with_peak(refusal)[1] < 6 * MB


def test_commas_and_brackets_in_text_are_no_values(log, monkeypatch, read):
    monkeypatch.setattr(limits, "MAX_LINE_VALUES", 1000)
    line = json.dumps({"type": "summary", "summary": '[{,"\\' * 5000}).encode()
    trace = read(log + line + b"\n")
    assert (len(trace.requests), trace.files["skipped_lines"].tolist()) == (2, [0])


def test_many_lines_of_tiny_values_are_not_held_decoded(tmp_path):
    call = {"type": "tool_use", "name": "plot", "input": {"points": [[]] * 20_000}}
    usage = {"input_tokens": 100, "output_tokens": 20}
    messages = ({"id": str(number), "content": [call], "usage": usage} for number in range(30))
    lines = (json.dumps({"type": "assistant", "isSidechain": False, "message": each}) for each in messages)
    (path := tmp_path / "log").write_text("\n".join(lines))
    assert len(read_file(path).requests) == 30
    assert with_peak(read_file, path)[1] < 4 * path.stat().st_size


def test_endless_records_on_one_line_are_refused(log, small_limits, read):
    with pytest.raises(InputError, match="over 5,000 records"):
        read(log + b"{}" * 6000)


def test_a_huge_file_that_is_no_transcript_is_judged_by_its_start(tmp_path):
    with (tmp_path / "video").open("wb") as file:
        file.truncate(2**30)
    trace, peak = with_peak(read_file, tmp_path / "video", False)
    assert (len(trace.requests), peak < 8 * MB) == (0, True)


def test_a_huge_file_given_as_settings_is_refused(tmp_path):
    with (tmp_path / "big.toml").open("wb") as file:
        file.truncate(datafiles.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match=r"big\.toml: over 64 MB"):
        as_settings(tmp_path / "big.toml")


NESTED_IN = {
    "a skipped field": {"type": "user", "other": "HERE"},
    "a tool's input": {"type": "assistant", "message": {"content": [{"type": "tool_use", "input": "HERE"}]}},
    "an attachment": {"type": "attachment", "uuid": "deep", "attachment": {"content": "HERE"}},
}


def nested(place, levels):
    return json.dumps(NESTED_IN[place]).replace('"HERE"', "[" * levels + "]" * levels).encode() + b"\n"


@pytest.mark.parametrize("place", NESTED_IN)
@pytest.mark.parametrize(("levels", "skipped"), [(900, 0), (1_000_000, 1)])
def test_deep_nesting_is_read_or_is_one_skip(place, levels, skipped, log, read):
    trace = read(log + nested(place, levels))
    assert (trace.requests["output_tokens"][:2].sum(), trace.files["skipped_lines"].tolist()) == (200, [skipped])


def test_the_nesting_limit_is_the_same_wherever_it_is_called_from(log, tmp_path):
    path = tmp_path / "deep"
    path.write_bytes(log + b"".join(nested("a skipped field", levels) for levels in (*range(900, 1100), 1_000_000)))

    def skipped(calls):
        return skipped(calls - 1) if calls else load(path, workers=1).trace().files["skipped_lines"].tolist()

    usual = sys.getrecursionlimit()
    try:
        near_the_top, far_down = skipped(0), skipped(700)
        sys.setrecursionlimit(10**7)
        assert near_the_top == far_down == skipped(0)
        assert sys.getrecursionlimit() == 10**7
    finally:
        sys.setrecursionlimit(usual)


def test_a_deeply_nested_document_is_refused(read):
    with pytest.raises(InputError, match="deep: JSON nested too deeply"):
        read(b'{"schema_version":"ATIF-v1.8","x":' + b"[" * 1_000_000 + b"]" * 1_000_000 + b"}", "deep")


def test_forks_that_repeat_too_much_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(assemble, "MAX_COPIED_REQUESTS", 1000)
    chat = Chat().turns(100)
    for request in range(100):
        chat.rewind(request).turns(1)
    with pytest.raises(InputError, match=r"made-up\.jsonl: its forks repeat over 1,000 requests"):
        read_file(chat.save(tmp_path))


def test_totals_do_not_wrap_at_32_bits(tmp_path):
    chat = Chat(opening=90_000_000, window=None)
    for _ in range(50):
        chat.ask("abcd").reply(output=90_000_000)
    result = replay(chat.save(tmp_path), by="session", workers=1)
    # Prompts are 90,000,001 tokens, then 2 more each time.
    prompts = 50 * 90_000_001 + 2 * sum(range(50))
    for bill in (result.recorded, result.scenario("off"), result.groups[0].recorded):
        assert (bill.input_tokens, bill.output_tokens) == (prompts, 50 * 90_000_000)
    cached = result.scenario("short")
    assert cached.cache_read_tokens + cached.cache_write_short_tokens + cached.input_tokens == prompts
    assert sum(row.tokens for row in result.tokens_by_kind) == prompts


def rewinds(chat, size):
    chat.turns(size)
    for _ in range(size):
        chat.rewind(size - 1).turns(1)


def shrinking(chat, size):
    for _ in range(size):
        chat.reply(shell("make", text(100)))
    for _ in range(size):
        chat.reply(shell("make", text(20)), prompt=chat.tokens - 100)


def searches(chat, size):
    for number in range(size):
        chat.reply(grep(".", "other.py:1:x")).reply(edit(f"{number}.py", "x", "y"))


def one_giant_step(chat, size):
    chat.reply(*(read("a.py", code(3, f"a{number}")) for number in range(size))).reply()


def a_minified_file(chat, size):
    chat.reply(read("a.js", "ab " * size)).reply(edit("a.js", "ab\nc", "d")).reply()


@pytest.mark.parametrize("work", [rewinds, shrinking, searches, one_giant_step, a_minified_file])
def test_twice_the_log_takes_about_twice_the_calls(work, tmp_path):
    def calls(size):
        work(chat := Chat().ask(), size)
        path, events = chat.save(tmp_path), iter(range(10**12))
        read_file(path)
        sys.setprofile(lambda *_: next(events))
        try:
            read_file(path)
        finally:
            sys.setprofile(None)
        return next(events)

    assert calls(1200) < 2.5 * calls(600)
