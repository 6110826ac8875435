"""The report of `advise`: the plan as a ladder of risk, what to paste, and what else was found."""

from sqz_sim.analyses.advise.result import Advice, PlanStep, Rung
from sqz_sim.report.advice import findings
from sqz_sim.report.advice.steps import details, steps_table
from sqz_sim.report.elements import Bullets, Card, Cards, Chart, Element, Headline, Listing, Note, Section
from sqz_sim.report.numbers import count, dollars, share
from sqz_sim.report.parts import inputs
from sqz_sim.report.plots import bill_waterfall
from sqz_sim.report.text import name

TITLE = "squeezy-sim advise"
_RUNGS = {"none": "No risk", "lossy": "Lossy", "other-model": "Other model"}
_REACHED = {"none": "with no risk", "lossy": "on the same models", "other-model": "only with another model"}


def elements(advice: Advice, form: str) -> list[Element]:
    on_page = form == "html"
    found: list[Element] = [Headline(_headline(advice)), Note(_about(advice))]
    if safe := [step for step in advice.after_upgrade if step.risk == "none"]:
        best = max(safe, key=lambda step: step.share)
        found.append(f"A setting that needs a newer {name(best.agent)} would save {share(best.share)} with no risk.")
    if advice.plan:
        found += [
            Cards([_card(rung, is_first=rung is advice.rungs[0]) for rung in advice.rungs]),
            _plan(advice, on_page),
        ]
        found += [_to_paste(advice), Section("What each step rests on", [details(advice.plan)], link="Steps")]
    small_print = Bullets([*findings.caveats(advice), *advice.assumptions, inputs.provenance(advice)])
    return [*found, *findings.sections(advice), Section("Assumptions", [small_print], folded=form == "markdown")]


def _headline(advice: Advice) -> str:
    if advice.verdict == "too little data":
        return "Too little data to advise: no session has usage, times and a price."
    goal = "" if advice.target is None else f"{advice.target * 100:.6g}%"
    if not advice.plan:
        missed = f"The target of {goal} is out of reach. " * bool(goal)
        known = any(agent.has_settings for agent in advice.agents)
        return missed + ("No setting would have cut this bill." if known else "No settings are known for this agent.")
    last, bill = advice.rungs[-1], dollars(advice.today_usd)
    saves = f"{share(last.total_share)} ({dollars(last.total_usd)} of {bill})"
    if advice.reached:
        return f"This plan reaches the target of {goal} {_REACHED[last.risk]}: it saves {saves}."
    if goal:
        return f"The target of {goal} is out of reach. The best plan saves {saves}."
    ways = {"none": "with no risk", "lossy": "with lossy changes", "other-model": "with other models"}
    reach = ", ".join(f"{share(rung.total_share)} {ways[rung.risk]}" for rung in advice.rungs)
    return f"Settings would have cut this bill of {bill} by {reach}."


def _about(advice: Advice) -> str:
    agents = (
        f"{name(each.agent)}{f' {name(each.version)}' * bool(each.version)} ({count(each.sessions, 'session')})"
        for each in advice.agents[:4]
    )
    more = f", and {len(advice.agents) - 4} more" * (len(advice.agents) > 4)
    older = sum(each.older_sessions for each in advice.agents)
    few = "that one session" if advice.sessions == 1 else "those two sessions"
    sentences = {
        f"Chosen for {', '.join(agents)}{more}.": advice.agents,
        f"This advice is about {few} only, and other work may differ.": 0 < advice.sessions <= 2,
        f"The choice gives less weight to {count(older, 'older session')}, since the agent or its context window has "
        "changed. Savings are on all the logs.": older,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _card(rung: Rung, is_first: bool) -> Card:
    sentences = [] if is_first else [f"This rung adds {dollars(rung.saved_usd)}."]
    if found := rung.held_out:
        interval = f"{share(found.low_share)} to {share(found.high_share)}"
        sentences.append(f"On sessions left out of the choice: {share(found.share)} (95% interval {interval}).")
        sentences.append("That is a loss, so the saving may not carry over to other work." * (found.share < 0))
    sentences.append(
        {"none": "", "lossy": "The work may get worse.", "other-model": "Quality was not measured."}[rung.risk]
    )
    figure = f"saves {dollars(rung.total_usd)} ({share(rung.total_share)}){' in all' * (not is_first)}"
    return Card(_RUNGS[rung.risk], figure, " ".join(filter(None, sentences)), "good")


def _plan(advice: Advice, on_page: bool) -> Section:
    is_mixed = len(advice.agents) > 1
    bars = [
        (f"{number}. {step.name}{f', {step.agent}' * is_mixed}", step.saved_usd, step.risk)
        for number, step in enumerate(advice.plan, 1)
    ]
    chart = Chart(bill_waterfall(advice.today_usd or 0, bars), "Today's bill, less each step of the plan")
    note = Note("Each step is priced on top of those before it, so they add up. Refetches are charged.")
    return Section(
        "The plan", [*[chart] * on_page, steps_table(advice.plan, is_mixed, stacked=True), note], link="Plan"
    )


def _to_paste(advice: Advice) -> Section:
    found: list[Element] = []
    for each in advice.snippets:
        whose = f"For {name(each.agent)}{' (lossy)' * (each.risk == 'lossy')}"
        if each.text:
            where = "the top of " * each.file.endswith(".toml")
            found += [f"{whose}, merge this into {where}{name(each.file)}:", Listing(each.text)]
        if each.environment:
            found += [f"{whose}, set this in the environment:", Listing("\n".join(each.environment))]
    bills = f"{dollars(advice.today_usd)} to {dollars(advice.advised_usd)}"
    check = "`squeezy-sim compare PATH --base as-recorded --head FILE`"
    left = next((step for step in advice.plan if not step.written), None)
    sentences = {
        "No agent's file was changed.": True,
        f"The written config takes the bill from {bills}. To check: {check}.": advice.plan[0].written,
        "Without a target, the config holds only steps that risk nothing, and no snippet changes a model.": left,
        f"For the next rung, run again with `--target {left and _target_for(advice, left)}`.": left,
    }
    found.append(Note(" ".join(sentence for sentence, applies in sentences.items() if applies)))
    return Section("To paste", found, link="Paste")


def _target_for(advice: Advice, step: PlanStep) -> str:
    """Just short of what the plan has saved by the end of that step's rung."""
    rung = next(rung for rung in advice.rungs if rung.risk == step.risk)
    return f"{max(int(rung.total_share * 1000), 1) / 10:g}%"
