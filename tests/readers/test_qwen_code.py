import pytest
from formats import as_lines
from formats.qwen_code import event, linked, reply, sent
from reading import bill, changes, prompt, results

from sqz_sim.analyses.load.files import usual_folders
from sqz_sim.trace import Shows, ThreadKind

ASKED, DONE = sent({"text": "Go on."}), [{"text": "Done."}]


@pytest.mark.parametrize(("candidates", "total"), [(50, 1050), (20, 1050), (50, 0)])
def test_thoughts_are_output_once(candidates, total, read):
    line = reply(DONE, 1000, 400, candidates)
    line["usageMetadata"] |= {"thoughtsTokenCount": 30, "totalTokenCount": total}
    assert bill(read(linked([ASKED, line]))) == [(600, 400, 0, 0, 50)]


def test_calls_that_left_only_an_event_are_billed_beside_the_chat(read):
    helper = [event(300 + n, 0, 7, subagent_name="helper", prompt_id=f"s#helper-1#{n}") for n in (0, 1)]
    trace = read(linked([ASKED, event(1000, 0, 9), event(1000, 0, 5), reply(DONE, 1000, 0, 5), *helper]))
    assert [row[4] for row in bill(trace)] == [5, 9, 7, 7]
    assert trace.threads["kind"].tolist() == [ThreadKind.MAIN, ThreadKind.SIDE_CALL, ThreadKind.SUBAGENT]
    assert trace.threads["shows"].tolist() == [Shows.MESSAGES, Shows.SIZES, Shows.SIZES]


def test_a_subagent_s_own_file_adds_nothing(read):
    assert bill(read(linked(line | {"isSidechain": True} for line in (ASKED, reply(DONE, 300, 0, 7))))) == []


def test_compression_and_rewinds_change_the_history(read):
    history = [{"role": "user", "parts": [{"text": "s" * 80}]}]
    compressed = {"type": "system", "subtype": "chat_compression", "systemPayload": {"compressedHistory": history}}
    lines = [ASKED, reply(DONE, 1000, 0, 5), compressed, reply(DONE, 900, 0, 5), ASKED, reply(DONE, 920, 0, 5)]
    trace = read(linked([*lines, sent({"text": "No."}) | {"parentUuid": "made-up-3"}, reply(DONE, 915, 0, 5)]))
    assert changes(trace) == ["NONE", "COMPACTION", "NONE", "REWIND"]
    assert prompt(trace, 3) == [("SUMMARY", 80), ("ASSISTANT", 5), ("USER", 3)]


def test_its_own_stub_for_an_unchanged_file_is_no_view(read):
    call = {"id": "c", "name": "read_file", "args": {"file_path": "a.py"}}
    stub = {"id": "c", "response": {"output": "[File a.py unchanged since last read in this session]"}}
    lines = [ASKED, reply([{"functionCall": call}], 100, 0, 5), sent({"functionResponse": stub}, "tool_result")]
    assert results(read(linked([*lines, reply(DONE, 130, 0, 5)])))["digest"].tolist() == [0]


def test_its_chats_are_usual_folders(home):
    (chats := home / ".qwen" / "projects" / "-shop" / "chats").mkdir(parents=True)
    assert usual_folders() == {chats: "qwen-code"}


def test_reads_that_a_gateway_left_out_of_the_prompt_count_take_nothing_from_it(read):
    line = {
        "uuid": "a",
        "parentUuid": None,
        "type": "assistant",
        "message": {"role": "model", "parts": [{"text": "Ok"}]},
    }
    line["usageMetadata"] = {"promptTokenCount": 40, "cachedContentTokenCount": 900, "candidatesTokenCount": 7}
    assert bill(read(as_lines([line]))) == [(40, 900, 0, 0, 7)]
