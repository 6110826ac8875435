"""Users' own code, as a value that settings can hold: `file.py:name`, `module:name`, a program or an object.

Only settings and options lead here. Nothing in a log, a store or a saved result does.
"""

import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from xxhash import xxh3_64_hexdigest

from sqz_sim.core.datafiles import as_path, nearest, read_text
from sqz_sim.core.errors import InputError

_LIBRARIES = (str(Path(__file__).parent.parent), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), "<frozen")

LOADED: set[str] = set()
"""The users' code that this process has run."""


@contextmanager
def blaming(who: str) -> Iterator[None]:
    """Turns a failure into a short error, with the last line that ran outside any library."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        own = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(_LIBRARIES)]
        where = "".join(f" at {each.filename}, line {each.lineno}" for each in own[-1:])
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"{who} failed{where}: {type(error).__name__}: {cause}. Correct it.") from error


@dataclass(frozen=True)
class InFile:
    """It holds the file's text, so every worker runs the same version, and two versions of one file can both run."""

    path: Path
    name: str
    text: str = field(repr=False)

    @property
    def reference(self) -> str:
        return f"{self.path}:{self.name}"

    def __str__(self) -> str:
        return f"{self.path.name}:{self.name} ({xxh3_64_hexdigest(self.text.encode())[:8]})"

    def load(self) -> Any:
        LOADED.add(self.reference)
        with blaming(f"Loading {self.path.name}"):
            module = _module(self.path, self.text)
        if not hasattr(module, self.name):
            own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
            raise InputError(f"{self.path}: it has no `{self.name}`. {nearest(self.name, own) if own else 'Add it.'}")
        return getattr(module, self.name)


@dataclass(frozen=True)
class Installed:
    reference: str

    def __str__(self) -> str:
        return self.reference

    def load(self) -> Any:
        LOADED.add(self.reference)
        with blaming(f"Loading {self.reference}"), redirect_stdout(sys.stderr):
            return resolve_name(self.reference)


class Given:
    """An object that a program passed in. Two are equal if they hold the very same one."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Given) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)

    def __repr__(self) -> str:
        return f"Given({id(self.value)})"

    def __str__(self) -> str:
        named = self.value.func if isinstance(self.value, partial) else self.value
        return str(getattr(named, "__name__", type(named).__name__)).strip("<>")

    def load(self) -> Any:
        return self.value


@dataclass(frozen=True)
class Program:
    words: tuple[str, ...]
    folder: Path
    """Where it runs."""
    version: str
    """A digest of the words, and of the files in that folder that they name."""

    @property
    def reference(self) -> list[str]:
        return [str(self.folder / word) if _is_in(self.folder, word) else word for word in self.words]

    def __str__(self) -> str:
        """Without its arguments, which may hold a path or a key."""
        return f"{Path(self.words[0]).name} ({self.version})"

    def load(self) -> Any:
        return self


Code = InFile | Installed | Program | Given
"""`load` gives what it names, and `str` a label without any local path."""


def is_reference(word: object) -> bool:
    return isinstance(word, str) and ":" in word and word.rpartition(":")[2].isidentifier()


def found_from(folder: Path, reference: object) -> object:
    """A relative `file.py:name` starts from this folder, and a program runs in it. Anything else stays as it is."""
    if isinstance(reference, list):
        return _program(reference, folder)
    file, _, name = str(reference).rpartition(":")
    return f"{folder / Path(file).expanduser()}:{name}" if file.lower().endswith(".py") else reference


def program_of(value: object, where: str) -> Program:
    if not isinstance(found := _program(value, Path()), Program):
        raise InputError(f'{where}: `command` is not a list of words. No shell runs it, so write ["name", "--option"].')
    return found


def _program(words: object, folder: Path) -> object:
    if not (isinstance(words, list | tuple) and words and all(isinstance(word, str | Path) for word in words)):
        return words
    texts = tuple(map(str, words))
    files = [(folder / word).read_bytes() for word in texts if _is_in(folder, word)]
    return Program(texts, folder.absolute(), xxh3_64_hexdigest(b"\0".join([ascii(texts).encode(), *files]))[:8])


def _is_in(folder: Path, word: str) -> bool:
    # A word that is too long for a file's name would make pathlib raise.
    return not Path(word).is_absolute() and os.path.isfile(folder / word)  # noqa: PTH113


def code_of(value: object, where: str) -> Code:
    """Reads the file, but does not run it yet."""
    if not isinstance(value, str):
        return value if isinstance(value, Code) else Given(value)
    if not is_reference(value):
        raise InputError(f"{where}: `{value}` does not name code. Write it as `file.py:name` or `module:name`.")
    file, _, name = value.rpartition(":")
    if not file.lower().endswith(".py"):
        return Installed(value)
    try:
        return InFile(as_path(file).absolute(), name, read_text(as_path(file)))
    except OSError as error:
        raise InputError(f"{where}: {file}: {error.strerror}. Check the path.") from None


def loaded_as(base: type, code: Code) -> Any:
    """A subclass of `base`, or an instance of one."""
    found = code.load()
    if not issubclass(found if isinstance(found, type) else type(found), base):
        raise InputError(f"`{code}` is not a {base.__name__.lower()}. Make it a subclass of `sqz_sim.{base.__name__}`.")
    return found


def name_in(code: Code) -> str:
    """The `name` that it gives itself, or else what it is called in Python."""
    found = code.load()
    name = getattr(found, "name", None)
    return name if isinstance(name, str) else str(Given(found))


@cache
def _module(path: Path, text: str) -> ModuleType:
    module = ModuleType(f"_squeezy_{xxh3_64_hexdigest(ascii((path, text)).encode())}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    with _importing_from(path.parent), redirect_stdout(sys.stderr):
        exec(compile(text, str(path), "exec", dont_inherit=True), vars(module))
    return module


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """A file may import its neighbours. They are then forgotten, since another version's have the same names."""
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in sys.modules.keys() - before:
            top = name.partition(".")[0]
            if top not in before and ((folder / top).is_dir() or (folder / f"{top}.py").is_file()):
                del sys.modules[name]


def installed(group: str) -> dict[str, Installed]:
    """What packages offer through entry points. Looking takes tens of milliseconds, so ask only when needed."""
    from importlib.metadata import entry_points

    return {each.name: Installed(f"{each.module}:{each.attr}") for each in entry_points(group=f"squeezy_sim.{group}")}
