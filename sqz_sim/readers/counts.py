"""What the token counts of many formats have in common."""

import re

from msgspec.structs import replace

from sqz_sim.trace.builder.conversation import Usage

_EARLY_OPENCODE = re.compile(r"0\.|1\.[0-3]\.")


def counted(usage: Usage | None) -> bool:
    return usage is not None and usage.prompt + usage.output > 0


def usage_within(prompt: int, read: int, output: int, written: int = 0, written_long: int = 0) -> Usage:
    """For a log whose prompt count includes the cache's reads and writes, and whose writes include the long ones.
    A gateway may leave either out of the prompt's count, which shows when they do not fit in it."""
    uncached = prompt - read if read <= prompt else prompt
    uncached -= written if written <= uncached else 0
    long = min(written, written_long)
    return Usage(uncached, read, written - long, long, output)


def up_to_total(usage: Usage, total: int | None) -> Usage:
    """xAI and Gemini bill reasoning as output, but may count it only in the total."""
    return replace(usage, output=total - usage.prompt) if total and total > usage.prompt + usage.output else usage


def reasoning_is_on_top(opencode_version: str, output: int, reasoning: int) -> bool:
    """Early versions count it inside the output, in their own logs and in trajectories converted from them."""
    return reasoning > output or not _EARLY_OPENCODE.match(opencode_version)
