import hashlib
import json

from formats import as_lines
from reading import bill, changes, prompt, read_corpus, results, totals

from sqz_sim.readers import gemini_cli
from sqz_sim.trace import ThreadKind, digest

HEADER = {"sessionId": "one", "projectHash": hashlib.sha256(b"/work/shop").hexdigest()}


def user(text):
    return {"id": text, "type": "user", "content": text}


def reply(tokens, *calls, **fields):
    message = {"id": f"reply-{tokens}", "type": "gemini", "model": "gemini-2.5-pro", "toolCalls": calls}
    return message | {"content": "ok", "tokens": {"input": tokens, "output": 5}} | fields


def response(name, output):
    return {"functionResponse": {"id": "c", "name": name, "response": {"output": output}}}


def call(name, output, **arguments):
    return {"id": "c", "name": name, "args": arguments, "status": "success", "result": [response(name, output)]}


def chat(*records):
    return as_lines([HEADER, *records])


def test_the_corpus_totals_match_the_logs_own_totals(corpus):
    chats = [json.loads(path.read_bytes()) for path in (corpus / "gemini-cli").glob("*/*")]
    logged = sum(message["tokens"]["total"] for one in chats for message in one["messages"] if message.get("tokens"))
    assert sum(totals(read_corpus(corpus / "gemini-cli", "gemini-cli"))) == logged


def test_input_includes_reads_and_thoughts_come_on_top_of_output(read):
    message = reply(0) | {"tokens": {"input": 1000, "cached": 800, "tool": 10, "output": 5, "thoughts": 70}}
    assert bill(read(chat(message))) == [(1000 - 800 + 10, 800, 0, 0, 5 + 70)]


def test_calls_with_no_counts_continue_the_reply_before_and_display_lines_are_not_sent(read):
    rest = reply(0, call("glob", "a.py"), content="") | {"tokens": None}
    trace = read(chat(reply(100), {"id": "i", "type": "info", "content": "Update!"}, rest, reply(200)))
    assert trace.requests["unlogged_calls"].tolist() == [0, 0]
    assert [kind for kind, _ in prompt(trace, 1)] == ["ASSISTANT", "TOOL_CALL", "TOOL_RESULT"]


def test_a_rewound_request_stays_on_the_bill_but_leaves_the_context(read):
    trace = read(chat(user("a"), reply(100), user("undo"), reply(200), {"$rewindTo": "undo"}, user("new"), reply(190)))
    assert changes(trace) == ["NONE", "NONE", "REWIND"]
    assert prompt(trace, 2) == [("USER", 1), ("ASSISTANT", 2), ("USER", 3)]


def test_a_new_history_is_a_compaction_only_if_it_starts_differently(read):
    first, second = [user("a"), reply(100)], [user("kept"), reply(200)]
    same, compressed = {"$set": {"messages": first}}, {"$set": {"messages": [user("so far"), *second]}}
    trace = read(chat(*first, same, *second, compressed, reply(150)))
    assert changes(trace) == ["NONE", "NONE", "COMPACTION"]
    assert prompt(trace, 2) == [("USER", 6), ("USER", 4), ("ASSISTANT", 2)]


def test_a_removed_message_leaves_the_prompt(read):
    trace = read(chat(user("gone"), reply(100), {"$patch": {"removeIds": ["gone"]}}, reply(101)))
    assert prompt(trace, 1) == [("ASSISTANT", 2)]


def test_a_result_is_counted_once_wherever_it_is_logged(read):
    carrier = {"id": "u", "type": "user", "content": [response("glob", "a.py")]}
    for logged in (call("glob", "a.py"), call("glob", "a.py") | {"result": None}):
        assert results(read(chat(reply(100, logged), carrier, reply(200))))["bytes"].tolist() == [4]


def test_both_shell_wrappers_are_stripped_and_an_exit_code_is_a_failure(read):
    outputs = (
        "Command: cat a\nDirectory: (root)\nOutput: x = 1\nError: (none)\nExit Code: 0\nProcess Group PGID: 7",
        "Output: x = 1\nProcess Group PGID: 8",
        "Output: no such file\nExit Code: 1\nProcess Group PGID: 9",
    )
    calls = (call("run_shell_command", output, command="cat a") for output in outputs)
    found = results(read(chat(reply(100, *calls), reply(200))))[["digest", "failed"]].tolist()
    assert found == [(digest("x = 1"), False), (digest("x = 1"), False), (0, True)]


def test_a_cut_read_loses_its_notice_and_keeps_its_place(read):
    output = "\nIMPORTANT: The file content has been truncated.\n\n--- FILE CONTENT (truncated) ---\na\nb"
    found = results(read(chat(reply(100, call("read_file", output, file_path="a", start_line=40)), reply(200))))
    assert found[["body_bytes", "first_line", "last_line"]].tolist() == [(3, 40, 41)]


def test_relative_and_absolute_paths_name_one_file(read):
    calls = (call("read_file", "x", file_path=path) for path in ("src/a.py", "/work/shop/src/a.py"))
    assert results(read(chat(reply(100, *calls), reply(200))))["file"].tolist() == [digest("/work/shop/src/a.py")] * 2


def test_a_subagent_takes_its_session_from_its_folder(read, tmp_path):
    (tmp_path / (parent := "0199a000-0000-7000-8000-000000000000")).mkdir()
    trace = read(as_lines([HEADER | {"kind": "subagent"}, reply(100)]), f"{parent}/one.jsonl")
    assert trace.threads[["kind", "session"]].tolist() == [(ThreadKind.SUBAGENT, digest(parent))]


def test_the_usual_folders_are_each_projects_chats(home, monkeypatch):
    for folder in ("a/.gemini/tmp/shop/chats", "a/.gemini/tmp/shop/tool-outputs", ".gemini/tmp/blog/chats"):
        (home / folder).mkdir(parents=True)
    assert gemini_cli.usual_folders() == [home / ".gemini/tmp/blog/chats"]
    (sandboxed := home / ".cache/.gemini/tmp/blog/chats").mkdir(parents=True)
    assert gemini_cli.usual_folders() == [sandboxed, home / ".gemini/tmp/blog/chats"]
    monkeypatch.setenv("GEMINI_CLI_HOME", str(home / "a"))
    assert gemini_cli.usual_folders() == [home / "a/.gemini/tmp/shop/chats"]


def test_output_that_only_the_total_holds_is_billed(read):
    message = reply(100) | {"tokens": {"input": 100, "output": 5, "total": 130}}
    assert bill(read(chat(message))) == [(100, 0, 0, 0, 30)]
