"""In every format, a text transform is told each call, and each result is found at its place in the log."""

from dataclasses import replace

import pytest
from formats import all_writers
from formats.conversation import conversation

from sqz_sim.analyses.load.files import Reading, find, read_with_text
from sqz_sim.readers.calls import call_of
from sqz_sim.readers.locate import locate
from sqz_sim.trace import Kind
from sqz_sim.trace.needs.table import text_of

TALK = conversation(scale=0)
each_writer = pytest.mark.parametrize(
    "writer", [writer for writer in all_writers() if writer.has_text], ids=lambda writer: writer.file_name
)


def results_in(writer, talk, folder):
    (path := folder / writer.file_name).write_bytes(writer.write(talk))
    _, items = read_with_text(find([path]).units, Reading())
    return path, items, [item for item in items if item.kind is Kind.TOOL_RESULT]


def with_outputs(output_of):
    def changed(request):
        return replace(request, calls=tuple(replace(call, output=output_of(call)) for call in request.calls))

    return replace(TALK, requests=tuple(map(changed, TALK.requests)))


@each_writer
def test_each_result_has_its_call(writer, tmp_path):
    *_, results = results_in(writer, TALK, tmp_path)
    ran = [call.command for request in TALK.requests for call in request.calls if call.command]
    calls = list(map(call_of, results))
    assert ran
    assert [call.command for call in calls if call.command in ran] == ran
    assert all(call.tool and call.arguments for call in calls)


@each_writer
def test_a_place_holds_the_results_text(writer, tmp_path):
    path, items, results = results_in(writer, with_outputs(lambda call: f'"é"\n<said {call.id}>\n'), tmp_path)
    marked = [item for item in results if b"<said " in text_of(item)]
    assert len(marked) > 3
    for item in marked:
        place, mark = locate(item, items, [path]), text_of(item).partition(b"<")[2].partition(b">")[0]
        assert place.path == path
        if writer.layout == "binary":
            assert place.line is None
        else:
            line = path.read_bytes().split(b"\n")[place.line - 1]
            assert mark in (line[place.column - 1 :][:200] if place.column else line)


@each_writer
def test_equal_results_each_have_their_own_place(writer, tmp_path):
    path, items, results = results_in(writer, with_outputs(lambda call: "all the same"), tmp_path)
    places = [locate(item, items, [path])[1:] for item in results if text_of(item) == b"all the same"]
    if writer.layout != "binary" and path.read_bytes().count(b"\n") > 1:
        assert places == sorted(places)
        assert len(set(places)) >= min(9, len(places))
