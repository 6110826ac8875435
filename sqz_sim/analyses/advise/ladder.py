"""One agent's changes in order of risk. Each is priced on top of those already taken, so their savings add up."""

from sqz_sim.analyses.advise.choice import Choice
from sqz_sim.analyses.advise.options import Knob, agents_knobs, builders_knobs
from sqz_sim.analyses.advise.result import RISKS, PassedOver, Reason
from sqz_sim.analyses.advise.work import Workload
from sqz_sim.core.settings import Settings
from sqz_sim.engine.config import with_values
from sqz_sim.pricing.schedule import usd


class Ladder:
    def __init__(self, work: Workload, today: Settings) -> None:
        self.work, self._settings = work, today
        self.taken: list[Choice] = []
        self.left: list[Choice] = []
        """Tried and not taken. Another set of sessions might have taken them."""
        self.after_upgrade: list[Choice] = []
        self.passed_over: list[PassedOver] = []
        own = agents_knobs(work, today)
        for knob in own:
            if not (knob.options or knob.needs_version):
                self._pass_over(knob, "not for these models", None)
        self.for_builders = self._choices(builders_knobs(today, own))
        for risk in RISKS:
            self._climb([knob for knob in own if knob.risk == risk and knob.options])

    def _climb(self, knobs: list[Knob]) -> None:
        """All are priced in one pass. After a step, only those that looked worthwhile are priced again."""
        good = [choice for choice in self._choices(knobs) if self._is_good(choice)]
        step = next((choice for choice in good if not choice.knob.needs_version), None)
        if step is None:
            self.after_upgrade += good
            return
        self.taken.append(step)
        self._settings = step.after.spec.settings
        self._climb([choice.knob for choice in good if choice is not step])

    def _choices(self, knobs: list[Knob]) -> list[Choice]:
        changed = [[with_values(self._settings, option.keys) for option in knob.options] for knob in knobs]
        before, *_ = self.work.trials([self._settings, *(each for some in changed for each in some)])
        return [
            Choice(self.work, knob, before, self.work.trials(own)) for knob, own in zip(knobs, changed, strict=True)
        ]

    def _is_good(self, choice: Choice) -> bool:
        if (reason := choice.objection()) and not choice.knob.needs_version:
            self._pass_over(choice.knob, reason, usd(choice.saved))
            self.left += [choice] * (reason != "may cost more")
        return reason is None

    def _pass_over(self, knob: Knob, reason: Reason, saved_usd: float | None) -> None:
        self.passed_over.append(
            PassedOver(name=knob.name, subject=knob.subject, agent=self.work.agent, reason=reason, saved_usd=saved_usd)
        )
