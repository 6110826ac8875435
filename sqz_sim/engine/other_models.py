"""`[models]`: what moving part of the work to another model saves, and how little it would take to lose that."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from sqz_sim.core.settings import ModelSettings, Settings
from sqz_sim.engine.config import without_agents_keys
from sqz_sim.engine.result import ModelChange

if TYPE_CHECKING:
    from sqz_sim.engine.amounts import Amounts


def named_models(settings: Settings) -> dict[str, str]:
    """By the setting's dotted name."""
    found = {f"models.{role}": model for role, model in asdict(settings.models).items()}
    for agent, own in settings.agents.items():
        found |= {f"agents.{agent}.models.{role}": model for role, model in own.get("models", {}).items()}
    return {name: model for name, model in found.items() if model}


def on_own_models(settings: Settings) -> Settings:
    return replace(without_agents_keys(settings, "models"), models=ModelSettings())


def model_change(models: Iterable[tuple[str, str]], own: "Amounts", other: "Amounts") -> ModelChange:
    """`own` and `other` are one scenario's amounts without the change and with it."""
    saved, added = own.cost - other.cost, other - own
    moved = added.moved_requests
    return ModelChange(
        models=dict(models),
        saved_usd=own.dollars(saved),
        requests=moved,
        erased_by_requests=-(-saved * moved // added.moved_cost) if saved > 0 < added.moved_cost else None,
        oversize_requests=max(0, added.oversize_requests),
    )
