"""Steps as a table, and what each rests on."""

from collections.abc import Sequence

from sqz_sim.analyses.advise.result import PlanStep
from sqz_sim.report.elements import Bullets, Cell, Row, TextTable
from sqz_sim.report.numbers import count, dollars, share
from sqz_sim.report.parts.models import caveat
from sqz_sim.report.parts.ranges import span
from sqz_sim.report.text import label, name


def steps_table(steps: Sequence[PlanStep], is_mixed: bool, *, stacked: bool = False) -> TextTable:
    """Under each change come its setting and its range. Its agent is named where the logs mix several."""
    rows: list[Row] = []
    total = 0.0
    for number, step in enumerate(steps, 1):
        total += step.share
        ends = step.saved_usd_range and span((-step.saved_usd_range[1], -step.saved_usd_range[0]))
        detail = "; ".join(filter(None, [step.setting and name(step.setting, 200), ends and f"range: {ends}"]))
        change = Cell(f"{number}. " * stacked + label(step.change, 90), detail=detail)
        figures = [dollars(step.saved_usd), share(total if stacked else step.share)]
        rows.append([change, *[name(step.agent, 20)] * is_mixed, step.risk, *figures])
    columns = ["Change", *["Agent"] * is_mixed, "Risk", "Saves", "So far" if stacked else "Share"]
    return TextTable(columns, rows, text_columns=2 + is_mixed, explained=True)


def details(steps: Sequence[PlanStep]) -> Bullets:
    return Bullets([f"Step {number}: {_detail(step)}" for number, step in enumerate(steps, 1)])


def _detail(step: PlanStep) -> str:
    sentences = [*step.notes, *step.assumptions]
    if step.setting is None:
        sentences.insert(0, "This is your own code, and no setting of the agent.")
    if step.refetches > 0:
        sentences.append(f"It pays for {count(step.refetches, 'refetch', 'refetches')}.")
    if step.model_change:
        sentences.append(caveat(step.model_change))
    return " ".join(sentences) or "The agent acts the same with it."
