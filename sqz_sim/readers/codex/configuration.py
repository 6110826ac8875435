"""What is in force at a line of a rollout: the model, its host and tier, and the limit on a tool's output."""

from sqz_sim.core.serving import variant_of
from sqz_sim.readers.codex.lines import ItemNotes, Payload, ThreadSettings

# Early versions name no model. This id has OpenAI's cache rules and no price.
UNKNOWN_MODEL = "codex-unknown-model"

# Codex counts four bytes as a token, and lets a result exceed its limit by a fifth before it cuts the middle out.
_BYTES_A_TOKEN = 4
_BYTES_A_UNIT_OF_LIMIT = {"tokens": 4.8, "bytes": 1.2}
# The limit of its current models, 10,000 tokens, for versions that log none.
_USUAL_LIMIT_BYTES = 48_000


class Configuration:
    def __init__(self) -> None:
        self.model = UNKNOWN_MODEL
        self._host: str | None = None
        self._tier: str | None = None
        self._limit_bytes = _USUAL_LIMIT_BYTES

    def see_context(self, context: Payload) -> None:
        self.model = context.model or self.model
        self._host, self._tier = context.model_provider or self._host, context.service_tier or self._tier
        if (policy := context.truncation_policy) and policy.mode in _BYTES_A_UNIT_OF_LIMIT and policy.limit > 0:
            self._limit_bytes = int(_BYTES_A_UNIT_OF_LIMIT[policy.mode] * min(policy.limit, 2**30))

    def see_settings(self, settings: ThreadSettings) -> None:
        """These are complete, so one with no tier ends the tier before it."""
        self.model = settings.model or self.model
        self._host, self._tier = settings.model_provider_id or self._host, settings.service_tier

    def variant(self) -> str:
        return variant_of(self._host, self._tier)

    def limit_bytes(self, notes: ItemNotes | None) -> int:
        """An item's own limit already has the extra fifth."""
        own = notes and (notes.history_truncation_token_limit or notes.fallback_token_limit_override)
        return own * _BYTES_A_TOKEN if own else self._limit_bytes
