"""The settings of each side of a comparison: what both share, with the side's own mode or file laid over it."""

import os
from collections.abc import Mapping
from typing import Any

from sqz_sim.cache.own_policy import mode_names
from sqz_sim.cache.policies import Policy
from sqz_sim.core.datafiles import PathLike, as_path, nearest
from sqz_sim.core.errors import InputError
from sqz_sim.core.plugins import is_reference
from sqz_sim.core.settings import MODES, WHOLE_MODES, Settings
from sqz_sim.engine.config import SettingsLike, as_settings, laid_over, with_layers, with_values, without_agents_keys
from sqz_sim.engine.other_models import on_own_models
from sqz_sim.layers.choice import LayersLike

Side = PathLike | Mapping[str, Any] | Settings | Policy
"""A mode or policy, a config file or a dict like one, or whole settings, which take nothing from the shared ones."""


def both_sides(base: Side, head: Side, settings: SettingsLike, layers: LayersLike | None) -> tuple[Settings, Settings]:
    """Against a config file, `as-recorded` is what the user has today, so it has no layers unless some are named."""
    shared = as_settings(settings, layers)
    against_file = layers is None and not (base in MODES and head in MODES)
    today = on_own_models(with_layers(shared, "none")) if against_file else shared
    before, after = (_side_settings(side, today if side == "as-recorded" else shared) for side in (base, head))
    return before, after


def _side_settings(side: Side, shared: Settings) -> Settings:
    if isinstance(side, Settings):
        return as_settings(side)
    if isinstance(side, Policy) or (is_reference(side) and not os.path.lexists(str(side))):
        return laid_over(shared, {"cache": {"policy": side}})
    if side in mode_names(shared.cache.policy):
        whole = {"cache.subagent_mode": None, "cache.keep_alive_minutes": 0} if side in WHOLE_MODES else {}
        return with_values(without_agents_keys(shared, "cache"), {"cache.mode": side, **whole})
    if isinstance(side, str | os.PathLike):
        path = as_path(side)
        if not (path.suffix or len(path.parts) > 1 or os.path.lexists(path)):
            raise InputError(f"`{side}` is neither a cache mode nor a config file. {nearest(str(side), list(MODES))}")
    elif not isinstance(side, Mapping):
        raise InputError("A side is a cache mode's name, a policy or settings.")
    return laid_over(shared, side)
