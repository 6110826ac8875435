"""A store as other programs see it: its tables, what they leave out, and samples of each version."""

import importlib
import json
import os
import shutil

import polars as pl
import pyarrow.parquet as pq
import pytest
from formats import all_writers
from formats.conversation import FOLDER, MODEL, conversation
from storing import (
    COLUMNS,
    DOC,
    REQUESTS,
    ROOT,
    billed,
    calls_with_a_tool_definition,
    column_reference,
    contents,
    figures,
    write_sessions,
)

from sqz_sim.analyses.ingest import ingest
from sqz_sim.analyses.load.transcripts import load
from sqz_sim.core.errors import InputError
from sqz_sim.store.layout import read_manifest
from sqz_sim.trace.arrow import from_arrow, to_arrow
from sqz_sim.trace.schema import TABLES, columns
from sqz_sim.trace.selection import Selection

BRANCH = "secret-launch"
NAMES = {FOLDER, "shop", "cart.py", "prices.py", BRANCH, "private-logs"}
TEXT = {"total_of", "Tidy the", "make lint", "suite", "You tidy", "secret file"}


@pytest.fixture
def logs(tmp_path):
    logs = write_sessions(tmp_path / "private-logs", [100])
    path = logs / "session-100.jsonl"
    path.write_text(path.read_text().replace('"cwd"', f'"gitBranch":"{BRANCH}","cwd"'))
    with path.open("a") as file:
        file.write('{"type":"cost-state","modelUsage":{"claude-haiku-4-5":{"inputTokens":300}}}\n')
    (logs / "tools.jsonl").write_bytes(calls_with_a_tool_definition(101))
    for number, writer in enumerate(all_writers()):
        (logs / writer.file_name).write_bytes(writer.write(conversation(number, 0.05)))
    return logs


@pytest.fixture
def three_parts(tmp_path, monkeypatch):
    monkeypatch.setattr("sqz_sim.analyses.ingest.update.PART_REQUESTS", REQUESTS)
    for number in range(3):
        ingest(write_sessions(tmp_path / "logs", [number]), store=tmp_path / "store")
    return tmp_path / "store"


def private_words_in(store):
    """In names, raw bytes, and every decompressed value, dictionaries included."""
    text = repr(contents(store))
    for path in store.rglob("*.parquet"):
        strings = [field.name for field in pq.read_schema(path) if field.type == "string"]
        for column in pq.ParquetFile(path, read_dictionary=strings).read().columns:
            text += repr([getattr(chunk, "dictionary", chunk).to_pylist() for chunk in column.chunks])
    assert MODEL in text
    return {word for word in NAMES | TEXT if word in text}


def test_a_default_store_holds_no_text_path_project_or_branch(tmp_path, logs):
    ingest(logs, store=tmp_path / "store")
    assert private_words_in(tmp_path / "store") == set()
    assert figures(tmp_path / "store", select=Selection(branch=BRANCH))["recorded"]["requests"] == REQUESTS


def test_names_are_kept_and_shown_only_when_asked_for(tmp_path, logs):
    store = tmp_path / "store"
    ingest(logs, store=store)
    ingest(logs, store=store, show_paths=True)
    assert private_words_in(store) == NAMES
    assert figures(store, by="project") == figures(logs, by="project")
    shown = figures(store, by="project", show_paths=True)
    assert shown == figures(logs, by="project", show_paths=True)
    assert FOLDER in json.dumps(shown)
    with pytest.raises(InputError, match="holds paths"):
        ingest(logs, store=store)
    ingest(store, store=tmp_path / "shared")
    assert private_words_in(tmp_path / "shared") == set()


def test_every_value_comes_back(tmp_path, logs):
    ingest(logs, store=tmp_path / "store", show_paths=True)
    stored, read = (load(path, show_paths=True).trace() for path in (tmp_path / "store", logs))
    for table in TABLES:
        assert len(read.table(table))
        assert stored.table(table).tolist() == read.table(table).tolist()
    assert stored.names | {0: ""} == read.names | {0: ""}


def test_polars_reads_and_joins_the_tables(three_parts):
    requests, threads = (pl.read_parquet(three_parts / table / "*.parquet") for table in ("requests", "threads"))
    joined = requests.join(threads, on=["part", "thread"], validate="m:1")
    found = joined.group_by("session", "kind", "model").agg(pl.col("time").min(), pl.len()).sort("session")
    sessions = map(conversation, range(3))
    assert found.rows() == [(each.session, "main", MODEL, each.requests[0].started, REQUESTS) for each in sessions]


