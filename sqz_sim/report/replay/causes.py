"""Why the work cost what it did, and why the cache missed."""

from collections.abc import Sequence

from sqz_sim.engine.result import Breakdown, Cost, Result
from sqz_sim.report.elements import Bar, Cell, Row, TextTable
from sqz_sim.report.numbers import NOT_KNOWN, dollars, share, tokens

MISS = "A miss is text that had been sent before, or opens a conversation, and was not read from the cache."
MEANINGS = {
    "context re-sent": "every request carries the whole conversation so far",
    "new content": "prompts, tool results and replies, the first time they are sent",
    "output": "what the model wrote, thinking included",
    "unitemised": "what the logs state and no request explains, and fees",
    "cache breaks": "a summary, a new model or another change lost the cache",
    **dict.fromkeys(("cold start", "cold starts"), "a new conversation fills the cache"),
    **dict.fromkeys(("expiry", "expiries"), "a pause outlasted the cache, so the text was paid for again"),
    "system": "the agent's standing instructions",
    "unseen opening": "instructions and tool definitions that the log leaves out",
    "unseen": "later text that the log leaves out",
    "user": "what the user wrote",
    "assistant": "the model's earlier replies",
    "thinking": "the model's earlier reasoning",
    "tool call": "the model's requests to run tools, edits included",
    "tool result": "files read, commands' output and the like",
    "reminder": "notes that the agent adds to the conversation",
    "summary": "what replaced the history when it grew too long",
    "model switch": "each model has its own cache",
    "compaction": "the agent replaced its history with a summary",
    "changed tools": "the list of tools, at the start of every prompt, changed",
    "changed system text": "the instructions at the start of every prompt changed",
    "resume": "the agent was started again, and wrote its instructions afresh",
    "rewind": "the conversation went back to an earlier point",
    "history edited": "the agent changed or cleared earlier text",
    "thinking dropped": "the model's earlier thinking left the prompt",
    "window switch": "the text was written again, to be cached for longer",
    "unexplained": "the log shows the miss, but no reason for it",
}


def breakdown(result: Result, cache: str = "recorded", prices: str = "recorded") -> Breakdown | None:
    return next((row for row in result.breakdowns if (row.cache, row.prices) == (cache, prices)), None)


def costs_table(recorded: Sequence[Cost], replayed: tuple[str, Sequence[Cost]] | None = None) -> TextTable:
    """The logs' costs, dearest first, beside those of a replay, which is given with its title."""
    priced = any(cost.usd is not None for cost in recorded)
    sizes = {cost.name: cost.usd or 0 if priced else cost.tokens for cost in recorded}
    others = {cost.name: _amount(cost) for cost in replayed[1]} if replayed else {}
    amounts = {cost.name: _amount(cost) for cost in recorded}
    largest, whole = max(sizes.values(), default=0) or 1, sum(sizes.values()) or 1
    rows: list[Row] = []
    for cause in sizes | others:
        size = sizes.get(cause, 0)
        row = [
            Cell(cause.capitalize(), detail=MEANINGS.get(cause, "")),
            Cell(amounts.get(cause, "none"), bar=Bar([("plain", max(0, size) / largest)])),
            Cell(share(size / whole) if priced else NOT_KNOWN, "muted"),
        ]
        rows.append([*row, others.get(cause) or Cell("none", "muted")] if replayed else row)
    return TextTable(["Cause", "In the logs", "Share", *([replayed[0]] if replayed else [])], rows, explained=True)


def _amount(cost: Cost) -> str:
    return f"{tokens(cost.tokens)} tokens" if cost.usd is None else dollars(cost.usd)
