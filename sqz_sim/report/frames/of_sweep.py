"""A sweep's figures as a flat frame."""

import polars as pl

from sqz_sim.analyses.sweep.result import Point, Sweep
from sqz_sim.report.frames.flat import flat


def points(sweep: Sweep) -> pl.DataFrame:
    """Each point's values, in a column for each key, whether it is the `best`, and its bill."""
    keys = sweep.points[0].values
    values = [pl.Series(key, [point.values[key] for point in sweep.points], strict=False) for key in keys]
    return flat(Point, sweep.points).select(*values, (pl.int_range(pl.len()) == sweep.best).alias("best"), pl.all())
