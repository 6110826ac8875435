"""`advise`: what to change, starting from the recorded cache windows and no layers."""

from sqz_sim.analyses.advise import options
from sqz_sim.analyses.advise.bills import Bills
from sqz_sim.analyses.advise.halves import Halves
from sqz_sim.analyses.advise.result import Advice
from sqz_sim.analyses.advise.search import Search, cache_candidates
from sqz_sim.analyses.load.transcripts import Paths, Transcripts, load
from sqz_sim.analyses.replay import price_tables
from sqz_sim.core.workers import Workers, using
from sqz_sim.engine.config import SettingsLike, as_settings, with_values
from sqz_sim.engine.summary import LIST_PRICES, inputs_of
from sqz_sim.pricing.own_prices import own_prices
from sqz_sim.pricing.schedule import usd
from sqz_sim.pricing.tables import price_source
from sqz_sim.trace.selection import Selection


def advise(
    transcripts: Transcripts | Paths = None,
    *,
    settings: SettingsLike = None,
    select: Selection | None = None,
    workers: Workers | int | None = None,
) -> Advice:
    """Choose changes on the earlier half of the sessions, and measure what they save on the later half.

    `settings` gives the assumptions, such as the share of a capped result that comes back. Nothing is written.
    """
    settings = as_settings(settings)
    today = with_values(settings, options.today(settings))
    with using(workers) as pool:
        if not isinstance(transcripts, Transcripts):
            transcripts = load(transcripts, workers=pool)
        index = transcripts.index(select, needs_requests=True)
        bills = Bills([part.held for part in transcripts.parts], index, price_tables([], index)[0], pool)
        bills.prepare(cache_candidates(today))
        before = bills.of(today)
        halves = Halves(bills.threads, before)
        search = Search(bills, halves, today)
        if halves.enough:
            search.run()
        after = bills.of(search.settings)
    inputs = inputs_of(bills.counted, index)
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
        unjudged_threads=len(bills.threads) - halves.earlier.sample.threads - halves.later.sample.threads,
        skipped_lines=index.skipped_lines(),
        unpriced_models=sorted(
            key[1] for key in bills.counted.counts if isinstance(key, tuple) and key[0] == "unpriced"
        ),
        inputs=inputs,
        assumptions=[LIST_PRICES, "The agent would have acted the same after each change."],
        price_source=price_source(),
        price_date=own_prices().checked.isoformat(),
    )
