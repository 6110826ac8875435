"""`explain`: a layer's largest changes, with their place in the logs and some of their text."""

from typing import TYPE_CHECKING

from sqz_sim.analyses.load.transcripts import Paths, Transcripts, loaded
from sqz_sim.analyses.replay import driver_for
from sqz_sim.core.errors import InputError
from sqz_sim.core.settings import Settings
from sqz_sim.core.workers import Workers, using
from sqz_sim.engine.config import SettingsLike, as_settings, with_layers
from sqz_sim.engine.spec import Spec
from sqz_sim.layers.choice import LayersLike
from sqz_sim.layers.sections import enabled_layers
from sqz_sim.trace.selection import Selection

if TYPE_CHECKING:
    import polars as pl


def explain(
    transcripts: Transcripts | Paths = None,
    layer: LayersLike | None = None,
    *,
    top: int = 10,
    settings: SettingsLike = None,
    select: Selection | None = None,
    model: str | None = None,
    workers: Workers | int | None = None,
) -> "pl.DataFrame":
    """The largest changes of a layer, or of each that the settings enable, alone and under their cache mode.

    The frame holds paths and text from the logs. A store has neither, so there those columns are null.
    """
    if not (isinstance(top, int) and top > 0):
        raise InputError(f"top={top!r}: not a number of changes. Give 1 or more.")
    chosen = as_settings(settings, layer)
    if not (layers := enabled_layers(chosen)):
        raise InputError("No layer is enabled, so there is nothing to explain. Name one.")
    with using(workers) as pool:
        logs = loaded(transcripts, model, only_for=each_alone(chosen), workers=pool)
        driver = driver_for(logs, select, pool)
        specs = [
            Spec(prices=driver.recorded, cache=chosen.cache.mode, layers=(each,), settings=chosen, largest_changes=top)
            for each in layers
        ]
        changes = driver.run(specs).changes
    from sqz_sim.analyses.explain.excerpts import with_excerpts

    return with_excerpts(changes, top, logs, layers)


def each_alone(settings: Settings) -> list[Settings]:
    return [with_layers(settings, [layer.name]) for layer in enabled_layers(settings)]
