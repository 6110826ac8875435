"""What the token counts of many formats have in common."""

import re

from msgspec.structs import replace

from sqz_sim.trace.builder.conversation import Usage

Logged = int | None
"""A count, which a log may give as null."""
_EARLY_OPENCODE = re.compile(r"0\.|1\.[0-3]\.")


def counted(usage: Usage | None) -> bool:
    return usage is not None and usage.prompt + usage.output > 0


def usage_within(prompt: Logged, read: Logged, output: Logged, written: Logged = 0, written_long: Logged = 0) -> Usage:
    """For a log whose prompt count includes the cache's reads and writes, and whose writes include the long ones.
    A gateway may leave either out of the prompt's count, which shows when they do not fit in it."""
    prompt, read, written = prompt or 0, read or 0, written or 0
    uncached = prompt - read if read <= prompt else prompt
    uncached -= written if written <= uncached else 0
    long = min(written, written_long or 0)
    return Usage(uncached, read, written - long, long, output or 0)


def up_to_total(usage: Usage, total: int | None) -> Usage:
    """xAI and Gemini bill reasoning as output, but may count it only in the total."""
    return replace(usage, output=total - usage.prompt) if total and total > usage.prompt + usage.output else usage


def reasoning_is_on_top(opencode_version: str, output: int, reasoning: int) -> bool:
    """Early versions count it inside the output, in their own logs and in trajectories converted from them."""
    return reasoning > output or not _EARLY_OPENCODE.match(opencode_version)


def has_search_fee(action: object) -> bool:
    """Of the things that OpenAI's web search does, opening a page and looking in one are free."""
    return not isinstance(action, dict) or action.get("type", "search") == "search"
