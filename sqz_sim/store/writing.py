"""Changing a store safely: one writer at a time, drafts out of sight, and one rename that makes it all count."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from sqz_sim.core.errors import InputError
from sqz_sim.store.layout import (
    DRAFTS,
    FOLDERS,
    GIT_RULES,
    LOCK,
    MANIFEST,
    Manifest,
    is_store,
    part_files,
    read_manifest,
)
from sqz_sim.trace.schema import FORMAT_VERSION

_EMPTY = Manifest(FORMAT_VERSION, False, [])
_ALLOWED_IN_NEW_STORE = {LOCK, DRAFTS, ".git", ".gitkeep", ".DS_Store"}
_PART_FILES = "[0-9a-f]" * 16 + ".parquet"
_GIT_RULES = f"/{LOCK}\n/{DRAFTS}/\n!*.parquet\n!/{MANIFEST}\n"


class Writer:
    """Exists only while the store's lock is held."""

    def __init__(self, store: Path) -> None:
        self._store, self._drafts = store, store / DRAFTS
        self._moves: dict[Path, Path] = {}
        self.manifest = _current(store)

    def draft(self, name: str, files: Mapping[str, bytes]) -> None:
        for table, path in part_files(self._store, name).items():
            self._moves[path] = self._write_draft(f"{table}-{name}", files[table])

    def commit(self, manifest: Manifest) -> None:
        if not (self._store / MANIFEST).exists():
            # So that the next ingest knows the folder for a store if this one is killed.
            self._save(MANIFEST, _encoded(_EMPTY))
        if not (self._store / GIT_RULES).exists():
            self._save(GIT_RULES, _GIT_RULES.encode())
        if manifest == self.manifest:
            return
        for path, draft in self._moves.items():
            with _writing(self._store):
                path.parent.mkdir(exist_ok=True)
                draft.replace(path)
        for folder in FOLDERS:
            _sync_folder(self._store / folder)
        self._save(MANIFEST, _encoded(manifest))

    def _save(self, name: str, data: bytes) -> None:
        with _writing(self._store):
            self._write_draft("next", data).replace(self._store / name)
        _sync_folder(self._store)

    def _write_draft(self, name: str, data: bytes) -> Path:
        with _writing(self._store):
            self._drafts.mkdir(exist_ok=True)
            with (self._drafts / name).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        return self._drafts / name

    def sweep(self) -> None:
        """Remove drafts and unlisted parts, whether this ingest left them or a killed one did."""
        shutil.rmtree(self._drafts, ignore_errors=True)
        listed = {entry.name for entry in _current(self._store).parts}
        with _writing(self._store):
            for folder in FOLDERS:
                for path in (self._store / folder).glob(_PART_FILES):
                    if path.stem not in listed:
                        path.unlink()


@contextlib.contextmanager
def opened(store: Path, on_wait: Callable[[], object]) -> Iterator[Writer]:
    """Waits for any other ingest. The system releases the lock of a process that is killed."""
    lock = FileLock(store / LOCK)
    with _writing(store):
        _current(store)
        store.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            on_wait()
            lock.acquire()
    try:
        writer = Writer(store)
        try:
            yield writer
        finally:
            writer.sweep()
    finally:
        lock.release()


def _current(store: Path) -> Manifest:
    names = {path.name for path in store.iterdir()} if store.exists() else set()
    # A listing made during another ingest's first commit may miss the manifest.
    if is_store(names) or (store / MANIFEST).exists():
        return read_manifest(store)
    if names - _ALLOWED_IN_NEW_STORE:
        raise InputError(f"{store}: not empty, and not a store. Give --store a new or empty folder.")
    return _EMPTY


def _encoded(manifest: Manifest) -> bytes:
    return msgspec.json.format(msgspec.json.encode(manifest), indent=1) + b"\n"


def _sync_folder(folder: Path) -> None:
    """Makes renames outlast a power cut, on the systems that allow it."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def _writing(store: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{store}: cannot be written: {error.strerror}. Nothing was lost. Make room, or choose another folder."
        ) from None
