"""Imports go one way, those inside functions too."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter

from conftest import ROOT

# Each folder may import only from those before it.
ORDER = ["core", "trace", "readers", "store", "layers", "cache", "pricing", "engine", "analyses", "report", "cli"]
# These know the trace but not one another. Only the engine joins them.
APART = {"layers", "cache", "pricing"}
FILES = {
    ".".join(path.relative_to(ROOT / "sqz_sim").with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "sqz_sim").rglob("*.py")
}


def imported_by(module):
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                package, _, inner = name.partition(".")
                if package == "sqz_sim" and inner:
                    yield inner if inner in FILES else inner.rpartition(".")[0] or "__init__"


def top(module):
    return module.partition(".")[0]


IMPORTS = [(module, other) for module in FILES for other in imported_by(module)]
BETWEEN_FOLDERS = {(top(module), top(other)) for module, other in IMPORTS if top(module) != top(other)}


def test_the_package_is_these_folders_and_no_loose_module():
    assert set(map(top, FILES)) == {*ORDER, "__init__", "__main__"}


def test_each_folder_imports_only_from_those_before_it():
    between = [(folder, other) for folder, other in BETWEEN_FOLDERS if {folder, other} <= set(ORDER)]
    assert ("engine", "pricing") in between
    assert [pair for pair in between if ORDER.index(pair[1]) > ORDER.index(pair[0]) or set(pair) <= APART] == []
    assert {folder for folder, other in BETWEEN_FOLDERS if other == "__init__"} <= {"cli"}


def test_loading_does_not_import_the_engine():
    script = "import sys, sqz_sim; sqz_sim.load('fixtures/transcript.jsonl').index(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "sqz_sim.trace.index" in modules
    assert [name for name in modules if name.startswith(("sqz_sim.engine", "pyarrow"))] == []


def test_no_modules_import_one_another_in_a_circle():
    order = list(TopologicalSorter({module: set(imported_by(module)) for module in FILES}).static_order())
    assert order.index("trace.schema") < order.index("trace.trace")


def test_outside_the_readers_no_two_public_classes_share_a_name():
    trees = (ast.parse(path.read_text("utf-8")) for module, path in FILES.items() if top(module) != "readers")
    names = [node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)]
    assert "Table" in names
    assert [name for name in names if names.count(name) > 1 and not name.startswith("_")] == []
