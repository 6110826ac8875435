"""A story's requests, each with its whole prompt as text, and with the product's token count for each block."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from reference_simulator.stories import SKILLS, TOOLS, Front
from sqz_sim.core.rules import ratios_for, rules_for
from sqz_sim.layers.blocks import lots
from sqz_sim.layers.tool_menus import MAX_SHARE_OF_OPENING
from sqz_sim.trace import Kind

MOVED_TOKENS = 200
_KINDS = {"text": Kind.ASSISTANT, "thinking": Kind.THINKING, "tool_use": Kind.TOOL_CALL}


@dataclass(eq=False)
class Block:
    kind: Kind
    text: str
    first: int
    """The request that first sent it."""
    tool: str = ""
    arguments: dict = field(default_factory=dict)
    failed: bool = False
    tokens: int = 0
    framing: int = 0
    """The part of its tokens that no cut removes."""
    position: int = 0
    """For the lookback. A run of calls or of results takes one; thinking keeps its own after it is dropped."""


class Piece(NamedTuple):
    """Part of a prompt as it is sent. `source` is a block, or the name of a part of the opening."""

    source: object
    text: str
    tokens: int


@dataclass
class Request:
    number: int
    model: str
    time_s: float
    usage: dict
    front: Front
    history: list
    new: list
    compacted: bool
    cut: bool
    """A compaction or a rewind took away part of the prompt before."""
    opening: list = field(default_factory=list)
    catalogue: tuple = ()
    """The tools and skills whose definitions the opening holds."""
    tokens_a_byte: float = 0
    lot: float = 0
    reply: list = field(default_factory=list)
    opening_kept: int | None = None
    """The leading tokens of a changed opening that are as they were."""

    @property
    def pieces(self):
        return self.opening + [Piece(block, block.text, block.tokens) for block in self.history]


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def size(pieces):
    return sum(piece.tokens for piece in pieces)


def requests_of(story, trace):
    assert len(trace.threads) == 1
    requests, sent_by, calls, dropped = [], {}, {}, set()
    for number, (lines, reply) in enumerate(story.exchanges()):
        message = reply[0]["message"]
        asked_by = next((line["requestId"] for line in reversed(lines) if "requestId" in line), None)
        lines_before, before = sent_by.get(asked_by, (0, []))
        # What follows the parent's prompt is sent anew, even where an abandoned branch had sent the same.
        new = [_block(line, number, calls) for line in lines[lines_before:]]
        kinds = {block.kind for block in new}
        if Kind.USER in kinds and Kind.TOOL_RESULT not in kinds and not rules_for(message["model"]).keeps_thinking:
            dropped |= {block for block in before + new if block.kind is Kind.THINKING}
        new = _sized([block for block in new if block not in dropped], trace, number, message["model"])
        for previous, block in zip([*before[-1:], *new] if before else [None, *new], new, strict=False):
            in_run = previous in new and previous.kind is block.kind and block.tool
            block.position = (previous.position if previous else 0) + (not in_run and block.kind is not Kind.UNSEEN)
        new = [block for block in new if block.tokens or block.kind is not Kind.THINKING]
        history = [block for block in before if block not in dropped] + new
        sent_by[reply[0]["requestId"]] = len(lines), history
        time_s = datetime.fromisoformat(reply[0]["timestamp"]).timestamp()
        usage, front = story.usage(number, reply), story.fronts[number]
        cut = any(block not in before for last in requests[-1:] for block in last.history)
        requests.append(Request(number, message["model"], time_s, usage, front, history, new, asked_by is None, cut))
        requests[-1].reply = [_block(line, number + 1, {}) for line in reply]
    for request, lot in zip(requests, lots(trace), strict=True):
        request.lot = lot
        request.catalogue = tuple(each for each in TOOLS + SKILLS if not (story.chat.agent and each["name"] == "Task"))
        (_shown_opening if story.captured else _unseen_opening)(request, requests, trace)
        recorded = (count for name, count in request.usage.items() if name.endswith("input_tokens"))
        assert size(request.pieces) == sum(recorded)
    return requests


def _block(line, number, calls):
    content = line["message"]["content"]
    if isinstance(content, str):
        return Block(Kind.SUMMARY if line.get("isCompactSummary") else Kind.USER, content, number)
    part = content[0]
    if part["type"] == "tool_result":
        call = calls[part["tool_use_id"]]
        return Block(Kind.TOOL_RESULT, part["content"], number, call["name"], call["input"], part["is_error"])
    calls[part.get("id")] = part
    return Block(_KINDS[part["type"]], compact(part), number, part.get("name", ""), part.get("input", {}))


def _sized(new, trace, number, model):
    rows = trace.blocks[(trace.blocks["first"] == number) & (trace.blocks["kind"] > Kind.SYSTEM)]
    if rows["kind"][-1] == Kind.UNSEEN:
        new.append(Block(Kind.UNSEEN, "", number))
    for block, (kind, tokens) in zip(new, rows[["kind", "tokens"]].tolist(), strict=True):
        assert block.kind == kind
        block.tokens, block.framing = tokens, ratios_for(rules_for(model).tokenizer).framing_tokens
    return new


def _opening_tokens(trace, number):
    blocks = trace.blocks
    live = blocks[(blocks["kind"] <= Kind.SYSTEM) & (blocks["first"] <= number) & (number < blocks["end"])]
    return [int(live["tokens"][live["kind"] == kind].sum()) for kind in list(Kind)[:3]]


def _rounded_as(theirs, exact):
    """A part of a block has no whole number of tokens. The product's rounding is taken, if that is all it is."""
    assert abs(theirs - exact) <= 3, (theirs, exact)
    return int(theirs)


