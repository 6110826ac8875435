"""The advised settings as a file that `replay` and `compare` take."""

from pathlib import Path
from typing import Any

import tomli_w
from xxhash import xxh3_64_hexdigest

from sqz_sim.analyses.advise.result import Advice
from sqz_sim.core.errors import InputError
from sqz_sim.core.settings import Settings
from sqz_sim.engine.config import as_settings, with_values
from sqz_sim.engine.config_files import portable

_HOW_TO_CHECK = "# Against today: squeezy-sim compare PATH --base as-recorded --head THIS_FILE\n\n"


def config_text(advice: Advice, settings: Settings) -> str:
    """`settings` are those that the advice started from. Every key is spelled out, so `compare` adds none."""
    advised = with_values(as_settings(settings), advice.settings | {"prices": {}})
    body = _HOW_TO_CHECK + tomli_w.dumps(_without_blanks(portable(advised)))
    return f"{_heading(body)}\n{body}"


def refuse_unless_ours(path: Path) -> None:
    """Only advice that nobody has edited is ever written over."""
    try:
        heading, _, body = path.read_text("utf-8", "replace").partition("\n") if path.is_file() else ("", "", "")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Choose another file with --write-config.") from None
    if (heading or body) and heading != _heading(body):
        raise InputError(f"{path}: not written by `advise`, or edited since. Choose another file with --write-config.")


def _heading(body: str) -> str:
    return f"# Written by `squeezy-sim advise` ({xxh3_64_hexdigest(body.encode())}), which leaves it alone once edited."


def _without_blanks(table: dict[str, Any]) -> dict[str, Any]:
    inner = {key: _without_blanks(value) if isinstance(value, dict) else value for key, value in table.items()}
    return {key: value for key, value in inner.items() if value not in (None, {})}
