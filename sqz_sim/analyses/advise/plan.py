"""All agents' ladders as one plan, cut where it reaches the target, and what each part of it saves."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

import numpy as np
import polars as pl

from sqz_sim.analyses.advise.choice import MIN_SHARE, Choice
from sqz_sim.analyses.advise.controls import controls_of
from sqz_sim.analyses.advise.ladder import Ladder
from sqz_sim.analyses.advise.result import RISKS, Estimate, PlanStep, Risk, Rung, Snippet
from sqz_sim.analyses.intervals import paired_interval
from sqz_sim.cache.keep_alive import MARGIN_S
from sqz_sim.engine.other_models import model_change
from sqz_sim.pricing.schedule import usd

MAX_FOR_BUILDERS = 5

_PINGS = f"The agent stays open and pings {MARGIN_S} seconds before each expiry, after its last request too."
_PAUSES = "Pauses stay as they were, and the provider keeps the cache for the whole window."
_NO_CACHE_SEEN = "Threads that recorded no cache use could have had it. Check that your provider or gateway caches."
_SAME_STEPS = "The other model takes the same steps, at today's standard rates."


def planned(ladders: Sequence[Ladder], wanted: int | None) -> list[Choice]:
    """Every step that risks nothing, and then as few and as mild as save the `wanted` picodollars."""
    plan: list[Choice] = []
    for choice in heapq.merge(*(ladder.taken for ladder in ladders), key=_safest_then_largest):
        if wanted is None or choice.knob.risk == "none":
            plan.append(choice)
        elif (missing := wanted - sum(each.saved for each in plan)) > 0:
            plan.append(choice.mildest(missing) if choice.saved >= missing else choice)
    return plan


def _safest_then_largest(choice: Choice) -> tuple[int, bool, int]:
    return RISKS.index(choice.knob.risk), "models.main" in choice.option.keys, -choice.saved


def for_builders(ladders: Sequence[Ladder], today: int) -> list[Choice]:
    large = [choice for ladder in ladders for choice in ladder.for_builders if choice.saved >= MIN_SHARE * today]
    large.sort(key=lambda choice: -choice.saved)
    return list(islice((choice for choice in large if not choice.objection()), MAX_FOR_BUILDERS))


def step_of(choice: Choice, today: int, written: bool = False) -> PlanStep:
    knob, option, before, after = choice.knob, choice.option, choice.before.amounts, choice.after.amounts
    ends, change = choice.saved_range(), None
    if knob.risk == "other-model":
        change = model_change(option.keys.items(), before, after)
    return PlanStep(
        name=knob.name,
        change=option.change,
        agent=choice.work.agent,
        setting=option.setting,
        risk=knob.risk,
        saved_usd=usd(choice.saved),
        share=choice.saved / today,
        saved_usd_range=ends and (usd(ends[0]), usd(ends[1])),
        refetches=after.refetches - before.refetches,
        model_change=change,
        settings=option.keys,
        notes=[f"It needs version {knob.needs_version} or later."] * bool(knob.needs_version) + list(option.notes),
        assumptions=_assumptions(choice),
        source=option.control.source if option.control else "",
        written=written,
    )


def _assumptions(choice: Choice) -> list[str]:
    if layer := choice.knob.layer:
        return choice.after.layers[layer].assumptions
    if choice.knob.risk == "other-model":
        return [_SAME_STEPS]
    pings = [_PINGS] * ("cache.keep_alive_minutes" in choice.option.keys)
    return [*pings, _PAUSES, *[_NO_CACHE_SEEN] * (not choice.work.is_mostly(pl.col("cached")))]


def rungs_of(plan: Sequence[Choice], ladders: Sequence[Ladder], today: int) -> list[Rung]:
    rungs, total = [], 0
    for risk in RISKS:
        if saved := sum(choice.saved for choice in plan if choice.knob.risk == risk):
            total += saved
            held_out = _held_out(plan, ladders, risk, today)
            rungs.append(
                Rung(
                    risk=risk, saved_usd=usd(saved), total_usd=usd(total), total_share=total / today, held_out=held_out
                )
            )
    return rungs


def _held_out(plan: Sequence[Choice], ladders: Sequence[Ladder], up_to: Risk, today: int) -> Estimate | None:
    """Knobs that were left count too, since a fold may take one and lose by it."""
    sessions: list[tuple[str, float, float]] = []
    for ladder in ladders:
        work, risks = ladder.work, RISKS[: RISKS.index(up_to) + 1]
        own = [choice for choice in (*plan, *ladder.left) if choice.work is work and choice.knob.risk in risks]
        after = work.today - sum((choice.held_out() for choice in own), np.zeros_like(work.today))
        sessions += zip(map(str, work.sessions["session_key"]), work.today.tolist(), after.tolist(), strict=True)
    interval = paired_interval(sessions)
    if interval.low is None or interval.high is None:
        return None
    share = sum(before - after for _, before, after in sessions) / today
    judged = sum(before for _, before, _ in sessions) / today
    return Estimate(share=share, low_share=-interval.high * judged, high_share=-interval.low * judged)


def snippets_of(choices: Sequence[Choice]) -> list[Snippet]:
    by_agent: dict[str, list[Choice]] = defaultdict(list)
    for choice in choices:
        by_agent[choice.work.agent] += [choice] * bool(choice.option.control)
    return [_snippet(agent, own) for agent, own in by_agent.items() if own]


def _snippet(agent: str, choices: Sequence[Choice]) -> Snippet:
    controls, options = controls_of(agent), [choice.option for choice in choices]
    variables = [str(each.setting) for each in options if each.control and each.control.in_environment]
    text = controls.pasted(str(each.setting) for each in options if each.setting not in variables)
    return Snippet(agent=agent, risk=choices[-1].knob.risk, file=controls.file, text=text, environment=variables)
