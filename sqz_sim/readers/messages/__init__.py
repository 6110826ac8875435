"""Plain chat messages in OpenAI's or Anthropic's shape: one a line, one array, or a `messages` list in each record."""

import re
from itertools import islice

from sqz_sim.readers.messages.conversations import Conversations
from sqz_sim.readers.messages.records import Record, matters, with_responses
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import HEAD_BYTES, Source
from sqz_sim.trace.builder.conversation import Step

_ROLE = re.compile(rb'"role"\s*:\s*"(?:system|developer|user|assistant|human)"', re.IGNORECASE)
_START = re.compile(rb"(?:\xef\xbb\xbf)?[\s\[]*\{")
_TOKEN = re.compile(rb'"([^"\\]*+(?:\\.[^"\\]*+)*+)(?:"\s*(:)?|\\?\Z)|[{}]')
# A header or two may come before the messages.
_RECORDS_TRIED = 4
_TOKENS_TRIED = 50_000


def recognises(head: bytes) -> bool:
    """By a record's own keys, since most other formats hold messages too, further down."""
    if not (_START.match(head) and _ROLE.search(head)):
        return False
    depth, records, has_list = 0, 0, False
    for token in islice(_TOKEN.finditer(head), _TOKENS_TRIED):
        if token[1] is None:
            depth += 1 if token[0] == b"{" else -1
            records += not depth
            if not depth and (has_list or records == _RECORDS_TRIED):
                return has_list
        elif depth == 1 and token[2]:
            has_list |= token[1] == b"messages"
            # What follows a list may mark another format, so wait until the other readers have seen all that they will.
            if token[1] == b"role" or (has_list and len(head) > HEAD_BYTES):
                return True
    return False


def read(source: Source) -> list[Step]:
    conversations = Conversations(source)
    loose: dict[str, list[list[Record]]] = {}
    model = None
    for record in with_responses(source.records(Record, matters), source):
        if record.model and not (record.by_model or record.is_response() or record.messages):
            # A header or a user's message may name the model for the replies that follow.
            model = record.model
        record.model = record.model or model
        if record.messages is not None:
            conversations.add(record, list(with_responses(source.each(record.messages, Record), source)))
        elif record.is_message():
            runs = loose.setdefault(record.session(), [[]])
            if len(runs[-1]) > 1 and record.role == "system" and record.content == runs[-1][0].content:
                # The same system prompt again starts another conversation.
                runs.append([])
            runs[-1].append(record)
        elif record.usage:
            source.skip()
    for run in (run for runs in loose.values() for run in runs):
        conversations.add(Record(session_id=run[0].session()), run)
    return conversations.steps()


READER = Reader(name="messages", recognises=recognises, read=read, is_general=True)
