"""Picks a knob's option on all sessions, and finds what picking so would have saved on sessions left out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sqz_sim.analyses.advise.options import Knob, Option
from sqz_sim.analyses.advise.result import Reason
from sqz_sim.analyses.advise.work import Trial, Workload
from sqz_sim.engine.sensitivity import Difference
from sqz_sim.trace.places import Floats

MIN_SHARE = 0.005
"""A smaller part of an agent's bill is not worth a change."""
FOLDS = 10


@dataclass(frozen=True, eq=False)
class Choice:
    work: Workload
    knob: Knob
    before: Trial
    trials: list[Trial]
    """One for each option."""

    @cached_property
    def _saved(self) -> Floats:
        """By option and session."""
        return np.array([self.before.by_session - trial.by_session for trial in self.trials])

    def _pick(self, weights: Floats) -> tuple[int, bool]:
        """The best option under these weights, and whether it saves enough."""
        fits = [trial.amounts.oversize_requests <= self.before.amounts.oversize_requests for trial in self.trials]
        gains = np.where(fits, self._saved @ weights, -np.inf)
        return int(gains.argmax()), bool(gains.max() >= MIN_SHARE * (self.work.today @ weights) > 0)

    @cached_property
    def _best(self) -> int:
        return self._pick(self.work.weights)[0]

    @property
    def option(self) -> Option:
        return self.knob.options[self._best]

    @property
    def after(self) -> Trial:
        return self.trials[self._best]

    @property
    def saved(self) -> int:
        """Picodollars, on all the agent's threads."""
        return self.before.amounts.cost - self.after.amounts.cost

    def objection(self) -> Reason | None:
        """None if the best option is worth advising."""
        before, after, facts = self.before.amounts, self.after.amounts, self.after.layers.get(self.knob.layer)
        if facts and facts.unavailable_requests >= before.requests - before.extra_requests:
            return "unavailable"
        if after.oversize_requests > before.oversize_requests:
            return "does not fit"
        is_large, was_large = (self._pick(each)[1] for each in (self.work.weights, np.ones_like(self.work.weights)))
        if was_large and not is_large:
            return "not on recent work"
        if self.saved <= 0 or not is_large:
            return "no saving" if self.saved <= 0 else "too small"
        if self.knob.layer and self.knob.risk == "none":
            change = Difference(self.work.ranges, self.before.spec, self.after.spec)
            self.work.ranges.costs(change.probes())
            return "may cost more" if max(change.range()) >= 0 else None
        return None

    def saved_range(self) -> tuple[int, int] | None:
        """Over the assumptions of the knob's own layer, with the same ones on both sides."""
        if not self.knob.layer:
            return None
        ranges, own = self.work.ranges, (f"layers.{self.knob.layer}.", "extra_request.")
        cases = [{key: case[key] for key in case if key.startswith(own)} for case in ranges.corners(self.after.spec)]
        costs = ranges.costs([ranges.assuming(side.spec, case) for case in cases for side in (self.before, self.after)])
        saved = [self.saved, *(was - now for was, now in zip(costs[::2], costs[1::2], strict=True))]
        return min(saved), max(saved)

    def held_out(self) -> Floats:
        """For each session, the saving of the option that the sessions outside its fold would have picked."""
        folds, saved = np.arange(len(self.work.weights)) % FOLDS, np.zeros(len(self.work.weights))
        for fold in np.unique(folds):
            option, is_taken = self._pick(self.work.weights * (folds != fold))
            saved += self._saved[option] * (folds == fold) * is_taken
        return saved

    def mildest(self, least: int) -> "Choice":
        """With only the first option that saves so many picodollars, if any does."""
        pairs = zip(self.knob.options, self.trials, strict=True)
        singles = (replace(self, knob=self.knob._replace(options=[each]), trials=[trial]) for each, trial in pairs)
        return next((each for each in singles if each.saved >= least and not each.objection()), self)
