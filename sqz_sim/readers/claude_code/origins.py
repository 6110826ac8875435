"""Whose conversation a line belongs to, and what is known of that conversation's tools."""

from sqz_sim.readers.agents import version_numbers
from sqz_sim.readers.claude_code.lines import Line
from sqz_sim.trace import ThreadKind
from sqz_sim.trace.builder.conversation import Origin

MAIN = ""
"""A line's speaker is the main agent, or else one subagent."""

_DEFERS_FROM, _LOGS_IT_FROM = (2, 1, 69), (2, 1, 91)
_ALWAYS_DEFERRED = ("mcp__", "TodoWrite", "TaskCreate", "WebFetch", "WebSearch")


def speaker_of(line: Line, within: str = "") -> str:
    return f"{within}/{line.agent_id or line.stream_agent or ''}" if line.is_sidechain or line.stream_agent else MAIN


class Origins(dict[tuple[str | None, str], Origin]):
    """By session and speaker."""

    def of(self, line: Line, speaker: str) -> Origin:
        """A headless run gives its version and folder only once, as it starts, and a total gives neither."""
        session = line.session_id or line.stream_session
        origin = self.get((session, speaker))
        if origin is None:
            kind = ThreadKind.SUBAGENT if speaker else ThreadKind.MAIN
            origin = Origin("claude-code", session=session or "", kind=kind, subagent=speaker.partition("/")[2])
            self[session, speaker] = origin
        if not origin.version:
            main = self.get((session, MAIN), origin)
            origin.version = line.version or line.stream_version or main.version
            origin.project = origin.project or line.cwd or main.project
        return origin

    def start_run(self, line: Line) -> Origin:
        origin = self.of(line, MAIN)
        names = [name for name in line.tools if isinstance(name, str)] if isinstance(line.tools, list) else []
        origin.tool_names = tuple(dict.fromkeys([*origin.tool_names, *names]))
        return origin

    def note_deferral(self, is_logged: bool, called: set[str]) -> None:
        """A main thread's call that would have needed a load, in a log with none, shows that tools were sent whole."""
        sent_whole = any(tool.startswith(_ALWAYS_DEFERRED) for tool in called)
        for (session, _), origin in self.items():
            listed = self.get((session, MAIN), origin).tool_names
            is_likely = "ToolSearch" in listed if listed else _defers_unseen(origin)
            origin.defers_tools = is_logged or (is_likely and not sent_whole)


def _defers_unseen(origin: Origin) -> bool:
    """Claude Code deferred tools by default before its logs said so, and a subagent's log may still not say."""
    version = version_numbers(origin.version)
    return version >= _DEFERS_FROM and (version < _LOGS_IT_FROM or origin.kind is ThreadKind.SUBAGENT)
