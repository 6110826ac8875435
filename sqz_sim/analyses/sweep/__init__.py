"""`sweep`: the same transcripts under every combination of some settings' values."""

from collections.abc import Iterable, Mapping
from typing import Any

from sqz_sim.analyses.load.transcripts import Paths, Transcripts, loaded
from sqz_sim.analyses.replay import driver_for
from sqz_sim.analyses.sweep.grid import Grid
from sqz_sim.analyses.sweep.result import Sweep
from sqz_sim.core.datafiles import PathLike
from sqz_sim.core.workers import Workers, using
from sqz_sim.engine.config import SettingsLike, as_settings
from sqz_sim.layers.choice import LayersLike
from sqz_sim.pricing.tables import RECORDED
from sqz_sim.trace.selection import Selection


def sweep(
    transcripts: Transcripts | Paths = None,
    values: Mapping[str, Iterable[Any]] | None = None,
    *,
    layers: LayersLike | None = None,
    prices: PathLike = RECORDED,
    settings: SettingsLike = None,
    select: Selection | None = None,
    model: str | None = None,
    show_paths: bool = False,
    workers: Workers | int | None = None,
) -> Sweep:
    """Replay transcripts at every combination of `values`, under the configured mode, and find the cheapest.

    `values` go by the settings' dotted names, such as `{"cache.keep_alive_minutes": [0, 30, 60]}`. The key
    `prices` takes price tables. A layer that is off is turned on if any of its settings is swept.
    """
    grid = Grid(as_settings(settings, layers), values or {}, prices)
    with using(workers) as pool:
        transcripts = loaded(transcripts, model, show_paths=show_paths, only_for=grid.settings(), workers=pool)
        driver = driver_for(transcripts, select, pool)
        from sqz_sim.analyses.sweep.replays import replay_grid

        return replay_grid(driver, grid, show_paths)
