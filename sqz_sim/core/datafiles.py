"""Reading TOML into validated structs, for the packaged data and for users' files."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import msgspec.inspect as shapes

from sqz_sim.core.errors import InputError

T = TypeVar("T")

PathLike = str | os.PathLike[str]

DATA = Path(__file__).parent / "data"
MAX_FILE_BYTES = 64 * 2**20

_type_info: Callable[[type], shapes.Type] = cache(shapes.type_info)


def as_path(given: PathLike) -> Path:
    """No shell stands between a script and us to expand `~`."""
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"Expected a path, but got a value of type `{type(given).__name__}`. Give a file or folder.")
    return Path(given if os.path.lexists(given) else os.path.expanduser(given))  # noqa: PTH111


def read_text(path: Path) -> str:
    """A file of settings, prices or tools, or a saved result."""
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: over {MAX_FILE_BYTES >> 20} MB. Check that this is the right file.")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 or UTF-16 text. Save it as UTF-8.") from None


def read_toml(path: Path, shape: type[T]) -> T:
    try:
        document = tomllib.loads(read_text(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML ({error}). Correct it.") from None
    return validated(document, shape, str(path))


def validated(document: Any, shape: type[T], where: str, section: str = "") -> T:
    """Convert a parsed document, refusing an unknown key or bad value by name."""
    for problem in _misspellings(document, _type_info(shape), section):
        raise InputError(f"{where}: {problem}")
    try:
        return msgspec.convert(document, shape, dec_hook=path_from_text)
    except msgspec.ValidationError as error:
        within = f"{section}." if section else ""
        cause = re.sub(r"(.*) - at `\$\.(.*)`", lambda at: f"bad value for `{within}{at[2]}`: {at[1]}", str(error))
        raise InputError(f"{where}: {cause}.") from None


def path_from_text(kind: type, value: object) -> object:
    return Path(value) if kind is Path and isinstance(value, str) else value


def nearest(word: str, choices: list[str]) -> str:
    """The end of an error message: the closest valid word if one is close, and all of them."""
    closest = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.4)
    return "".join(f"Did you mean `{each}`? " for each in closest) + f"Choose from: {', '.join(choices)}."


def require_one_of(what: str, word: str, choices: Iterable[str]) -> str:
    if word not in (known := list(choices)):
        raise InputError(f"Unknown {what} `{word}`. {nearest(str(word), known)}")
    return word


def _misspellings(value: Any, shape: shapes.Type, path: str) -> Iterator[str]:
    if isinstance(shape, shapes.UnionType) and value is not None:
        for member in shape.types:
            yield from _misspellings(value, member, path)
    elif isinstance(shape, shapes.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in shape.fields}
        for key, inner in value.items():
            name = f"{path}.{key}".lstrip(".")
            if key in fields:
                yield from _misspellings(inner, fields[key], name)
            else:
                yield f"unknown key `{name}`. {nearest(key, list(fields))}"
    elif isinstance(shape, shapes.ListType | shapes.VarTupleType) and isinstance(value, list):
        for inner in value:
            yield from _misspellings(inner, shape.item_type, path)
    elif isinstance(shape, shapes.LiteralType) and value not in shape.values:
        yield f"bad value `{value}` for `{path}`. {nearest(str(value), [str(choice) for choice in shape.values])}"
