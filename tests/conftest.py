import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings
from reading import read_file

from sqz_sim.cli import main

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
AGENT_VARIABLES = (
    "GEMINI_CLI_HOME", "OPENCODE_DB", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR",
    "CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
    "COPILOT_HOME", "MSWEA_GLOBAL_CONFIG_DIR", "QWEN_HOME", "QWEN_RUNTIME_DIR",
)  # fmt: skip
CACHE_VARIABLES = ("XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _no_real_cache_folder(tmp_path_factory):
    """For the fixtures that run commands before any test has its `home`."""
    with pytest.MonkeyPatch.context() as patch:
        for name in CACHE_VARIABLES:
            patch.setenv(name, str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test may see the logs or settings of whoever runs it."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    for name in AGENT_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    for name in CACHE_VARIABLES:
        monkeypatch.setenv(name, str(folder / ".cache"))
    return folder


@pytest.fixture
def read(tmp_path):
    """Saves bytes as a file and gives its trace."""

    def read_bytes(data, name="log"):
        (tmp_path / name).write_bytes(data)
        return read_file(tmp_path / name)

    return read_bytes


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs the command inside the test's own process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["squeezy-sim", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=printed.out, err=printed.err)

    return run


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Real published transcripts, which are kept outside the repository."""
    unpack = SHARED / "tools" / "unpack_corpus.py"
    if not unpack.exists():
        pytest.skip("the corpus of real transcripts is not beside this checkout")
    folder = tmp_path_factory.mktemp("corpus")
    subprocess.run([sys.executable, unpack, folder], check=True)
    return folder
