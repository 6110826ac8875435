import json

import pytest
from formats import as_document
from formats.mini_swe_agent import observation
from reading import bill, results

from sqz_sim.analyses.load.files import usual_folders
from sqz_sim.trace import Action

SOURCE = "x = 1\n" * 100


def response(prompt):
    usage = {"prompt_tokens": prompt, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 100}}
    return {"response": {"id": f"gen-{prompt}", "model": "gpt-5.4", "created": 1_780_000_000 + prompt, "usage": usage}}


def messages(*outputs, fence="bash"):
    yield {"role": "system", "content": "Answer with one command. " * 200}
    yield {"role": "user", "content": "Fix it."}
    for number, output in enumerate([*outputs, "diff --git"]):
        text = f"THOUGHT: look.\n\n```{fence}\ncat a.py\n```"
        yield {"role": "assistant", "content": text, "extra": response(2000 + 300 * number)}
        yield {"role": "user", "content": output}


def trajectory(listed, calls=0):
    return as_document({"info": {"mini_version": "1.15.0", "model_stats": {"api_calls": calls}}, "messages": listed})


@pytest.mark.parametrize("fence", ["bash", "mswea_bash_command"])
def test_a_command_in_a_code_block_is_a_call_and_its_output_loses_its_wrapper(fence, read):
    cut = "<returncode>0</returncode>\n<warning>Too long.</warning><output_head>\nx = 1\n</output_head>"
    outputs = observation(SOURCE), json.dumps({"returncode": 0, "output": SOURCE}), observation("No file", 1), cut
    trace = read(trajectory(list(messages(*outputs, fence=fence))))
    found = results(trace)
    assert found["action"].tolist() == [Action.READ] * 3 + [Action.SHELL]
    assert found["failed"].tolist() == [False, False, True, False]
    assert (found["body_bytes"][:2].tolist(), found["digest"][0]) == ([600, 600], found["digest"][1])
    assert (bill(trace)[0], trace.requests["time_ms"][0]) == ((1900, 100, 0, 0, 20), 1_780_002_000_000)


def test_the_oldest_files_are_a_bare_list_without_usage(read):
    listed = [{"role": each["role"], "content": each["content"]} for each in messages(observation(SOURCE))]
    trace = read(as_document(listed))
    assert (trace.name(trace.files["source"][0]), trace.requests["estimated"].tolist()) == ("mini-swe-agent", [1, 1])


def test_a_reply_that_was_thrown_away_is_billed_and_one_that_is_missing_is_counted(read):
    listed = list(messages(observation(SOURCE)))
    listed.insert(4, {"role": "user", "content": "Call a tool.", "extra": response(2250)})
    trace = read(trajectory(listed, calls=4))
    assert trace.requests["prompt_tokens"].tolist() == [2000, 2250, 2300]
    assert trace.requests["unlogged_calls"].sum() == 1


def test_version_2_may_hold_whole_responses(read):
    call = {"type": "function_call", "call_id": "c", "name": "bash", "arguments": '{"command": "cat a.py"}'}
    replies = [
        {"object": "response", "id": f"r{n}", "model": "gpt-5.4", "output": [call], "usage": {"input_tokens": n}}
        for n in (100, 400)
    ]
    output = {"type": "function_call_output", "call_id": "c", "output": observation(SOURCE)}
    trace = read(trajectory([{"role": "user", "content": "Fix it."}, replies[0], output, replies[1], {"role": "exit"}]))
    assert (trace.requests["prompt_tokens"].tolist(), results(trace)["body_bytes"].tolist()) == ([100, 400], [600])


def test_only_the_trajectories_of_its_folder_are_usual(home):
    (folder := home / ".config" / "mini-swe-agent").mkdir(parents=True)
    for name in (".env", "last_mini_run.traj.json"):
        (folder / name).touch()
    assert usual_folders() == {folder / "last_mini_run.traj.json": "mini-swe-agent"}
