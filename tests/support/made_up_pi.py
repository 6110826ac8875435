"""Writes a made-up `Chat` of plain exchanges as pi would log it, for inputs that mix agents."""

import json
from datetime import datetime


def save_as_pi(chat, folder):
    first = chat.lines[0]["timestamp"]
    lines = [{"type": "session", "version": 3, "id": chat.session, "timestamp": first, "cwd": chat.project}]
    for line in chat.lines:
        said, stamp = line["message"], line["timestamp"]
        message = {"role": said["role"], "content": said["content"]}
        message["timestamp"] = int(datetime.fromisoformat(stamp).timestamp() * 1000)
        if usage := said.get("usage"):
            counts = {"cacheRead": usage["cache_read_input_tokens"], "cacheWrite": usage["cache_creation_input_tokens"]}
            message |= {"model": said["model"], "stopReason": "stop"}
            message["usage"] = {"input": usage["input_tokens"], "output": usage["output_tokens"], **counts}
        place = {"id": line["uuid"], "parentId": line["parentUuid"], "timestamp": stamp}
        lines.append({"type": "message", **place, "message": message})
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{chat.session}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder
