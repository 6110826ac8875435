"""A file in an unknown format can pass for a known one. It must not then be billed as nothing, or by a guess."""

import re
from collections.abc import Iterable
from functools import partial

from sqz_sim.core.errors import InputError
from sqz_sim.readers.compression import BUFFER_BYTES
from sqz_sim.readers.source import Source
from sqz_sim.trace.builder.conversation import Opening, Step, Total, Usage

_COUNT = re.compile(
    rb'[".](?:input|output|prompt|completion|candidates|total)_?tokens?(?:_?count)?"\s*:\s*"?[1-9]'
    rb'|"(?:usage|tokens)\w*"\s*:\s*\{[^{}]{0,400}?:\s*[1-9]'
)
# All of a log without usage is searched for this, and a pattern that starts with a word is ten times as fast.
_PROMPT_COUNT = re.compile(
    rb'token(?:(?<=[".]inputtoken)|(?<=[".]input_token|[".]prompttoken)|(?<=[".]prompt_token))'
    rb's?(?:_?count)?"\s*:\s*"?[1-9]'
)


def understood(records: Iterable[Step | Total], source: Source, name: str) -> list[Step | Total]:
    """A session that has had no reply yet gives nothing, and is no fault: it holds no counts either."""
    records = list(records)
    if source.ignores_counts or any(record.usage not in (None, Usage()) for record in records):
        return records
    steps = [record for record in records if isinstance(record, Step)]
    resembles = f"{source.path}: it resembles the format {name}, but its"
    if not any(map(_has_text, steps)):
        if steps or source.skipped_usage or _matches(_COUNT, source):
            fix = "Copy it again if it is damaged, or convert it to plain chat messages."
            raise InputError(f"{resembles} requests cannot be read. {fix}")
    # A tool's arguments may hold such a key too, but not for most requests.
    elif 2 * _matches(_PROMPT_COUNT, source) > len(steps):
        fix = "Give each reply a `usage` as the API returns it, or remove the counts to have sizes estimated."
        raise InputError(f"{resembles} token counts cannot be read. {fix}")
    return records


def _has_text(step: Step) -> bool:
    if step.opening is not None and (step.opening != Opening() or any(item.size for item in step.sent)):
        return True
    return step.logged_output > 0 or any(item.size for item in step.reply)


def _matches(pattern: re.Pattern[bytes], source: Source) -> int:
    with source.open() as file:
        return sum(len(pattern.findall(chunk.lower())) for chunk in iter(partial(file.read, BUFFER_BYTES), b""))
