"""Made-up logs and ways to look at a store. Run this file to write docs/columns.md again."""

import json
import subprocess
import sys
from pathlib import Path

import msgspec
import pyarrow as pa
from formats import all_writers, claude_code
from formats.conversation import conversation

from sqz_sim.analyses.replay import replay
from sqz_sim.store.layout import FOLDERS, read_manifest
from sqz_sim.trace import Trace
from sqz_sim.trace.arrow import ROW_NUMBERS, arrow_name, to_arrow
from sqz_sim.trace.schema import TABLES, columns

ROOT = Path(__file__).resolve().parents[2]
DOC = ROOT / "docs" / "store.md"
COLUMNS = ROOT / "docs" / "columns.md"
REQUESTS = len(conversation().requests)
"""In each made-up session."""


def write_sessions(folder, numbers, scale=0.05):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        (folder / f"session-{number}.jsonl").write_bytes(claude_code.session(conversation(number, scale)))
    return folder


def calls_with_a_tool_definition(number):
    write = next(writer.write for writer in all_writers() if writer.file_name == "api-anthropic.jsonl")
    tool = {"name": "read_file", "description": "Reads a secret file.", "input_schema": {"type": "object"}}
    return write(conversation(number)).replace(b'"system":', b'"tools":%b,"system":' % json.dumps([tool]).encode())


def figures(paths, **asked):
    """A whole result as plain data."""
    asked = {"cache": "auto", "prices": "recorded", "workers": 1} | asked
    return json.loads(msgspec.json.encode(replay(paths, **asked)))


def billed(paths):
    return figures(paths, layers="none", detail=False)["recorded"]["requests"]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_tidy(store):
    listed = {f"{table}/{entry.name}.parquet" for entry in read_manifest(store).parts for table in FOLDERS}
    assert contents(store).keys() - {".lock"} == listed | {"squeezy-store.json", ".gitignore"}


def command(*arguments):
    return [sys.executable, "-m", "sqz_sim", *map(str, arguments)]


def run(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=120, check=False, **options)


def column_reference():
    lines = ["# Columns\n", "The tables of a [store](store.md). Each starts with `part` (string)."]
    for table in TABLES:
        types = to_arrow(Trace.empty(), table).schema
        lines += [f"\n## {table}\n", "| Column | Type | Meaning |", "|---|---|---|"]
        if table in ROW_NUMBERS:
            lines.append(f"| `{ROW_NUMBERS[table]}` | int32 | This row's number in its part |")
        for name, column in columns(table).items():
            kind, meaning = types.field(arrow_name(name)).type, column.meaning
            if column.enum:
                meaning += ": " + ", ".join(f"`{member.name.lower()}`" for member in column.enum)
            elif column.row_of:
                meaning += f" (`{column.row_of}.{ROW_NUMBERS[column.row_of]}`)"
            elif pa.types.is_timestamp(kind):
                meaning = meaning.partition(",")[0] + "; null if the log has no times"
            elif kind == pa.uint64():
                meaning += " (digest)"
            lines.append(f"| `{arrow_name(name)}` | {'string' if pa.types.is_dictionary(kind) else kind} | {meaning} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    COLUMNS.write_text(column_reference())
