"""The settings of each side of a comparison: what both share, with the side's own mode or file laid over it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from sqz_sim.core.datafiles import PathLike, as_path, nearest
from sqz_sim.core.errors import InputError
from sqz_sim.core.settings import MODES, WHOLE_MODES, Settings
from sqz_sim.engine.config import SettingsLike, as_settings, laid_over, with_layers, with_values

Side = PathLike | Mapping[str, Any] | Settings
"""A mode's name, a config file or a dict like one, or whole settings, which take nothing from the shared ones."""


def both_sides(
    base: Side, head: Side, settings: SettingsLike, layers: Sequence[str] | None
) -> tuple[Settings, Settings]:
    """Against a config file, `as-recorded` is what the user has today, so it has no layers unless some are named."""
    shared = with_layers(as_settings(settings), layers)
    against_file = layers is None and not (base in MODES and head in MODES)
    today = with_layers(shared, "none") if against_file else shared
    before, after = (_side_settings(side, today if side == "as-recorded" else shared) for side in (base, head))
    return before, after


def _side_settings(side: Side, shared: Settings) -> Settings:
    if isinstance(side, Settings):
        return as_settings(side)
    if side in MODES:
        whole = {"cache.subagent_mode": None, "cache.keep_alive_minutes": 0} if side in WHOLE_MODES else {}
        return with_values(shared, {"cache.mode": side, **whole})
    if isinstance(side, str | os.PathLike):
        path = as_path(side)
        if not (path.suffix or len(path.parts) > 1 or os.path.lexists(path)):
            raise InputError(f"`{side}` is neither a cache mode nor a config file. {nearest(str(side), list(MODES))}")
    elif not isinstance(side, Mapping):
        raise InputError("A side is a cache mode's name or settings. Use `replay` for a policy of your own.")
    return laid_over(shared, side)
