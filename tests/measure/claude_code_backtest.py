"""Replays Claude Code transcripts under the one window that each wrote to, blind and with observed events."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measure.usual_cache import Sample, project_of

from sqz_sim.analyses.replay import replay
from sqz_sim.core.errors import InputError
from sqz_sim.engine.summary.backtest import errors

LONGEST = {"short": 8, "long": 16}
CACHE_FIELDS = ("cache_read_input_tokens", "cache_creation_input_tokens")


class Tested(NamedTuple):
    path: Path
    window: str
    requests: int
    recorded: float
    blind: float
    observed: float


def without_split(record):
    """Every prompt token becomes plain input, and the log's own labels for misses go too."""
    if any(field in record for field in CACHE_FIELDS):
        record["input_tokens"] = sum(record.pop(field, 0) or 0 for field in ("input_tokens", *CACHE_FIELDS))
        record.pop("cache_creation", None)
    record.pop("diagnostics", None)
    return record


def erase(path, copy):
    decoder = json.JSONDecoder(object_hook=without_split)
    with copy.open("w", encoding="utf-8") as out:
        for line in path.read_text(encoding="utf-8").split("\n"):
            while line.startswith("{"):
                record, end = decoder.raw_decode(line)
                print(json.dumps(record), file=out)
                line = line[end:]


def input_cost(path, window):
    return replay(path, cache=[window], layers=["none"], prices=["recorded"], detail=False, workers=1)


def one_window_transcripts(corpus):
    """Each file is replayed alone, longest first, under constants that were fitted without its project."""
    tested, sample = [], Sample(corpus, "claude-code")
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / "copy.jsonl"
        for path in sorted((corpus / "claude-code").rglob("*.jsonl")):
            copy.write_bytes(path.read_bytes())
            try:
                bill = input_cost(copy, "off").recorded
            except InputError:
                continue
            if bool(bill.cache_write_short_tokens) == bool(bill.cache_write_long_tokens):
                continue
            window = "short" if bill.cache_write_short_tokens else "long"
            observed = input_cost(copy, window).scenario(window).input_usd
            erase(path, copy)
            with sample.holding_out(project_of(path)):
                blind = input_cost(copy, window).scenario(window).input_usd
            tested.append(Tested(path, window, bill.requests, bill.input_usd, blind, observed))
    return sorted(tested, key=lambda one: -one.requests)


def longest(tested):
    return [one for window, count in LONGEST.items() for one in [one for one in tested if one.window == window][:count]]


def errors_of(tested, replayed):
    return errors(np.array([getattr(one, replayed) for one in tested]), np.array([one.recorded for one in tested]))


def median_interval(tested):
    """Where the blind median falls in 95% of the samples that are drawn by project."""
    projects = sorted({project_of(one.path) for one in tested})
    samples = np.random.default_rng(0).choice(projects, (2000, len(projects)))
    logs = {project: [one for one in tested if project_of(one.path) == project] for project in projects}
    medians = [errors_of([one for project in sample for one in logs[project]], "blind").median for sample in samples]
    return np.percentile(medians, [2.5, 97.5])
