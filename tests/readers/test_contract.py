"""What every reader must do, checked on one conversation written in each format."""

import gzip
import json
from dataclasses import replace

import pytest
import zstandard
from formats import all_writers
from formats.__main__ import fixtures
from formats.conversation import MODEL, conversation, milliseconds
from reading import bill, read_file

from sqz_sim.core.errors import InputError
from sqz_sim.readers.registry import readers
from sqz_sim.trace import FileStatus, digest

TALK = conversation()
WRITERS = all_writers()
EXPECTED = [(r.prompt_tokens - r.cached_tokens, r.cached_tokens, 0, 0, r.output_tokens) for r in TALK.requests]


def for_writers(*layouts):
    chosen = [writer for writer in WRITERS if not layouts or writer.layout in layouts]
    return pytest.mark.parametrize("writer", chosen, ids=lambda writer: writer.file_name)


def test_every_reader_has_a_writer():
    assert {writer.reader for writer in all_writers(partial=True)} == {reader.name for reader in readers()}


@for_writers()
def test_no_other_reader_takes_a_file(writer, read):
    trace = read(writer.write(TALK))
    assert trace.name(trace.files["source"][0]) == writer.reader


@for_writers()
def test_another_formats_log_shown_by_a_tool_does_not_change_the_reader(writer, read):
    quoted = "\n".join(other.write(conversation(scale=0))[:600].decode(errors="replace") for other in WRITERS)
    first = TALK.requests[0]
    talk = replace(TALK, requests=(replace(first, calls=(replace(first.calls[0], output=quoted),)), TALK.requests[1]))
    trace = read(writer.write(talk))
    assert (trace.name(trace.files["source"][0]), bill(trace)) == (writer.reader, EXPECTED[:2])


@for_writers()
def test_the_conversation_is_one_thread_with_its_usage_model_and_times(writer, read):
    trace = read(writer.write(TALK), writer.file_name)
    assert bill(trace) == EXPECTED
    assert (len(trace.threads), trace.files["skipped_lines"].tolist()) == (1, [0])
    assert {trace.name(model) for model in trace.requests["model"]} == {MODEL}
    assert not trace.requests["history_change"].any()
    for time_ms, request in zip(trace.requests["time_ms"], TALK.requests, strict=True):
        assert milliseconds(request.started) <= time_ms <= milliseconds(request.answered)


@for_writers()
def test_keys_are_equal_for_a_copy_and_differ_for_other_work(writer, read):
    original, copy, other = (
        set(read(writer.write(conversation(number)), name).requests["key"])
        for number, name in ((0, "original"), (0, "copy"), (1, "other"))
    )
    assert original == copy
    assert len(original | other) == 2 * len(TALK.requests)


@for_writers()
@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress], ids=["gzip", "zstd"])
def test_a_compressed_file_of_any_name_gives_the_same_trace(writer, pack, read):
    data = writer.write(TALK)
    plain, packed = read(data, writer.file_name), read(pack(data), "notes.txt")
    assert bill(packed) == EXPECTED
    assert packed.blocks.tolist() == plain.blocks.tolist()


SAVED_AS = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "utf-16": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16-big-endian": lambda data: data.decode().encode("utf-16-be"),
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "blank-lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
    "no-last-line-break": lambda data: data.rstrip(),
    "lone-surrogate": lambda data: data.replace(b"Tidy", rb"\ud83didy").replace(b"No errors", rb"No error\udc00"),
}


@for_writers("lines", "document")
@pytest.mark.parametrize("change", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_same_bill(writer, change, read):
    data = writer.write(TALK)
    assert SAVED_AS[change](data) != data
    clean, trace = read(data), read(SAVED_AS[change](data))
    assert bill(trace) == EXPECTED
    assert trace.blocks["tokens"].tolist() == clean.blocks["tokens"].tolist()
    assert trace.files["skipped_lines"].tolist() == [0]


@for_writers("document")
@pytest.mark.parametrize(
    "style", [{"separators": (",", ":")}, {"indent": 4, "sort_keys": True}], ids=["flat", "sorted"]
)
def test_a_reformatted_document_gives_the_same_bill(writer, style, read):
    assert bill(read(json.dumps(json.loads(writer.write(TALK)), **style).encode())) == EXPECTED


@for_writers("lines")
def test_repeated_lines_are_billed_once(writer, read):
    data = writer.write(TALK)
    trace = read(b"".join(line * 2 for line in data.splitlines(keepends=True)))
    assert list(dict(zip(trace.requests["key"], bill(trace), strict=True)).values()) == EXPECTED


@for_writers("lines")
def test_a_cut_off_last_line_is_counted_and_costs_nothing_else(writer, read):
    data = writer.write(TALK)
    trace = read(data + data.splitlines()[-1][:30])
    assert bill(trace) == EXPECTED
    assert trace.files["skipped_lines"].tolist() == [1]


@for_writers("document", "binary")
def test_half_a_document_is_refused_by_name_and_counted_in_a_folder(writer, read, tmp_path):
    data = writer.write(TALK)
    with pytest.raises(InputError, match="half"):
        read(data[: len(data) // 2], "half")
    assert read_file(tmp_path / "half", named=False).files["status"].tolist() == [FileStatus.UNREADABLE]


@for_writers()
def test_the_trace_holds_no_path(writer, read):
    assert not any(TALK.folder in name or "cart.py" in name for name in read(writer.write(TALK)).names.values())


def test_the_fixtures_are_what_the_writers_give_and_cover_every_reader():
    written = fixtures()
    assert [path.name for path, data in written.items() if path.read_bytes() != data] == []
    assert {read_file(path).files["source"][0] for path in written} == {digest(reader.name) for reader in readers()}
