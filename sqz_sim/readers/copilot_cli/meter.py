"""Spreads what each shutdown states over the requests since the one before."""

from collections import defaultdict
from operator import sub

from msgspec.structs import astuple, replace

from sqz_sim.readers.copilot_cli.events import Metrics
from sqz_sim.trace.builder.conversation import Step, Usage
from sqz_sim.trace.builder.spread import by_stated_model, spread

_Counted = dict[str, tuple[int, ...]]
"""By model: its requests, and then its usage."""


class Meter:
    def __init__(self) -> None:
        self.stated: dict[str, Usage] = defaultdict(Usage)
        """All that the log states so far, by model."""
        self._waiting: list[Step] = []
        self._compactions: list[Step] = []
        self._before: _Counted = {}

    def add(self, step: Step) -> None:
        """A compaction is the only call that logs its own usage. Shutdown's totals leave it out."""
        if step.usage:
            self.stated[step.model] += step.usage
            self._compactions.append(step)
        else:
            self._waiting.append(step)

    def shut_down(self, metrics: dict[str, Metrics]) -> None:
        counted = {model: (each.requests.count or 0, *astuple(each.usage.usage())) for model, each in metrics.items()}
        if not counted:
            return
        added, self._before = _added(counted, self._before), counted
        usages = {model: Usage(*counts[1:]) for model, counts in added.items() if any(counts[1:])}
        groups = by_stated_model(self._waiting, usages)
        shared, covered = {}, set()
        for model, usage in usages.items():
            steps, count = groups.get(model, []), added[model][0] or len(groups.get(model, []))
            own = [step.usage for step in self._compactions if step.model == model and step.usage]
            if own and count >= len(steps) + len(own):
                # This version has counted them after all.
                usage, count = _less(usage, sum(own, Usage())), count - len(own)
            self.stated[model] += usage
            # A rewind takes earlier requests out of the totals.
            covered.update(steps := steps[max(0, len(steps) - count) :])
            shared[model] = usage if len(steps) == count else _part(usage, steps, count)
        spread([step for step in self._waiting if step in covered], shared)
        self._waiting, self._compactions = [], []


def _added(counted: _Counted, before: _Counted) -> _Counted:
    """A resumed session's totals go on from the last ones, unless they are too small to."""
    added = {model: tuple(map(sub, counts, before.get(model, [0] * len(counts)))) for model, counts in counted.items()}
    goes_on = before.keys() <= counted.keys() and all(min(counts) >= 0 for counts in added.values())
    return added if goes_on else counted


def _less(usage: Usage, taken: Usage) -> Usage:
    return Usage(*(max(0, count - part) for count, part in zip(astuple(usage), astuple(taken), strict=True)))


def _part(usage: Usage, steps: list[Step], count: int) -> Usage:
    """The steps' share of `count` calls. That of the calls with no event stays unitemised."""
    part = Usage(*(tokens * len(steps) // count for tokens in astuple(usage)))
    return replace(part, output=min(usage.output, sum(step.logged_output for step in steps) or part.output))
