"""Whether two bills leave out the same things, so that their difference is the work's."""

from typing import NamedTuple

from sqz_sim.analyses.diff.saved import Saved

# The share of the bill by which a kind of gap may differ, where one side alone has it and where both do.
_ONE_SIDED, _TWO_SIDED = 0.005, 0.02


class Gaps(NamedTuple):
    reasons: list[str]
    """Why the bills cannot be compared, each as a clause. Empty if they can."""
    doubt_share: float
    """About how much of the bill the gaps that were let through could move."""
    only_output: bool
    """Nothing but output counts stands in the way, so the prompts can still be compared."""


class _Gap(NamedTuple):
    cases: int
    share: float
    """Of the side's bill that it stands for, roughly."""


_PLACEHOLDERS = "replies whose true length is missing"
_UNPRICED = "requests with no price"


def gaps_between(base: Saved, head: Saved, names: tuple[str, str]) -> Gaps:
    output_share = max(map(_output_share, (base, head)))
    before, after = _gaps(base, output_share), _gaps(head, output_share)
    reasons, doubt = {}, 0.0
    for kind in before:
        ours, theirs = before[kind], after[kind]
        difference = abs(ours.share - theirs.share)
        if difference > (_TWO_SIDED if ours.cases and theirs.cases else _ONE_SIDED):
            reasons[kind] = f"{kind}: {ours.cases:,} in `{names[0]}` and {theirs.cases:,} in `{names[1]}`"
        doubt += difference
    # A price that is not known could be anything, however few the requests.
    if set(base.unpriced_models) != set(head.unpriced_models):
        reasons.setdefault(_UNPRICED, "one side uses a model with no price that the other does not")
    elif base.recorded.usd is None or head.recorded.usd is None:
        reasons.setdefault(_UNPRICED, "no request has a price")
    for name, side, gaps, other in ((names[0], base, before, head), (names[1], head, after, base)):
        if side.at_least and not other.at_least and not any(gap.cases for gap in gaps.values()):
            reasons[name] = f"only the logs of `{name}` leave some usage out"
    return Gaps(list(reasons.values()), doubt, set(reasons) == {_PLACEHOLDERS})


def _gaps(side: Saved, output_share: float) -> dict[str, _Gap]:
    """A missing request is taken to cost what the mean one does, and a missing log what the mean file does."""
    inputs, requests = side.inputs, max(1, side.recorded.requests)
    a_request, a_file = 1 / requests, 1 / max(1, sum(inputs.files.values()))
    counts = {
        _UNPRICED: (side.recorded.requests - (side.priced_requests or 0), a_request),
        _PLACEHOLDERS: (inputs.placeholder_outputs, a_request * output_share),
        "requests sized from their bytes": (inputs.estimated_requests, a_request),
        "calls that logged no usage": (inputs.unlogged_calls, a_request),
        "skipped lines": (side.skipped_lines if inputs.skipped_usage is None else inputs.skipped_usage, a_request),
        "missing subagent logs": (inputs.missing_subagents, a_file),
        "unreadable files": (inputs.unreadable_files, a_file),
    }
    return {kind: _Gap(count, count * each) for kind, (count, each) in counts.items()}


def _output_share(side: Saved) -> float:
    """What output would be of the bill if every count were like the true ones; all of it where none is true."""
    bill = side.recorded
    true_share = 1 - side.inputs.placeholder_outputs / max(1, bill.requests)
    if true_share <= 0 or not bill.usd or bill.input_usd is None:
        return 1.0
    return min(1.0, (bill.usd - bill.input_usd) / true_share / bill.usd)
