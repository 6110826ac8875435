"""A reader is one module and one registry line, and nothing outside `readers/` knows a format."""

import ast
import json
import re
import subprocess
import sys

import pytest
from conftest import ROOT

import sqz_sim
from sqz_sim.readers import agents, registry
from sqz_sim.trace import Action

MODULE = """
from pathlib import Path

from sqz_sim.readers.dialogue import Dialogue
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.tool_calls import describe
from sqz_sim.trace.builder.conversation import Origin, Usage, call_item, result_item


def read(source):
    dialogue, use = Dialogue(Origin("abacus")), describe("peek", {"path": "a.py"})
    for line in source.records(dict):
        usage = Usage(input=line["beads"], output=10)
        dialogue.request(str(line), "claude-sonnet-4-5", 1_760_000_000_000, usage, [call_item(use, {})])
        dialogue.add([result_item(use, "x = 1\\n" * 200)])
    return dialogue.finish()


READER = Reader(
    name="abacus",
    recognises=lambda head: b'"beads"' in head,
    read=read,
    usual_folders=lambda: [Path.home() / ".abacus"],
    companions=lambda path: [(path.parent, "*.frame")],
)
"""


def forget_agents():
    agents.agents.cache_clear()
    agents.action_of.cache_clear()


@pytest.fixture
def log(tmp_path, home, monkeypatch):
    (tmp_path / "abacus.py").write_text(MODULE)
    (tmp_path / "abacus.toml").write_text('name = "abacus"\nactions = { read = ["peek"] }\n')
    monkeypatch.syspath_prepend(tmp_path)
    (home / ".abacus").mkdir()
    (home / ".abacus" / "log").write_text('{"beads": 1000}\n{"beads": 1500}\n{"beads": 2000}\n')
    registry.MODULES.append("abacus")
    forget_agents()
    yield home / ".abacus" / "log"
    registry.MODULES.remove("abacus")
    sys.modules.pop("abacus", None)
    forget_agents()


def test_a_made_up_reader_is_among_the_known_formats(log, command, tmp_path):
    (tmp_path / "notes.txt").write_text("Buy milk.")
    assert "abacus" in command("replay", "notes.txt").err


def test_its_usual_folder_is_replayed_and_reported_with_its_tools_understood(log, command):
    result = json.loads(command("replay", "--cache", "off", "--layers", "receipts", "--json", "-").out)
    inputs = {tuple(row["layers"]): row["input_tokens"] for row in result["scenarios"] if row["prices"] == "recorded"}
    assert result["recorded"]["input_tokens"] == inputs[()] == 4500
    assert inputs[("receipts",)] < 4500
    assert "abacus" in command("replay", log, "--by", "source", "--markdown", "-").out
    assert agents.action_of("peek") is Action.READ


def test_it_is_stored_and_read_again_when_a_companion_changes(log, command, tmp_path):
    first, unchanged = (command("ingest", log, "--store", "store").out for _ in range(2))
    log.with_name("a.frame").touch()
    assert unchanged not in (first, command("ingest", log, "--store", "store").out)
    assert sqz_sim.load(tmp_path / "store").threads["source"].to_list() == ["abacus"]


def test_no_code_outside_the_readers_names_a_format():
    names = {reader.name for reader in registry.readers()}
    modules = tuple(registry.MODULES)
    found = set()
    for path in set((ROOT / "sqz_sim").rglob("*.py")) - set((ROOT / "sqz_sim" / "readers").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            imported = [f"{node.module}.{name.name}" for name in node.names] if isinstance(node, ast.ImportFrom) else []
            if (isinstance(node, ast.Constant) and node.value in names) or any(m.startswith(modules) for m in imported):
                found.add(path.relative_to(ROOT).as_posix())
    assert found == set()


def test_no_two_agents_give_one_tool_name_different_actions():
    pairs = {(tool, action) for agent in agents.agents() for action, tools in agent.actions.items() for tool in tools}
    assert len(pairs) == len(dict(pairs)) > 40
    assert all(agents.action_of(tool).name.lower() == action for tool, action in pairs)


def test_a_replay_of_one_format_does_not_import_the_readers_after_it():
    script = "import sys, sqz_sim; sqz_sim.replay(sys.argv[1]); print(*sys.modules)"
    run = [sys.executable, "-c", script, ROOT / "fixtures" / "transcript.jsonl"]
    imported = re.split(r"\s", subprocess.run(run, capture_output=True, text=True, check=True).stdout)
    assert [module for module in registry.MODULES if module in imported][-1] == "sqz_sim.readers.claude_code"
