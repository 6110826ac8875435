import contextlib
import json
import sqlite3

from formats import Writer, as_document, as_lines
from formats.conversation import milliseconds

SCHEMA = """
CREATE TABLE `session` (`id` text PRIMARY KEY, `parent_id` text, `directory` text, `version` text);
CREATE TABLE `message` (`id` text PRIMARY KEY, `session_id` text, `time_created` integer, `data` text);
CREATE TABLE `part` (`id` text PRIMARY KEY, `message_id` text, `session_id` text, `data` text);
CREATE TABLE `session_message` (`id` text PRIMARY KEY, `session_id` text, `type` text, `seq` integer, `data` text);
"""


def _tool(call):
    name, arguments, output = {
        "read": ("read", {"filePath": call.path}, f"<path>{call.path}</path>\n<content>\n{call.output}\n</content>"),
        "edit": ("edit", {"filePath": call.path, "oldString": call.old, "newString": call.new}, call.output),
        "shell": ("bash", {"command": call.command}, call.output),
    }[call.action]
    state = {"status": "completed", "input": arguments, "output": output}
    return {"type": "tool", "tool": name, "callID": call.id, "state": state}


def _messages(conversation):
    for request in conversation.requests:
        time = {"created": milliseconds(request.started)}
        if request.user:
            info = {"id": f"msg_{request.id}a", "role": "user", "time": time}
            yield {"info": info, "parts": [{"type": "text", "text": request.user}]}
        tokens = {"input": request.prompt_tokens - request.cached_tokens, "output": request.output_tokens}
        tokens |= {"reasoning": 0, "cache": {"read": request.cached_tokens, "write": 0}}
        info = {"id": f"msg_{request.id}b", "role": "assistant", "time": time, "modelID": conversation.model}
        said = [*map(_tool, request.calls)] or [{"type": "text", "text": request.text}]
        parts = [{"type": "step-start"}, *said, {"type": "step-finish", "tokens": tokens}]
        yield {"info": info | {"tokens": tokens}, "parts": parts}


def session(conversation):
    info = {"id": f"ses_{conversation.session}", "directory": conversation.folder, "version": "1.14.30"}
    return {"info": info, "messages": list(_messages(conversation))}


def insert(database, exported):
    info = exported["info"]
    name = info["id"]
    database.execute("INSERT INTO session VALUES (?, ?, ?, ?)", (name, info.get("parentID"), info["directory"], "1.14"))
    for message in exported["messages"]:
        data = dict(message["info"])
        row = (key := data.pop("id"), name, data["time"]["created"], json.dumps(data))
        database.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
        parts = [(f"prt_{key}_{n:03}", key, name, json.dumps(part)) for n, part in enumerate(message["parts"])]
        database.executemany("INSERT INTO part VALUES (?, ?, ?, ?)", parts)
    database.commit()


def _piece(part):
    if part["type"] != "tool":
        return part
    state = dict(part["state"])
    state["content"] = [{"type": "text", "text": state.pop("output")}]
    return {"type": "tool", "id": part["callID"], "name": part["tool"], "state": state}


def _flat(message):
    info, parts = message["info"], message["parts"]
    if info["role"] == "user":
        data = {"text": parts[0]["text"]}
    else:
        data = {"model": {"id": info["modelID"]}, "tokens": info["tokens"], "content": [*map(_piece, parts[1:-1])]}
    return {"id": info["id"], "type": info["role"], "time": info["time"]} | data


def export_of_version_2(exported):
    info = {"id": exported["info"]["id"], "location": {"directory": exported["info"]["directory"]}}
    return {"info": info, "messages": [*map(_flat, exported["messages"])]}


def run_events(exported):
    kinds = {"step-start": "step_start", "step-finish": "step_finish", "tool": "tool_use", "text": "text"}
    for message in exported["messages"]:
        envelope = {"timestamp": message["info"]["time"]["created"], "sessionID": exported["info"]["id"]}
        for part in message["parts"] if message["info"]["role"] == "assistant" else ():
            yield {"type": kinds[part["type"]], **envelope, "part": part}


def insert_version_2(database, exported):
    for number, data in enumerate(map(_flat, exported["messages"])):
        row = (data.pop("id"), exported["info"]["id"], data.pop("type"), number, json.dumps(data))
        database.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?)", row)
    database.commit()


def database_of(exported, *inserts):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        for fill in inserts:
            fill(database, exported)
        return database.serialize()


WRITERS = [
    Writer("opencode", "opencode.json", lambda talk: as_document(session(talk)), "document"),
    Writer("opencode", "opencode-2.json", lambda talk: as_document(export_of_version_2(session(talk))), "document"),
    Writer("opencode", "opencode.db", lambda talk: database_of(session(talk), insert), "binary"),
    Writer("opencode", "opencode-2.db", lambda talk: database_of(session(talk), insert_version_2), "binary"),
]
PARTIAL = [Writer("opencode-run", "opencode-run.jsonl", lambda talk: as_lines(run_events(session(talk))))]
