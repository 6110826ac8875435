"""Fits the defaults of the `compact` layer to real compactions.

python tests/measure/compactions.py CORPUS
"""

import sys

import numpy as np

from sqz_sim.analyses.load.transcripts import load
from sqz_sim.trace import Action, Kind, PrefixChange

# A smaller context was compacted by hand or as a trial, and says little about a full one.
FULL_FROM_TOKENS = 50_000
REQUESTS_WATCHED = 20


def read_again(reads, start, after):
    """Tokens and steps spent, in the requests that follow `after`, on files that the thread had read by then."""
    known = reads["file"][(reads["first"] >= start) & (reads["first"] <= after)]
    watched = reads[(reads["first"] > after) & (reads["first"] <= after + REQUESTS_WATCHED)]
    again = watched[np.isin(watched["file"], known)]
    return np.array([again["tokens"].sum(), len(set(again["first"]))])


def samples(trace):
    """For each setting, its value at each compaction that shows it."""
    requests, blocks = trace.requests, trace.blocks
    reads = blocks[(blocks["kind"] == Kind.TOOL_RESULT) & (blocks["action"] == Action.READ) & (blocks["file"] != 0)]
    reads = reads[~reads["carried"] & ~reads["failed"]]
    full = np.roll(requests["prompt_tokens"], 1) >= FULL_FROM_TOKENS
    compactions = np.flatnonzero((requests["history_change"] == PrefixChange.COMPACTION) & full)
    found = {name: [] for name in ("summary_tokens", "carried_tokens", "reread_tokens", "reread_requests")}
    for at in {requests["key"][at]: at for at in compactions}.values():
        row = requests[at]
        start, end = trace.thread_starts[row["thread"] :][:2]
        # Codex encrypts its summaries, so the log does not show their size.
        if summary := blocks["tokens"][(blocks["first"] == at) & (blocks["kind"] == Kind.SUMMARY)].sum():
            found["summary_tokens"].append(summary)
            found["carried_tokens"].append(row["prompt_tokens"] - row["opening_tokens"] - summary)
        if start < at - REQUESTS_WATCHED and at + REQUESTS_WATCHED < end:
            tokens, steps = read_again(reads, start, at) - read_again(reads, start, at - 1 - REQUESTS_WATCHED)
            found["reread_tokens"].append(tokens)
            found["reread_requests"].append(steps)
    return found


if __name__ == "__main__":
    print("| Setting | Compactions | Mean | Standard error |\n| --- | --- | --- | --- |")
    for name, values in samples(load(sys.argv[1]).trace()).items():
        error = np.std(values, ddof=1) / len(values) ** 0.5
        print(f"| `{name}` | {len(values)} | {np.mean(values):,.1f} | {error:,.1f} |")
