"""What a store's folder holds. Only the parts that its manifest lists count, and a listed part never changes."""

import contextlib
import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from xxhash import xxh3_64_hexdigest

from sqz_sim.core.errors import InputError
from sqz_sim.trace.schema import FORMAT_VERSION, TABLES

MANIFEST = "squeezy-store.json"
LOCK = ".lock"
DRAFTS = ".drafts"
GIT_RULES = ".gitignore"
FOLDERS = (*TABLES, "names")
_IN_EVERY_FORMAT = ("files", "threads", "requests", "blocks", "tools", "links", "names")
OWN_NAMES = frozenset({MANIFEST, LOCK, DRAFTS, GIT_RULES, *FOLDERS})

Hex = Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]


class ListedPart(Struct, frozen=True):
    """One part: a file in each table's folder, which together hold whole threads."""

    name: Hex
    requests: int
    checksums: dict[str, Hex]
    """By table."""
    stamps: dict[str, str]
    """By the digest of a log's path: a digest of its size and times when it was read."""


class Manifest(Struct, frozen=True):
    format_version: int
    show_paths: bool
    parts: list[ListedPart]


class _Version(Struct):
    format_version: Annotated[int, Meta(ge=1)]


def is_store(names: Collection[str]) -> bool:
    """By a folder's listing. One that has lost its manifest is a damaged store, not a folder of other files."""
    return MANIFEST in names or all(folder in names for folder in _IN_EVERY_FORMAT)


def belongs_to_a_store(path: Path) -> bool:
    """Whether writing there would damage a store, or make a folder look like one."""
    real = Path(os.path.realpath(path))
    for entry in (real, *real.parents):
        with contextlib.suppress(OSError):
            if entry.name.lower() in OWN_NAMES and is_store([each.name for each in entry.parent.iterdir()]):
                return True
    return real.name.lower() == MANIFEST


def part_files(store: Path, name: str) -> dict[str, Path]:
    return {table: store / table / f"{name}.parquet" for table in FOLDERS}


def damaged(store: Path, cause: str) -> InputError:
    return InputError(f"{store}: the store is damaged: {cause}. Restore it from a copy, or ingest into a new folder.")


def read_manifest(store: Path) -> Manifest:
    data = _read(store, store / MANIFEST).removeprefix(b"\xef\xbb\xbf")
    try:
        if (version := msgspec.json.decode(data, type=_Version).format_version) > FORMAT_VERSION:
            raise InputError(
                f"{store}: the store has the newer format version {version}, and this squeezy-sim reads version "
                f"{FORMAT_VERSION}. Upgrade squeezy-sim."
            )
        return msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise damaged(store, f"{MANIFEST} is not a valid manifest") from None


def checked_files(store: Path, entry: ListedPart) -> dict[str, bytes]:
    """A part's Parquet by table, exactly as it was written."""
    files = {}
    for table, path in part_files(store, entry.name).items():
        if table not in entry.checksums and table not in _IN_EVERY_FORMAT:
            continue
        files[table] = _read(store, path)
        if xxh3_64_hexdigest(files[table]) != entry.checksums.get(table):
            raise damaged(store, f"{path.relative_to(store)} does not match its checksum")
    return files


def _read(store: Path, path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise damaged(store, f"{path.relative_to(store)} is missing") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the store's folder.") from None
