"""A replay's result in each form. Each imports only what it needs, since imports are most of the time taken."""

from sqz_sim.engine.result import Result


def terminal(result: Result) -> str:
    from sqz_sim.report.replay.summaries import terminal_blocks
    from sqz_sim.report.terminal import terminal

    return terminal(terminal_blocks(result))


def markdown(result: Result) -> str:
    from sqz_sim.report.markdown import markdown
    from sqz_sim.report.replay.summaries import markdown_blocks

    return markdown("squeezy-sim cost report", markdown_blocks(result))


def html(result: Result) -> bytes:
    from sqz_sim.report.replay.full_page import full_page

    return full_page(result)
