"""Logs of raw API calls: claude-trace, claude-tap, LiteLLM, and plain lines of time, request and response."""

import re

from sqz_sim.readers.api_log.calls import CallLog
from sqz_sim.readers.api_log.records import is_claude_tap_store
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import SHORT_HEAD_BYTES, Source
from sqz_sim.trace.builder.conversation import Step
from sqz_sim.trace.schema import Recorder

NAME = "api-log"

_REQUEST = re.compile(rb'"request"\s*:\s*\{')
# Other formats hold requests too, but deeper than a record's own keys.
_OWN_KEY = re.compile(
    rb'(?:^|\A[^{]*+)\{(?:[^{}]*+\{[^{}]*+\}){0,8}?[^{}]*?"(?:request|response)"\s*:',
    re.MULTILINE,
)
_REQUEST_FIELD = re.compile(rb'"(?:messages|input)"\s*:\s*["\[]|"previous_response_id"|"(?:url|path)"\s*:\s*"[^"]*/v1/')
_MESSAGES = re.compile(rb'"messages"\s*:\s*\[')
_RESPONSE = re.compile(rb'"response"\s*:\s*(?:\{|"redacted)')
_LITELLM_FIELD = re.compile(rb'"(?:kwargs|model_parameters|call_type|latency_sec)"\s*:')
_ONE_CALL = re.compile(rb'\A[^\[]*?"(?:messages"\s*:\s*\[\s*\{\s*"(?:role|content)"|call_type"|request"\s*:\s*\{)')


def recognises(head: bytes) -> bool:
    if is_claude_tap_store(head):
        return True
    if not head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[")):
        return False
    if _REQUEST.search(head) and _REQUEST_FIELD.search(head):
        return (b'"model"' in head or b'"headers"' in head) and _OWN_KEY.search(head) is not None
    return all(mark.search(head) for mark in (_MESSAGES, _LITELLM_FIELD, _RESPONSE))


def read(source: Source) -> list[Step]:
    log = CallLog()
    log.add(source)
    source.ignores_counts = log.is_from_a_stand_in()
    return log.steps()


def holds_one_call(source: Source) -> bool:
    """A file of lines holds its conversations whole."""
    return ".jsonl" not in source.path.name.lower() and _ONE_CALL.search(source.head(SHORT_HEAD_BYTES)) is not None


READER = Reader(
    name=NAME, recognises=recognises, read=read, recorder=Recorder.OBSERVER, is_fragment=holds_one_call, joiner=CallLog
)
