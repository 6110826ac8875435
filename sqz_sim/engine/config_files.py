"""The files and code that settings name, and settings written out with those in full or without their folders."""

import os
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from sqz_sim.core.plugins import Code, Given, InFile
from sqz_sim.core.settings import Settings
from sqz_sim.engine.config import Document, as_document, is_file_key, own_entries
from sqz_sim.layers.sections import is_own


def files_named_in(settings: Settings) -> list[str]:
    entries = list(own_entries(as_document(settings)))
    code = [str(value.path) for *_, value in entries if isinstance(value, InFile)]
    return [*code, *(value for _, key, value in entries if is_file_key(key, value)), *(settings.prices.tables or ())]


def holds_objects(settings: Settings) -> bool:
    """Whether it holds code that exists only in this process, such as a class from a notebook."""
    return any(isinstance(value, Given) for *_, value in own_entries(as_document(settings)))


def is_self_contained(settings: Settings) -> bool:
    """Whether it means the same tomorrow, since it names no code, program or file of the user's."""
    entries = own_entries(as_document(settings))
    names_more = any(isinstance(value, Code) or is_file_key(key, value) for _, key, value in entries)
    return not (names_more or any(map(is_own, settings.layers.values())))


def portable(settings: Settings) -> Document:
    """As a file that means the same in any folder."""
    document: Document = as_document(settings)
    for section, key, value in own_entries(document):
        if isinstance(value, Code):
            section[key] = getattr(value, "reference", str(value))
        elif is_file_key(key, value):
            section[key] = str(Path(value).absolute())
    return document


def shown(settings: Settings, by_content: bool = False) -> Document:
    """For a result, which holds no local path: a file goes by its name, or by its content."""
    document: Document = as_document(settings)
    for section, key, value in own_entries(document):
        if not is_file_key(key, value):
            section[key] = without_folders(value)
        elif by_content and Path(value).is_file():
            digest = xxh3_64_hexdigest(Path(value).read_bytes())[:8]
            section[key] = f"file {digest}" if section.get("enabled", True) else "unused"
        else:
            section[key] = Path(value).name
    return document


def without_folders(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_folders(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(without_folders, value))
    # Text such as `/* gone */` is no path, though it starts like one.
    if isinstance(value, str) and os.path.isabs(path := os.path.expanduser(value)):  # noqa: PTH111, PTH117
        return (
            Path(path).name if any(os.path.lexists(each) for each in (Path(path), *Path(path).parents[:-1])) else value
        )
    return str(value) if isinstance(value, Code) else value
