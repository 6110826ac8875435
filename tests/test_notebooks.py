"""The notebooks run from top to bottom, in a kernel of this interpreter."""

import importlib
import json
import os
import sys

import pytest
from conftest import ROOT

FOLDER = ROOT / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
FIGURE = "application/vnd.plotly.v1+json"
SHOWS = {
    "where-did-my-tokens-go": "context re-sent",
    "which-cache-window-suits-me": "after-a-pause",
    "write-your-own-layer": "needed_by_tool",
}

each_notebook = pytest.mark.parametrize("name", SHOWS)


def run_notebook(notebook, home):
    """Gives the notebook with its outputs."""
    need = importlib.import_module if os.environ.get("CI") else pytest.importorskip
    nbclient, nbformat, _ = map(need, ("nbclient", "nbformat", "ipykernel"))
    from jupyter_client import AsyncKernelManager
    from jupyter_client.kernelspec import KernelSpecManager

    # With no folder of kernels to look in, `python3` is the running interpreter. Sockets in a folder need no port.
    transport = {} if sys.platform == "win32" else {"transport": "ipc", "ip": str(home / "k")}
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **transport)
    assert manager.kernel_spec.argv[0] == sys.executable
    parsed = nbformat.reads(json.dumps(notebook), as_version=4)
    client = nbclient.NotebookClient(parsed, km=manager, timeout=300, resources={"metadata": {"path": FOLDER}})
    return client.execute(cleanup_kc=True)


def test_every_notebook_is_listed_here():
    assert [path.stem for path in NOTEBOOKS] == list(SHOWS)


@each_notebook
def test_a_notebook_has_no_outputs_and_one_line_that_names_the_logs(name):
    cells = [cell for cell in json.loads((FOLDER / f"{name}.ipynb").read_bytes())["cells"] if "outputs" in cell]
    assert all(cell["outputs"] == [] and cell["execution_count"] is None for cell in cells)
    (line,) = [line for cell in cells for line in cell["source"] if "fixtures" in line]
    assert line.startswith("LOGS = ")


@each_notebook
def test_a_notebook_runs_and_draws_without_a_warning(name, home, monkeypatch):
    monkeypatch.setenv("PLOTLY_RENDERER", "plotly_mimetype")
    ran = run_notebook(json.loads((FOLDER / f"{name}.ipynb").read_bytes()), home)
    outputs = [output for cell in ran.cells for output in cell.get("outputs", ())]
    shown = [output.get("data", {}) for output in outputs]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert any(data[FIGURE]["data"] for data in shown if FIGURE in data)
    assert any(SHOWS[name] in data.get("text/plain", "") for data in shown)
