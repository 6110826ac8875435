"""Turns lists of messages into steps. Each reply is a request that was sent all that comes before it.

Lists that begin alike, such as a log of every request's whole history, share those requests.
"""

from collections.abc import Iterator
from itertools import groupby, takewhile

import msgspec
from msgspec import Struct, field
from xxhash import xxh3_64_intdigest

from sqz_sim.core.serving import variant_of
from sqz_sim.readers.anthropic_usage import billed_passes, refusal_of
from sqz_sim.readers.api_log.content import MALFORMED, Block, BlockMaker
from sqz_sim.readers.api_log.openings import front_of
from sqz_sim.readers.dialogue import Checkpoint, Dialogue
from sqz_sim.readers.messages.records import Record
from sqz_sim.readers.models import answering_model, host_prefix
from sqz_sim.readers.openai_usage import AnyUsage
from sqz_sim.readers.source import Source, epoch_ms
from sqz_sim.trace import digest
from sqz_sim.trace.builder.conversation import Opening, Origin, Step


class _Turn(Struct):
    """A request: what was sent since the reply before, and its own reply."""

    sent: list[Block] = field(default_factory=list)
    reply: list[Block] = field(default_factory=list)
    sent_ms: int | None = None
    searches: int = 0
    answer: Record | None = None
    """The part of the reply that says most about the request."""
    name: tuple[int, ...] = ()
    """The digests of the reply's first part, which stay the same while the log grows."""
    stamp: str = ""
    """What tells it from another request with the same words, if the log says."""

    def goes_on_with(self, record: Record) -> bool:
        """One reply may be logged in parts, but has one id and one usage."""
        first = self.answer
        if first is None or (record.id and record.id == first.id):
            return True
        return not (record.is_response() or first.is_response() or (first.usage and record.usage))


class Conversations:
    def __init__(self, source: Source, maker: BlockMaker | None = None, agent: Origin | None = None) -> None:
        self._source, self._maker, self._agent = source, maker or BlockMaker(), agent
        self._dialogues: list[Dialogue] = []
        self._after: dict[int, tuple[Dialogue, Checkpoint, set[str]]] = {}
        """By a hash of all that was said up to a reply: the context after it, and each stamp that it had."""

    def add(self, header: Record, messages: list[Record]) -> None:
        """`header` holds what is logged once for the whole list."""
        try:
            messages = list(_without_repeats(messages + header.reply()))
            lead = list(takewhile(lambda message: message.role in ("system", "developer"), messages))
            front = front_of([header.system, header.instructions, *(each.content for each in lead)], [header.tools])
        except MALFORMED:
            self._source.skip()
            return
        self._maker.note_folder(front.opening.system)
        turns = list(self._turns(messages[len(lead) :], header))
        said = digest(repr((header.session(), front.opening)))
        dialogue, point = None, Checkpoint()
        for turn in turns:
            asked, stamp = hash((said, *(block.digest for block in turn.sent))), turn.stamp
            said = hash((asked, *(block.digest for block in turn.reply)))
            key = f"messages/{hash((asked, *turn.name))}/{stamp}"
            known = self._after.get(said)
            if known and (not stamp or stamp in known[2]):
                dialogue, point, _ = known
                continue
            if dialogue is None:
                origin = msgspec.structs.replace(self._agent or Origin(front.agent), defers_tools=front.defers_tools)
                origin.session = header.session() or f"{digest(key):016x}"
                origin.project = self._maker.items.cwd
                self._dialogues.append(dialogue := Dialogue(origin))
            dialogue.tip = point
            dialogue.add([block.item for block in turn.sent])
            _request(dialogue, key, turn, header, front.opening)
            point = dialogue.tip
            stamps = known[2] if known else set()
            stamps.add(stamp)
            self._after[said] = dialogue, point, stamps
        if dialogue and turns and header.time_ms() and point.step and not point.step.time_ms:
            point.step.time_ms = header.time_ms()

    def steps(self) -> list[Step]:
        return [step for dialogue in self._dialogues for step in dialogue.finish()]

    def _turns(self, messages: list[Record], header: Record) -> Iterator[_Turn]:
        turn = _Turn()
        for record in messages:
            try:
                contents = record.contents()
                blocks = [block for message in contents for block in self._maker.parse(message).blocks]
            except MALFORMED:
                self._source.skip()
                continue
            is_reply = record.by_model or record.is_response()
            if turn.answer and not (is_reply and turn.goes_on_with(record)):
                yield turn
                turn = _Turn()
            if is_reply:
                if turn.answer is None:
                    turn.name, turn.stamp = tuple(block.digest for block in blocks), record.stamp()
                turn.reply += blocks
                turn.searches += sum(message.is_web_search for message in contents)
                turn.answer = record if record.usage or not (turn.answer and turn.answer.usage) else turn.answer
            else:
                turn.sent += blocks
                turn.sent_ms = record.time_ms()
        if header.usage and not any(message.usage for message in messages):
            turn.answer = msgspec.structs.replace(turn.answer or Record(), usage=header.usage)
            turn.stamp = header.stamp()
        if turn.answer:
            yield turn


def _without_repeats(messages: list[Record]) -> Iterator[Record]:
    """The same words may come again, but not twice in a row, nor with the same time or usage."""
    seen: set[int] = set()
    for message, _ in groupby(messages):
        if message.usage or message.time_ms():
            if (spelling := xxh3_64_intdigest(msgspec.json.encode(message))) in seen:
                continue
            seen.add(spelling)
        yield message


def _request(dialogue: Dialogue, key: str, turn: _Turn, header: Record, opening: Opening) -> None:
    answer = turn.answer or Record()
    usage = answer.usage or AnyUsage()
    # A provider stamps a response when the request arrives. A message is stamped when it is complete.
    time_ms = epoch_ms(answer.created) or turn.sent_ms or answer.time_ms()
    model = answering_model(header.model, answer.model)
    step = dialogue.request(key, model, time_ms, usage.counts(), [each.item for each in turn.reply])
    step.reply_id = answer.id if isinstance(answer.id, str) else None
    host = str(answer.provider or header.provider or host_prefix(header.model))
    step.variant = variant_of(host, answer.service_tier or usage.service_tier, usage.speed, usage.inference_geo)
    step.opening, step.searches = opening, usage.searches() or turn.searches
    dialogue.split(*billed_passes(step, usage.iterations, (), refusal_of(answer.stop_reason, answer.stop_details)))
