"""Squeezy's sessions: the tape `replay.jsonl` with the files beside it, or the document of `sessions export`."""

import os
import re
from pathlib import Path

from sqz_sim.core.errors import InputError
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import Source
from sqz_sim.readers.squeezy.records import EVENT_KINDS, TAPE_KINDS, Event, Export, Line, Metadata, events_of
from sqz_sim.readers.squeezy.session import Session
from sqz_sim.trace.builder.conversation import Step, Total

NAME = "squeezy"

_TAPE, _METADATA, _EVENTS = "replay.jsonl", "metadata.json", "events.jsonl"
_EXPORT = re.compile(rb'"events"\s*:\s*\[')
_EXPORT_KEYS = (b'"event_warnings"', b'"started_at_ms"')
_TAPE_KIND = re.compile(rb'"kind"\s*:\s*"model_(?:request|completed)"')


def recognises(head: bytes) -> bool:
    return _is_export(head) or (
        b'"ts_unix_ms"' in head and bool(b'"payload_sha256"' in head or _TAPE_KIND.search(head))
    )


def _is_export(head: bytes) -> bool:
    return b'"events"' in head and any(key in head for key in _EXPORT_KEYS) and _EXPORT.search(head) is not None


def usual_folders() -> list[Path]:
    """Sessions are kept in each workspace, and an index lists the workspaces. The older index still counts."""
    state = os.environ.get("XDG_STATE_HOME")
    homes = [Path.home() / ".squeezy", *([Path(state) / "squeezy"] if state else [])]
    indexes = (home / "sessions" / "index.jsonl" for home in homes)
    listed = (session for index in indexes if index.is_file() for session in Source(index).records(Metadata))
    roots = {Path(root) for session in listed if (root := session.workspace_root or session.cwd)}
    return [root / ".squeezy" / "sessions" for root in sorted(roots | {Path.cwd()})]


def read(source: Source) -> list[Step | Total]:
    if _is_export(source.head()):
        export = source.document(Export)
        metadata = export.metadata
        tape = events_of(source.each(export.replay.events if export.replay else [], Line), TAPE_KINDS, source)
        events = events_of(source.each(export.events, Line), EVENT_KINDS, source)
        source.skipped_lines += export.event_warnings + (export.replay.warnings if export.replay else 0)
        if not tape and export.events:
            raise InputError(
                f"{source.path}: an export with no replay tape, so no requests. Give the session's folder."
            )
    else:
        tape = events_of(source.records(Line), TAPE_KINDS, source)
        metadata, events = _siblings(source)
    return Session(metadata or Metadata(), tape, events, source).records()


def is_beside_tape(path: Path) -> bool:
    return path.name.startswith((_METADATA, _EVENTS)) and _sibling(Source(path), _TAPE) is not None


def _siblings(source: Source) -> tuple[Metadata | None, list[Event]]:
    """A tape under another name has left its session's folder, so the files beside it are not its own."""
    metadata, events = None, []
    if source.path.name.startswith(_TAPE):
        if found := _sibling(source, _METADATA):
            try:
                metadata = found.document(Metadata)
            except InputError:
                source.skipped_lines += 1
        if found := _sibling(source, _EVENTS):
            events = events_of(found.records(Line), EVENT_KINDS, found)
            source.skipped_lines += found.skipped_lines
    return metadata, events


def _sibling(source: Source, name: str) -> Source | None:
    paths = (source.path.with_name(name + ending) for ending in ("", ".gz", ".zst"))
    return next((Source(path) for path in paths if path.is_file()), None)


def companions(path: Path) -> list[tuple[Path, str]]:
    return [(path.parent, f"{name}*") for name in (_METADATA, _EVENTS)] if path.name.startswith(_TAPE) else []


READER = Reader(
    name=NAME,
    recognises=recognises,
    read=read,
    usual_folders=usual_folders,
    companions=companions,
    is_companion=is_beside_tape,
)
