"""Turns records into calls. Every request repeats its history, so each distinct message is decoded only once."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import Raw
from xxhash import xxh3_64_intdigest

from sqz_sim.core.serving import variant_of
from sqz_sim.readers.anthropic_usage import refusal_of
from sqz_sim.readers.api_log.content import MALFORMED, Block, BlockMaker, Message, Parsed
from sqz_sim.readers.api_log.openings import Front, front_of
from sqz_sim.readers.api_log.records import SESSION_ID, Blobs, Record, Request, records_of, session_in
from sqz_sim.readers.api_log.responses import Response, response_of
from sqz_sim.readers.api_log.threads import LoggedCall, Threader
from sqz_sim.readers.bare_calls import steps_by_size
from sqz_sim.readers.counts import counted
from sqz_sim.readers.models import answering_model, first_known_host, host_prefix
from sqz_sim.readers.openai_usage import AnyUsage
from sqz_sim.readers.source import Source
from sqz_sim.trace import Kind
from sqz_sim.trace.builder.conversation import Origin, Step

T = TypeVar("T")

_UNBILLED_PATH = re.compile(r"/(?:count_tokens|count-tokens|input_tokens|embeddings|moderations)\b")
_BLOB_REFERENCE = re.compile(rb'\{\s*"__claude_tap_blob_ref__".*?"hash"\s*:\s*"([^"]+)"', re.DOTALL)
_REDACTED = re.compile(r"\W*redacted(?:-by-\w+)?\W*", re.IGNORECASE)
# No tokenizer comes near this, so usage that implies it was made up by a stand-in server.
_IMPOSSIBLE_BYTES_A_TOKEN = 50


class CallLog:
    """The calls of one file, or of several that hold one call each."""

    def __init__(self) -> None:
        self._calls: list[LoggedCall] = []
        self._bare: dict[str, Step] = {}
        """Calls whose messages were redacted."""
        self._maker = BlockMaker()
        self._blobs: Blobs = {}
        self._messages: dict[tuple[int, int], Parsed] = {}
        self._fronts: dict[tuple[int, ...], Front] = {}
        self._leads: dict[str | None, dict[int, Message]] = {}
        """The opening messages of each response's request, which a request that continues it keeps."""

    def add(self, source: Source) -> None:
        records, self._blobs = records_of(source)
        for record in records:
            try:
                self.add_record(record.record or record)
            except MALFORMED:
                source.skip()

    def add_record(self, record: Record) -> None:
        call = self._call(record)
        if call and not _is_redacted(call.prompt):
            self._calls.append(call)
        elif call:
            # LiteLLM's trace is the session if the client names one, and else the call's own.
            step = _bare_step(call, call.session or session_in(record.end_user) or str(record.trace_id or ""))
            self._bare[step.key] = step

    def is_from_a_stand_in(self) -> bool:
        """Judged by the opening and a user's newest text alone, since a provider may clear or summarise the rest."""
        size = tokens = 0
        for call in self._calls:
            if call.usage:
                opening = call.front.opening
                size += len(opening.system) + sum([tool.size for tool in opening.tools])
                size += sum(block.item.size for block in call.prompt[-1:] if block.item.kind is Kind.USER)
                tokens += call.usage.prompt
        return tokens * _IMPOSSIBLE_BYTES_A_TOKEN < size

    def steps(self) -> list[Step]:
        if self.is_from_a_stand_in():
            for call in self._calls:
                call.model, call.usage, call.passes = call.asked_model or call.model, None, []
        return Threader(self._calls, self._maker.delegated).steps() + steps_by_size(self._bare.values())

    def _call(self, record: Record) -> LoggedCall | None:
        """None for other traffic, and for a call that was refused or never reached a provider."""
        envelope = record.request or record
        request = envelope.body or envelope
        if isinstance(request, str) and request.startswith("{"):
            request = msgspec.json.decode(request, type=Request)
        if not isinstance(request, Request) or _UNBILLED_PATH.search(envelope.url or envelope.path or ""):
            return None
        messages = request.input if request.messages is None else request.messages
        if (messages is None and not request.contents) or (response := response_of(record.response)) is None:
            return None
        if messages is None:
            raise TypeError("a call to an API that is not read")
        if record.status != "failure" and response.usage is None:
            response.id, response.usage = response.id or (record.id and str(record.id)), record.usage_beside()
        usage = response.usage.counts() if response.usage else None
        if record.reached_no_provider() or (record.status == "failure" and not counted(usage)):
            return None
        if isinstance(messages, str):
            messages = [Raw(msgspec.json.encode({"role": "user", "content": messages}))]
        if record.model_parameters and not request.tools:
            request.tools = record.model_parameters.tools

        continues = request.previous_response_id
        lead, prompt = self._prompt(messages, opens=not continues)
        lead = self._leads.get(continues, {}) if continues else lead
        self._leads[response.id] = lead
        front = self._front(request, lead)
        said = msgspec.convert(response.messages(), list[Message])
        reply = [block for message in said for block in self._maker.parse(message).blocks]
        searches = (response.usage and response.usage.searches()) or sum(message.is_web_search for message in said)
        # A LiteLLM proxy answers in the name of the alias that was asked for.
        answered = response.model if response.model != record.model_group else None
        return LoggedCall(
            time_ms=record.started_ms(), model=answering_model(request.model, answered) or "unknown",
            session=record.session or _session(request), folder=self._maker.items.cwd, front=front, prompt=prompt,
            continues=continues, is_warm_up=request.generate is False, response_id=response.id, reply=reply,
            usage=usage if counted(usage) else None, cut_off=response.cut_off,
            passes=(response.usage and response.usage.iterations) or [], variant=_variant(record, request, response),
            asked_model=request.model, searches=searches, triggers=response.triggers(),
            refusal=refusal_of(response.stop_reason, response.stop_details),
        )  # fmt: skip

    def _prompt(self, messages: list[Raw], opens: bool) -> tuple[dict[int, Message], list[Block]]:
        """The messages that belong to the opening, by their hash, and the blocks after them."""
        lead: dict[int, Message] = {}
        blocks: list[Block] = []
        known, uses, latest_calls = self._messages, self._maker.items.uses, 0
        for raw in messages:
            spelling = xxh3_64_intdigest(raw)
            # Some gateways number calls from 0 in every reply, so equal results can answer different calls.
            if (parsed := known.get(key := (spelling, latest_calls))) is None:
                parsed = known[key] = self._maker.parse(self._decoded(raw, Message))
            if parsed.uses:
                uses.update(parsed.uses)
                latest_calls = spelling
            if parsed.message and opens and not blocks:
                lead[spelling] = parsed.message
            else:
                blocks += parsed.blocks
        return lead, blocks

    def _front(self, request: Request, lead: dict[int, Message]) -> Front:
        stated = request.system, request.instructions, request.tools
        if (front := self._fronts.get(key := (*map(xxh3_64_intdigest, stated), *lead))) is None:
            system, instructions, tools = (self._decoded(raw, object) if raw else None for raw in stated)
            front = front_of(
                [system, instructions, *(message.content for message in lead.values())],
                [tools, *(message.tools for message in lead.values())],
            )
            # Requests whose billing lines alone differ share one front.
            front = self._fronts[key] = self._fronts.setdefault((hash(front.opening), front.defers_tools), front)
            self._maker.note_folder(front.opening.system)
        return front

    def _decoded(self, raw: Raw, shape: type[T]) -> T:
        if reference := _BLOB_REFERENCE.match(memoryview(raw)):
            raw = self._blobs[reference[1].decode()]
        return msgspec.json.decode(bytes(raw).decode(errors="replace"), type=shape)


