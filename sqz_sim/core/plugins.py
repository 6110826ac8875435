"""Users' own code, as a value that settings can hold."""

import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqz_sim.core.errors import InputError

_LIBRARIES = (str(Path(__file__).parent.parent), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), "<frozen")


@contextmanager
def blaming(who: str) -> Iterator[None]:
    """Turns a failure into a short error, with the last line that ran outside any library."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        own = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(_LIBRARIES)]
        where = "".join(f" at {each.filename}, line {each.lineno}" for each in own[-1:])
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"{who} failed{where}: {type(error).__name__}: {cause}. Correct it.") from error


class Given:
    """An object that a program passed in. Two are equal if they hold the very same one."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Given) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)

    def __str__(self) -> str:
        return str(getattr(self.value, "__name__", type(self.value).__name__))

    def load(self) -> Any:
        return self.value
