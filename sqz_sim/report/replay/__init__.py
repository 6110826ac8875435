"""A replay's result in each form."""

from sqz_sim.engine.result import Result
from sqz_sim.report.blocks import Block
from sqz_sim.report.replay.full_page import page_blocks
from sqz_sim.report.replay.summaries import markdown_blocks, terminal_blocks

TITLE = "squeezy-sim cost report"


def blocks(result: Result, form: str) -> list[Block]:
    return {"terminal": terminal_blocks, "markdown": markdown_blocks, "html": page_blocks}[form](result)
