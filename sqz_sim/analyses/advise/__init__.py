"""`advise`: what to change, starting from the recorded cache windows and no layers."""

from typing import TYPE_CHECKING

from sqz_sim.analyses.advise import options
from sqz_sim.analyses.advise.result import Advice
from sqz_sim.analyses.load.transcripts import Paths, Transcripts, loaded
from sqz_sim.analyses.replay import driver_for
from sqz_sim.core.settings import Settings
from sqz_sim.core.workers import Workers, using
from sqz_sim.engine.config import SettingsLike, as_settings, every_choice, with_values
from sqz_sim.engine.result import LIST_PRICES
from sqz_sim.layers.choice import Wanted
from sqz_sim.pricing.own_prices import own_prices
from sqz_sim.pricing.schedule import usd
from sqz_sim.pricing.tables import price_source
from sqz_sim.trace.selection import Selection

if TYPE_CHECKING:
    from sqz_sim.engine.driver import Driver


def advise(
    transcripts: Transcripts | Paths = None,
    *,
    layers: Wanted | None = None,
    settings: SettingsLike = None,
    select: Selection | None = None,
    model: str | None = None,
    workers: Workers | int | None = None,
) -> Advice:
    """Choose changes on the earlier half of the sessions, and measure what they save on the later half.

    `settings` gives the assumptions, such as the share of a capped result that comes back. Nothing is written.
    Your own layers and policy are tried too, whether `settings` or `layers` gives them.
    """
    settings = as_settings(settings, layers)
    with using(workers) as pool:
        transcripts = loaded(transcripts, model, only_for=every_choice(settings), workers=pool)
        return _advice(driver_for(transcripts, transcripts.index(select, needs_requests=True), pool), settings)


def _advice(driver: "Driver", settings: Settings) -> Advice:
    from sqz_sim.analyses.advise.bills import Bills
    from sqz_sim.analyses.advise.halves import Halves
    from sqz_sim.analyses.advise.search import Search, cache_candidates
    from sqz_sim.engine.inputs import inputs_of, unpriced_models

    today, index = with_values(settings, options.today(settings)), driver.index
    bills = Bills(driver, cache_candidates(today))
    before = bills.of(today)
    halves = Halves(bills.threads, before)
    search = Search(bills, halves, today)
    if halves.enough:
        search.run()
    after = bills.of(search.settings)
    inputs = inputs_of(bills.slices, index)
    priced = inputs.unpriced_requests < index.billed.sum()
    return Advice(
        verdict="too little data" if not halves.enough else "change" if search.changes else "keep",
        earlier=halves.earlier.sample,
        later=halves.later.sample,
        changes=search.changes,
        total=halves.estimate(before - after) if search.changes else None,
        lossy=search.lossy,
        passed_over=search.passed_over,
        settings=options.today(settings) | search.taken,
        today_usd=usd(sum(before.tolist())) if priced else None,
        advised_usd=usd(sum(after.tolist())) if priced else None,
        unjudged_threads=bills.threads["thread"].count() - halves.earlier.sample.threads - halves.later.sample.threads,
        skipped_lines=index.skipped_lines(),
        unpriced_models=unpriced_models(bills.slices),
        inputs=inputs,
        assumptions=[LIST_PRICES, "The agent would have acted the same after each change."],
        price_source=price_source(),
        price_date=own_prices().checked.isoformat(),
    )
