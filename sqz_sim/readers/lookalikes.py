"""A file in an unknown format can pass for a known one. It must not then be billed as nothing."""

import re
from collections.abc import Iterable
from functools import partial

from sqz_sim.core.errors import InputError
from sqz_sim.readers.compression import BUFFER_BYTES
from sqz_sim.readers.source import Source
from sqz_sim.trace.builder.conversation import Step, Total, Usage

_COUNT = re.compile(
    rb'[".](?:input|output|prompt|completion|candidates|total)_?tokens?(?:_?count)?"\s*:\s*"?[1-9]'
    rb'|"(?:usage|tokens)\w*"\s*:\s*\{[^{}]{0,400}?:\s*[1-9]',
    re.IGNORECASE,
)


def understood(records: Iterable[Step | Total], source: Source, name: str) -> list[Step | Total]:
    """A session that has had no reply yet gives nothing, and is no fault: it holds no counts either."""
    records = list(records)
    if any(map(_has_substance, records)) or source.billed_elsewhere:
        return records
    if any(isinstance(record, Step) for record in records) or source.skipped_usage or _holds_counts(source):
        raise InputError(
            f"{source.path}: it resembles the format {name}, but its requests cannot be read. "
            "Copy it again if it is damaged, or convert it to plain chat messages."
        )
    return records


def _has_substance(record: Step | Total) -> bool:
    if record.usage not in (None, Usage()):
        return True
    if isinstance(record, Total):
        return False
    return record.opening is not None or record.logged_output > 0 or any(item.size for item in record.reply)


def _holds_counts(source: Source) -> bool:
    with source.open() as file:
        return any(map(_COUNT.search, iter(partial(file.read, BUFFER_BYTES), b"")))
