"""Tokens for text that a layer adds, in the tokenizer of the recorded model."""

from sqz_sim.core.rules import TokenRatios, ratios_for, rules_for
from sqz_sim.trace import Trace


def ratios_at(trace: Trace, request: int) -> TokenRatios:
    return ratios_for(rules_for(trace.name(trace.requests["model"][request])).tokenizer)


def prose_tokens(trace: Trace, request: int, size: int) -> int:
    return round(size / ratios_at(trace, request).prose)
