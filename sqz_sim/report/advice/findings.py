"""What advice finds besides the plan."""

from collections import defaultdict
from collections.abc import Iterator

from sqz_sim.analyses.advise.result import Advice, Overhead, PassedOver
from sqz_sim.report.advice.steps import steps_table
from sqz_sim.report.elements import Bullets, Element, Note, Section
from sqz_sim.report.numbers import count, dollars, tokens
from sqz_sim.report.parts import inputs
from sqz_sim.report.text import label, listed, name, names

_ALONE = "No setting is known to give these here. Each is priced alone against today, so they do not add up."
_REASONS = {
    "no saving": "No saving",
    "too small": "Under 0.5% of the agent's bill",
    "not on recent work": "Saves only on older sessions",
    "may cost more": "Costs more under some plausible assumptions",
    "does not fit": "Prompts would not fit",
    "not for these models": "Not known to work on this mix of models",
    "unavailable": "Cannot be replayed from these logs",
}


def sections(advice: Advice) -> Iterator[Element]:
    is_mixed = len(advice.agents) > 1
    if upgrades := advice.after_upgrade:
        needs = " ".join(f"{label(step.change, 90)}: {' '.join(step.notes)}" for step in upgrades)
        table = steps_table(upgrades, is_mixed)
        yield Section("With a newer version of the agent", [table, Note(needs)], link="Upgrade")
    if advice.overheads:
        yield Section("Paid for on every request", [Bullets(list(map(_overhead, advice.overheads)))], link="Overheads")
    if advice.for_builders:
        assumed = (text for step in advice.for_builders if step.name == "window" for text in step.assumptions)
        alone = Note(" ".join([_ALONE, *dict.fromkeys(assumed)]))
        table = steps_table(advice.for_builders, is_mixed)
        yield Section("For people who build agents", [table, alone], link="Builders")
    if advice.passed_over:
        yield Section("Tried, and not advised", [Bullets(list(_passed_over(advice.passed_over)))])


def _overhead(found: Overhead) -> str:
    size = f"{'about ' * found.assumed}{tokens(found.tokens)} tokens"
    size += f" in {count(found.threads, 'thread')} of {name(found.agent)}"
    if found.kind == "instructions":
        return f"Instruction files are {size}, and cost {dollars(found.usd)}. Move what is seldom needed out of them."
    return (
        f"The MCP server {name(found.name)} is {size}, and was called in {found.using_threads or 'none'}. "
        f"It cost {dollars(found.usd)} where it was not. Turn it on only where it is needed."
    )


def _passed_over(tried: list[PassedOver]) -> Iterator[str]:
    by_agent: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for each in tried:
        by_agent[each.agent][each.reason].append(label(each.subject))
    for agent, reasons in by_agent.items():
        yield " ".join(
            [f"{name(agent)}.", *(f"{_REASONS[reason]}: {listed(found)}." for reason, found in reasons.items())]
        )


def caveats(advice: Advice) -> list[str]:
    unknown, unjudged = [each.agent for each in advice.agents if not each.has_settings], advice.unjudged_threads
    sentences = {
        f"No settings are known for {names(unknown)}.": unknown,
        f"With no usage, times or price, {count(unjudged, 'thread')} had no say in the choice.": unjudged,
    }
    return [sentence for sentence, applies in sentences.items() if applies] + inputs.gaps(advice)
