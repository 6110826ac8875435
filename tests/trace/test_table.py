"""A trace's columns: how they are indexed, shared with polars, and passed between processes."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from storing import ROOT

from sqz_sim import load
from sqz_sim.trace import Table, Trace
from sqz_sim.trace.ipc import Parcel
from sqz_sim.trace.schema import TABLES

DEMO = ROOT / "fixtures" / "transcript.jsonl"
RECORDS = np.array([(1, 10, True), (2, 20, False), (3, 30, True)], [("kind", "u1"), ("tokens", "i4"), ("failed", "?")])


@pytest.mark.parametrize(
    "key", ["tokens", 1, -1, np.int32(2), slice(1, None), RECORDS["failed"], np.array([2, 0]), [0], ["kind", "failed"]]
)
def test_it_is_indexed_as_a_record_array_is(key):
    assert Table.from_records(RECORDS)[key].tolist() == RECORDS[key].tolist()


def test_it_gives_records_when_iterated_or_made_an_array():
    table = Table.from_records(RECORDS)
    assert [row["tokens"] for row in table] == [10, 20, 30]
    assert np.array_equal(np.asarray(table), RECORDS)


def test_its_frame_shares_its_memory():
    blocks = load(DEMO).trace().blocks
    frame = blocks.frame()
    copied = {name for name in frame.columns if not np.shares_memory(frame[name].to_numpy(), blocks[name])}
    assert copied == {name for name in frame.columns if blocks[name].dtype == bool}


@pytest.mark.parametrize("trace", [load(DEMO).trace(), Trace.empty()], ids=["demo", "empty"])
def test_a_trace_is_encoded_only_to_leave_its_process_and_then_as_arrow_ipc(trace):
    assert Parcel(trace).open() is trace
    _, ((streams, *_),) = Parcel(trace).__reduce__()
    assert pa.ipc.open_stream(streams["blocks"]).read_all()["tokens"].to_pylist() == trace.blocks["tokens"].tolist()
    arrived = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(Parcel(trace))))).open()
    assert [arrived.table(name).tolist() for name in TABLES] == [trace.table(name).tolist() for name in TABLES]
    assert arrived.names == trace.names


def test_passing_a_trace_on_does_not_import_pandas(tmp_path):
    (tmp_path / "pandas.py").write_text("raise SystemExit('pandas is slow to import')")
    script = (
        "import pickle, sys, sqz_sim; from sqz_sim.trace.ipc import Parcel\n"
        "pickle.loads(pickle.dumps(Parcel(sqz_sim.load(sys.argv[1]).trace()))).open()"
    )
    path = os.pathsep.join([str(tmp_path), str(ROOT)])
    subprocess.run([sys.executable, "-c", script, DEMO], env=os.environ | {"PYTHONPATH": path}, check=True)
