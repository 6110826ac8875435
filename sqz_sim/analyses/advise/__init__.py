"""`advise`: which of the agent's own settings to change, starting from the recorded cache windows and no layers."""

import re

from sqz_sim.analyses.advise.result import Advice
from sqz_sim.analyses.load.transcripts import Paths, Transcripts, loaded
from sqz_sim.analyses.replay import driver_for
from sqz_sim.core.errors import InputError
from sqz_sim.core.workers import Workers, using
from sqz_sim.engine.config import SettingsLike, as_settings, every_choice
from sqz_sim.layers.choice import LayersLike
from sqz_sim.trace.selection import Selection


def advise(
    transcripts: Transcripts | Paths = None,
    *,
    target: str | float | None = None,
    layers: LayersLike | None = None,
    settings: SettingsLike = None,
    select: Selection | None = None,
    model: str | None = None,
    workers: Workers | int | None = None,
) -> Advice:
    """Find the changes to each agent's settings that would have saved most, in order of risk.

    With a `target` such as `"30%"` or `0.3`, the plan is the least risky that saves so much, or else the best there is.
    `settings` gives the assumptions, such as the share of a capped result that comes back. Nothing is written.
    Your own layers and policy are tried too, whether `settings` or `layers` gives them.
    """
    wanted, settings = target_share(target), as_settings(settings, layers)
    with using(workers) as pool:
        transcripts = loaded(transcripts, model, only_for=every_choice(settings), workers=pool)
        driver = driver_for(transcripts, select, pool)
        from sqz_sim.analyses.advise.search import search

        return search(driver, settings, wanted)


def target_share(target: str | float | None) -> float | None:
    """Text needs its percent sign, since a bare number could be a share, a percentage or dollars."""
    if target is None:
        return None
    percent = re.fullmatch(r"\s*(\d{1,3}(?:\.\d*)?|\.\d+) ?%\s*", str(target))
    share = float(percent[1]) / 100 if percent else target
    if not (isinstance(share, float) and 0 < share <= 1):
        raise InputError(f"--target `{target}`: not a share of the bill. Write it as 30%, above 0 and up to 100%.")
    return share
