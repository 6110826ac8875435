"""Each session's change from one side to the other, and its main cause."""

from functools import partial

import polars as pl

from sqz_sim.analyses.measures import SessionChange, ThreadChange, change
from sqz_sim.analyses.sessions import Sums, picodollars, session_changes
from sqz_sim.engine.result import Result

_LAYER = "layer "


def paired_threads(before: Result, after: Result, prices: str) -> list[ThreadChange]:
    """The priced ones. Both results hold the same threads in the same order, which comes from the recorded bill."""
    bills = (_usd(side, side.layers, prices) for side in (before, after))
    return [
        ThreadChange(
            id=thread.id,
            session=thread.session,
            kind=thread.kind,
            start=thread.start,
            requests=thread.requests,
            change=change(base, head),
        )
        for thread, base, head in zip(before.threads, *bills, strict=True)
        if base is not None
    ]


def changed_sessions(before: Result, after: Result, on_base_models: Result, prices: str) -> list[SessionChange]:
    base, head = (picodollars(_usd(side, side.layers, prices)) for side in (before, after))
    rows = [(thread.session, thread.start) for thread in before.threads]
    threads = pl.DataFrame(rows, {"session": pl.String, "start": pl.String}, orient="row")
    was, now = (_parts(side, threads["session"], prices) for side in (before, on_base_models))
    # With the base's parts taken off, each sum is a part's change.
    frames = [threads.with_columns(base=base, head=head), now, was.with_columns(pl.exclude("session") * -1)]
    return session_changes(frames, partial(_cause, before.mode, after.mode))


def _usd(side: Result, layers: list[str], prices: str) -> list[float | None]:
    assert side.detail
    return side.detail.usd(side.mode, layers, prices)


def _parts(side: Result, sessions: pl.Series, prices: str) -> pl.DataFrame:
    """Each thread's `bill`, that when `bare` of layers, and each layer's effect alone. Each `expiry` has a row too."""
    assert side.detail
    bare, bill = (picodollars(_usd(side, stack, prices)) for stack in ([], side.layers))
    alone = {_LAYER + name: picodollars(_usd(side, [name], prices)) - bare for name in side.layers}
    expiries = [
        pl.DataFrame([sessions[own.thread], picodollars(own.usd).alias("expiry")]).filter(
            pl.Series(own.cause, dtype=pl.String) == "expiry"
        )
        for own in side.detail.misses
        if (own.cache, own.prices) == (side.mode, prices)
    ]
    return pl.concat([sessions.to_frame().with_columns(bill=bill, bare=bare, **alone), *expiries], how="diagonal")


def _cause(base_mode: str, head_mode: str, sums: Sums) -> str:
    moved = sums["bill"]
    if moved / (sums["head"] - sums["base"]) <= 0.5:
        return "the change of model"
    if sums["bare"] / moved < 0.5:
        share, layer = max((sums[key] / moved, key.removeprefix(_LAYER)) for key in sums if key.startswith(_LAYER))
        return f"the layer `{layer}`" if share >= 0.25 else "the layers together"
    if "off" in (base_mode, head_mode):
        return "the discount on cache reads" if (moved < 0) == (base_mode == "off") else "the premium on cache writes"
    why = "after pauses outlast the cache" if sums.get("expiry", 0) / moved >= 0.5 else "to keep text in the cache"
    return f"{'less' if moved < 0 else 'more'} paid {why}"
