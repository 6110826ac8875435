"""Writes fixtures/formats again: `PYTHONPATH=tests python -m formats`."""

from pathlib import Path

from formats import all_writers
from formats.conversation import conversation

FOLDER = Path(__file__).resolve().parents[2] / "fixtures" / "formats"
FILES = (
    "claude-code.jsonl", "codex.jsonl", "api-responses-stored.jsonl", "squeezy.jsonl", "atif.json", "pi.jsonl",
    "opencode.json", "gemini-cli.json", "litellm-spend.json",
    "copilot-cli.jsonl", "codex-exec.jsonl", "messages.jsonl", "mini-swe-agent.json", "qwen-code.jsonl", "otel.jsonl",
    "opencode-2.json", "opencode-run.jsonl",
)  # fmt: skip


def fixtures():
    writers = {writer.file_name: writer for writer in all_writers(partial=True)}
    return {FOLDER / name: writers[name].write(conversation(number, scale=0.02)) for number, name in enumerate(FILES)}


if __name__ == "__main__":
    for path, data in fixtures().items():
        path.write_bytes(data)
