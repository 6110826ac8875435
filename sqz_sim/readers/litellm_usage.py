"""The counts that LiteLLM logs beside a call, in its spend logs and in what it gives to logging callbacks."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sqz_sim.readers.openai_usage import AnyUsage


class _Costs(Struct, gc=False):
    service_tier: str | None = None


class Metadata(Struct, gc=False):
    usage_object: AnyUsage | None = None
    additional_usage_values: AnyUsage | None = None
    cost_breakdown: _Costs | None = None

    def usage(self, prompt: int | None, completion: int | None, total: int | None) -> AnyUsage:
        """The record's own three counts serve where the details lack them."""
        stated = self.usage_object or self.additional_usage_values or AnyUsage()
        tier = (self.cost_breakdown and self.cost_breakdown.service_tier) or stated.service_tier
        if stated.prompt_tokens or stated.input_tokens:
            return replace(stated, service_tier=tier)
        return replace(
            stated, service_tier=tier, prompt_tokens=prompt, completion_tokens=completion, total_tokens=total
        )


def is_true(flag: Any) -> bool:
    """LiteLLM stores Python's spelling of a flag as text."""
    return str(flag).lower() == "true"