def _common_start(one, other):
    return [mine for mine, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]


def _shown_opening(request, requests, trace):
    front = request.front
    tools, unseen, system = _opening_tokens(trace, request.number)
    definitions = "".join(map(compact, front.tools))
    request.catalogue, request.tokens_a_byte = front.tools, tools / len(definitions)
    system_a_byte = system / len(front.system + front.volatile)
    volatile = len(front.volatile) * system_a_byte
    volatile = _rounded_as(trace.requests["volatile_tokens"].max() or round(volatile), volatile)
    request.opening = [
        Piece("tools", definitions, tools),
        Piece("system", front.system, unseen + system - volatile),
        Piece("volatile", front.volatile, volatile),
    ]
    before = requests[max(0, request.number - 1)].front
    if before.tools != front.tools:
        same = map(compact, _common_start(before.tools, front.tools))
        kept = len("".join(same)) * request.tokens_a_byte
    elif before != front:
        same = "".join(_common_start(before.volatile, front.volatile))
        kept = tools + unseen + len(front.system + same) * system_a_byte
    else:
        return
    request.opening_kept = _rounded_as(trace.requests["opening_shared_tokens"][request.number], kept)


def _unseen_opening(request, requests, trace):
    """The user's tools file says what the opening holds. A subagent is given no tool to start another."""
    front, tokens = request.front, sum(_opening_tokens(trace, request.number))
    length = len("".join(map(compact, request.catalogue)))
    usual = 1 / ratios_for(rules_for(request.model).tokenizer).definition
    request.tokens_a_byte = min(usual, tokens * MAX_SHARE_OF_OPENING / length)
    tools = round(length * request.tokens_a_byte)
    request.opening = [
        # A label does not say where the text changed, so nothing before it can be counted on.
        Piece("tools", "".join(map(compact, front.tools)) + front.volatile, tools),
        Piece("system", front.system, tokens - tools - MOVED_TOKENS),
        Piece("volatile", front.volatile, MOVED_TOKENS),
    ]
    if requests[max(0, request.number - 1)].front != front:
        request.opening_kept = 0
