"""The items of OpenAI's Responses API, which Codex's rollouts hold as they were sent."""

import contextlib
import re
from typing import Any

import msgspec
from msgspec import Struct

from sqz_sim.readers.codex_tools import Output, script_use, unwrap
from sqz_sim.readers.counts import has_search_fee
from sqz_sim.readers.tool_calls import describe
from sqz_sim.trace import Action, Kind, digest
from sqz_sim.trace.builder.conversation import Item, call_item, result_item, text_item, utf8_size
from sqz_sim.trace.builder.tool_use import UNKNOWN_USE, ToolUse

_CALLS = frozenset({"function_call", "custom_tool_call", "local_shell_call", "tool_search_call"})
_MEDIA = re.compile(r"(image)|video|audio|file|document|media")
_CUT = "…truncated…".encode()
_INSTRUCTIONS = re.compile(r"<user_instructions>|# AGENTS\.md instructions|<system-reminder>\n.{0,200}\n# claudeMd\n")
_CONTEXT_STARTS = ("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<system-reminder>")
_SUMMARY_STARTS = ("Another language model started to solve", "This session is being continued from")
_AGENT_ID = re.compile(r'"agent_id":\s*"([^"]+)"')
_WRAPPED = frozenset({Action.READ, Action.SEARCH, Action.EDIT, Action.SHELL})


class ResponseItem(Struct, gc=False):
    type: str = "message"
    role: str | None = None
    content: Any = None
    name: str | None = None
    namespace: str | None = None
    call_id: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Any = None
    tools: Any = None
    execution: str | None = None

    @property
    def by_model(self) -> bool:
        """Whether it came in a response, as the results of the provider's own tools do."""
        kind = self.type
        return kind == "reasoning" or kind.endswith("_call") or self.role == "assistant" or self.execution == "server"

    @property
    def is_web_search(self) -> bool:
        return self.type == "web_search_call" and has_search_fee(self.action)


class ItemMaker:
    """Takes items in order, since a result means what its call says."""

    def __init__(self) -> None:
        self.cwd = ""
        self.uses: dict[str | None, ToolUse] = {}

    def items(self, item: ResponseItem, limit_bytes: int = 0) -> list[Item]:
        """With `limit_bytes`, the model received a longer result without its middle."""
        kind = item.type
        if kind in _CALLS:
            arguments = parsed_arguments(item.arguments or item.input or item.action)
            tool = with_server(item.namespace, item.name or kind.removesuffix("_call"))
            return [self.call(item.call_id, tool, arguments)]
        if kind == "reasoning":
            return [Item(Kind.THINKING)]
        if kind.endswith("_output"):
            if item.tools is not None:
                return self.result(item.call_id, _as_text(item.tools))
            return self.result(item.call_id, item.output, limit_bytes)
        if kind == "message" or kind == "agent_message":
            text, opaque = text_and_opaque(item.content)
            return [message_item(item.role, text), *opaque]
        if kind.endswith("_call"):
            # The provider ran this tool, and what it found is in later prompts but not in the log.
            return [call_item(ToolUse(kind.removesuffix("_call"), Action.OTHER), item.action)]
        return [Item(Kind.SUMMARY)] if kind.startswith("compaction") else []

    def call(self, call_id: str | None, tool: str, arguments: Any) -> Item:
        is_script = tool == "exec" and isinstance(arguments, str)
        use = script_use(tool, arguments, self.cwd) if is_script else describe(tool, arguments, self.cwd)
        self.uses[call_id] = use
        return call_item(use, arguments)

    def result(self, call_id: str | None, content: Any, limit_bytes: int = 0) -> list[Item]:
        use = self.uses.get(call_id, UNKNOWN_USE)
        text, opaque = text_and_opaque(content)
        if 0 < limit_bytes < utf8_size(text):
            data, half = text.encode(), limit_bytes // 2
            text = (data[:half] + _CUT + data[len(data) - half :]).decode(errors="ignore")
        output = unwrap(text) if use.action in _WRAPPED else Output()
        if output.unfinished or (opaque and use.action in _WRAPPED):
            # Part of an output shows no whole view and no finished edit, and equal captions are not equal pictures.
            use = ToolUse(use.tool, Action.SHELL, command=use.command, arguments=use.arguments)
        item = result_item(use, text, output.failed, output.body)
        if use.action is Action.DELEGATE and (agent := _AGENT_ID.search(text)):
            item.digest = digest(agent[1])
        return [item, *opaque]


def with_server(namespace: str | None, tool: str) -> str:
    """An MCP server's tools come in its namespace, and may have any name, such as `read`."""
    if not namespace or not namespace.startswith("mcp__") or tool.startswith("mcp__"):
        return tool
    return f"{namespace.rstrip('_')}__{tool.lstrip('_')}"


def parsed_arguments(arguments: Any) -> Any:
    """Arguments arrive as JSON in a string, which a model can get wrong, or as free text."""
    if isinstance(arguments, str) and arguments.startswith("{"):
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(arguments)
    return arguments


def text_and_opaque(content: Any) -> tuple[str, list[Item]]:
    """The text of a string or a list of parts, and an item for each image or other medium among them."""
    if isinstance(content, str):
        return content, []
    texts, opaque = [], []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict):
            if isinstance(text := part.get("text") or part.get("content"), str):
                texts.append(text)
            elif kind := media_kind(str(part.get("type"))):
                opaque.append(Item(kind))
            elif part and "type" not in part and not part.keys() & {"text", "content"}:
                # A tool's result that was logged before it was turned into JSON.
                texts.append(_as_text(part))
    return "".join(texts), opaque


def media_kind(part_type: str) -> Kind | None:
    """Hosts name such parts in many ways: `image_url`, `input_audio`, `video_url`. Their bytes are no measure."""
    found = _MEDIA.search(part_type)
    return None if found is None else Kind.IMAGE if found[1] else Kind.DOCUMENT


def _as_text(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def message_item(role: str | None, text: str) -> Item:
    item = text_item(_message_kind(role, text), text)
    item.instructions = item.kind is Kind.REMINDER and bool(_INSTRUCTIONS.match(text))
    return item


def _message_kind(role: str | None, text: str) -> Kind:
    if role == "assistant":
        return Kind.ASSISTANT
    if text.startswith(_SUMMARY_STARTS):
        return Kind.SUMMARY
    return Kind.REMINDER if role in ("developer", "system") or text.startswith(_CONTEXT_STARTS) else Kind.USER
