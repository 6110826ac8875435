"""The result of an earlier replay, if nothing that it depends on has changed."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from sqz_sim.analyses.load.transcripts import Transcripts
from sqz_sim.engine.config_files import is_self_contained
from sqz_sim.engine.job import Job
from sqz_sim.engine.result import Result
from sqz_sim.pricing.tables import is_table_file
from sqz_sim.store.memory import key_of
from sqz_sim.trace.selection import Selection

_QUARTER_HOUR_S = 900


def recalled_or(
    replay: Callable[[], Result], job: Job, transcripts: Transcripts, select: Selection | None, prices: Sequence[str]
) -> Result:
    """Users' own code and files may change unseen, and may hold names, so what depends on them is never kept."""
    is_own = job.policies or not is_self_contained(job.settings) or any(map(is_table_file, prices))
    if is_own or not transcripts.remembered:
        return replay()
    memory, paths, content, _ = transcripts.remembered
    asked = (job.settings, job.mode, job.modes, job.by, job.detail, prices, vars(select or Selection()))
    # There is one entry for each question, which the next answer replaces.
    key = key_of("result", paths, asked)
    version = key_of(content, transcripts.inputs, _utc_offsets(transcripts))
    result: Result | None = memory.get(key, version)
    if result is None:
        memory.put(key, result := replay(), version)
        memory.trim()
    return result


def _utc_offsets(transcripts: Transcripts) -> list[int]:
    """At the times in the logs, since usage is grouped by local day. A zone changes only on a quarter hour."""
    tables = (table for shard in transcripts.shards for table in (shard.outline.requests, shard.outline.totals))
    quarters = set(np.concatenate([table["time_ms"] // (1000 * _QUARTER_HOUR_S) for table in tables]).tolist())
    return [time.localtime(quarter * _QUARTER_HOUR_S).tm_gmtoff for quarter in sorted(quarters)]
