"""OpenCode's counts, which its own logs and trajectories converted from them hold."""

import re

_REASONING_INSIDE_OUTPUT = re.compile(r"0\.|1\.[0-3]\.")


def reasoning_is_on_top(version: str, output: int, reasoning: int) -> bool:
    """Early versions count reasoning inside the output."""
    return reasoning > output or not _REASONING_INSIDE_OUTPUT.match(version)