def test_duckdb_runs_the_documented_queries(three_parts, monkeypatch):
    duckdb = importlib.import_module("duckdb") if os.environ.get("CI") else pytest.importorskip("duckdb")
    monkeypatch.chdir(three_parts.parent)
    by_model, by_tool = (block.partition("```")[0] for block in DOC.read_text().split("```sql")[1:])
    output = sum(request.output_tokens for request in conversation(0, 0.05).requests)
    assert duckdb.sql(by_model).fetchall() == [(MODEL, 3 * REQUESTS, 3 * output)]
    # A session reads one file three times and another seven, runs six commands and makes one edit.
    expected = {("claude-code", "Read", 3 * 10), ("claude-code", "Bash", 3 * 6), ("claude-code", "Edit", 3)}
    assert {row[:3] for row in duckdb.sql(by_tool).fetchall()} == expected


def test_the_version_1_store_opens_whole():
    store = ROOT / "fixtures" / "store-v1"
    trace = load(store, show_paths=True).trace()
    for table in ("files", "threads", "requests", "blocks", "tools", "links"):
        assert len(trace.table(table)) == pl.read_parquet(store / table / "*.parquet").height > 0
    assert FOLDER in trace.names.values()
    requests = [request for number in range(2) for request in conversation(number).requests]
    recorded = figures(store)["recorded"]
    assert recorded["requests"] == len(requests)
    assert recorded["output_tokens"] == sum(request.output_tokens for request in requests)
    assert recorded["cache_read_tokens"] == sum(request.cached_tokens for request in requests)
    assert recorded["input_tokens"] == sum(request.prompt_tokens - request.cached_tokens for request in requests)


def test_the_version_2_store_opens_whole():
    store = ROOT / "fixtures" / "store-v2"
    assert read_manifest(store).format_version == 2
    trace = load(store).trace()
    for table in ("files", "threads", "requests", "blocks", "tools", "links", "needs", "totals"):
        assert len(trace.table(table)) == pl.read_parquet(store / table / "*.parquet").height > 0
    # The third session's log has only its totals.
    requests = [request for each in ((0, 0.05), (1, 1), (2, 0.02)) for request in conversation(*each).requests]
    result = figures(store, layers="trim")
    recorded = result["recorded"]
    assert recorded["requests"] == 2 * REQUESTS
    assert recorded["output_tokens"] == sum(request.output_tokens for request in requests)
    assert recorded["cache_read_tokens"] == sum(request.cached_tokens for request in requests)
    assert recorded["input_tokens"] == sum(request.prompt_tokens - request.cached_tokens for request in requests)
    assert {scenario["refetches"] is None for scenario in result["scenarios"] if scenario["layers"]} == {False}


@pytest.mark.parametrize("sample", ["store-v1", "store-v2"])
def test_an_ingest_gives_every_part_of_an_older_store_the_same_columns(sample, tmp_path, monkeypatch):
    monkeypatch.setattr("sqz_sim.analyses.ingest.update.PART_REQUESTS", 1)
    store = shutil.copytree(ROOT / "fixtures" / sample, tmp_path / "store")
    before = billed(store)
    ingest(write_sessions(tmp_path / "logs", [7]), store=store, show_paths=True)
    assert read_manifest(store).format_version == 2
    assert billed(store) == before + REQUESTS
    for table in TABLES:
        (names,) = {tuple(pq.read_schema(part).names) for part in (store / table).iterdir()}
        assert len(names) > len(columns(table))


def test_a_column_or_table_that_a_part_lacks_reads_as_unknown(logs):
    trace = load(logs).trace()
    read = from_arrow({"blocks": to_arrow(trace, "blocks").drop_columns(["tool", "tokens"])})
    assert read.blocks["bytes"].tolist() == trace.blocks["bytes"].tolist()
    assert (read.blocks["tool"].any(), read.blocks["tokens"].any(), len(read.links)) == (False, False, 0)


def test_the_column_reference_is_current():
    assert COLUMNS.read_text() == column_reference(), "Run: PYTHONPATH=tests python tests/support/storing.py"


def test_why_a_file_is_unreadable_is_stored_without_its_name(tmp_path, logs):
    (logs / "cart.py.json").write_text('{"schema_version": "ATIF-v1.6", "steps": [{"message": "Tidy the')
    (logs / "prices.py.jsonl.gz").write_bytes(b"\x1f\x8b cut off")
    assert ingest(logs, store=tmp_path / "store").unreadable_files == 2
    assert private_words_in(tmp_path / "store") == set()
    assert figures(tmp_path / "store") == figures(logs)
