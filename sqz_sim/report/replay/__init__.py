"""A replay's result in each form."""

from sqz_sim.engine.result import Result
from sqz_sim.report.elements import Element
from sqz_sim.report.replay.full_page import page_elements
from sqz_sim.report.replay.summaries import markdown_elements, terminal_elements

TITLE = "squeezy-sim cost report"


def elements(result: Result, form: str) -> list[Element]:
    return {"terminal": terminal_elements, "markdown": markdown_elements, "html": page_elements}[form](result)
