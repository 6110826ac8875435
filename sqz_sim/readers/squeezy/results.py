"""Tool results as they would be without Squeezy's receipts, step budget and masking, and the bytes that this adds."""

import contextlib
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sqz_sim.readers.squeezy.records import Size
from sqz_sim.trace import Action, Kind, digest
from sqz_sim.trace.builder.conversation import Item, result_item, utf8_size
from sqz_sim.trace.builder.tool_use import ToolUse

_CLEARED = "[Old tool output cleared"


class _Stub(Struct, gc=False):
    receipt_stub: bool = False
    resident_read: bool = False
    same_as_call_id: str | None = None
    original_output_sha256: str | None = None
    original_model_output_bytes: Size | None = None
    actual_bytes: Size | None = None
    original_status: str | None = None


class _Output(Struct, gc=False):
    status: str = "Success"
    content: Any = None


class _Held(Struct, gc=False):
    item: Item
    restored_bytes: int
    overwritten: bool = False


class Results:
    def __init__(self, run_again: set[str]) -> None:
        """`run_again` has the ids of calls that the model made once more in the same turn."""
        self.restored_bytes = 0
        self._run_again = run_again
        self._originals: dict[str, Item] = {}
        self._held: dict[str, _Held] = {}
        self._views: dict[str, list[_Held]] = {}

    def add(self, call_id: str, use: ToolUse, output: str) -> Item:
        known = self._originals.get(call_id)
        if output.startswith(_CLEARED):
            item = Item(Kind.TOOL_RESULT, utf8_size(output), use)
        elif known and _CLEARED in output:
            item = replace(known)
        else:
            item = self._originals[call_id] = self._restore(call_id, use, output)
        self._held[call_id] = held = _Held(item, 0)
        self._set_sent(held, utf8_size(output))
        if use.action is Action.WRITE and not item.failed:
            for view in self._views.pop(use.path, ()):
                view.overwritten = True
        elif item.view:
            self._views.setdefault(use.path, []).append(held)
        return item

    def forget(self) -> None:
        self._held, self._views, self.restored_bytes = {}, {}, 0

    def mask(self, call_ids: list[str], saved_bytes: int) -> None:
        """The log gives one sum for all the results masked."""
        masked = [self._held[name] for name in call_ids if name in self._held]
        for held in masked:
            self._set_sent(held, max(0, held.item.size - held.restored_bytes - saved_bytes // len(call_ids)))

    def trim(self, call_ids: list[str]) -> list[Item]:
        """Trims are not undone: they lose content, and no default layer would make them again."""
        trimmed = [self._held.pop(name) for name in call_ids if name in self._held]
        self.restored_bytes -= sum(held.restored_bytes for held in trimmed)
        return [held.item for held in trimmed]

    def compare(self, outputs: dict[str, str]) -> list[Item]:
        """Take masks and trims from what a request really sent. Returns the trimmed items."""
        trimmed = []
        for name, output in outputs.items():
            if _CLEARED in output and (held := self._held.get(name)):
                if output.startswith(_CLEARED) and not held.overwritten:
                    trimmed.append(name)
                else:
                    self._set_sent(held, utf8_size(output))
        return self.trim(trimmed)

    def _set_sent(self, held: _Held, size: int) -> None:
        self.restored_bytes += held.item.size - size - held.restored_bytes
        held.restored_bytes = held.item.size - size

    def _restore(self, call_id: str, use: ToolUse, output: str) -> Item:
        parsed, stub = _parse(output)
        if stub.receipt_stub:
            original = self._originals.get(stub.same_as_call_id or "")
            size = stub.original_model_output_bytes
            if stub.resident_read or not (original or size):
                # It stands for a part of an earlier read, or for something else of unknown size.
                return Item(Kind.TOOL_RESULT, utf8_size(output), use, is_pointer=True)
            if original:
                return replace(original, use=use, carried=False)
            return Item(Kind.TOOL_RESULT, size or 0, use, size or 0, digest(stub.original_output_sha256 or ""))
        # Once a held-back result has been fetched again, to restore it too would put it in the baseline twice.
        if stub.actual_bytes and stub.original_status and call_id not in self._run_again:
            failed = stub.original_status != "Success"
            return Item(Kind.TOOL_RESULT, stub.actual_bytes, use, stub.actual_bytes, failed=failed)
        body = _body(use, parsed.content)
        item = result_item(use, output, parsed.status != "Success", body)
        if body:
            # The escapes were sent, and go when the body goes.
            item.body_size = min(item.size, len(msgspec.json.encode(body)))
        return item


def _parse(output: str) -> tuple[_Output, _Stub]:
    parsed, stub = _Output(), _Stub()
    with contextlib.suppress(msgspec.DecodeError, RecursionError):
        parsed = msgspec.json.decode(output, type=_Output)
        stub = msgspec.convert(parsed.content, _Stub)
    return parsed, stub


def _body(use: ToolUse, content: Any) -> str | None:
    """The text of a result without its JSON escapes, which would hide edits, and its timings, which hide repeats."""
    if not isinstance(content, dict) or use.action not in (Action.READ, Action.SEARCH, Action.LOOKUP):
        return None
    text, matches = content.get("content", content.get("stdout")), content.get("matches")
    if isinstance(text, str):
        return text
    if matches and isinstance(matches, list) and all(isinstance(match, dict) for match in matches):
        return "\n".join(f"{match.get('path')}:{match.get('line')}:{match.get('text')}" for match in matches)
    return msgspec.json.encode({key: value for key, value in content.items() if key != "metadata"}).decode()