def _is_redacted(prompt: list[Block]) -> bool:
    contents = (block.item.content for block in prompt)
    texts = (content.decode() if isinstance(content, bytes) else content for content in contents)
    return bool(prompt) and all(isinstance(text, str) and _REDACTED.fullmatch(text) for text in texts)


def _bare_step(call: LoggedCall, session: str) -> Step:
    return Step(
        origin=Origin("api", session=session), key=f"{call.response_id}/{call.time_ms}/{call.usage}",
        reply_id=call.response_id, model=call.model, time_ms=call.time_ms, usage=call.usage,
        variant=call.variant, searches=call.searches,
    )  # fmt: skip


def _session(request: Request) -> str:
    """Only an id is taken, since these fields can hold anything."""
    named: Any = request.metadata.get("user_id") if isinstance(request.metadata, dict) else None
    cache_key = SESSION_ID.match(str(request.prompt_cache_key))
    return session_in(named) or (cache_key[1] if cache_key else "")


def _variant(record: Record, request: Request, response: Response) -> str:
    envelope, usage = record.request or record, response.usage or AnyUsage()
    address = record.upstream_base_url or record.api_base or envelope.url or ""
    host = first_known_host(address, record.custom_llm_provider, host_prefix(request.model))
    asked_tier = request.service_tier if request.service_tier != "standard_only" else None
    return variant_of(host, response.service_tier or usage.service_tier or asked_tier, usage.speed, usage.inference_geo)
