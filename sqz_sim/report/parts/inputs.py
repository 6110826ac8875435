"""What was read, and all that it lacks. Every form of every report shows the gaps."""

from sqz_sim.engine.result import Provenance, Unitemised
from sqz_sim.report.numbers import count, dollars, period, tokens
from sqz_sim.report.text import label, listed, name, names
from sqz_sim.trace import is_unknown_model


def work(requests: int, models: list[str], start: str | None, end: str | None, filters: dict[str, str]) -> str:
    """Such as `79 requests to gpt-5, 2026-03-03, only since 2026-03-01`."""
    only = listed([f"{key} {name(value)}" for key, value in filters.items()])
    sent = count(requests, "request") + f" to {names(models, most=2)}" * bool(models)
    return ", ".join(filter(None, [sent, period(start, end), only and f"only {only}"]))


def scope(read: Provenance, requests: int) -> str:
    inputs = read.inputs
    return work(requests, list(inputs.models), inputs.start, inputs.end, inputs.filters)


def gaps(read: Provenance, *, all_priced: bool = False) -> list[str]:
    """`all_priced` is for replays under a table that prices every request as one model."""
    inputs = read.inputs
    lacking = _counts(
        (inputs.placeholder_outputs, "reply's true length", "replies' true lengths"),
        (inputs.unlogged_calls, "background call", None),
        (inputs.missing_subagents, "helper agent's log", "helper agents' logs"),
        (inputs.skipped_usage, "skipped line's token counts", "skipped lines' token counts"),
    )
    skipped = _counts(
        (read.skipped_lines, "unreadable line", None),
        (inputs.unreadable_files, "unreadable file", None),
        (inputs.ignored_files, "non-transcript file", None),
    )
    causes = sorted({row.cause for row in inputs.skipped if row.cause})
    unpriced = names(read.unpriced_models)
    unpriced += f" ({count(inputs.unpriced_requests, 'request')})" * bool(inputs.unpriced_requests)
    where = "in these estimates, but not in the logs' own cost" if all_priced else "left out of the dollars"
    estimated, untimed = inputs.estimated_requests - inputs.spread_requests, inputs.untimed_requests
    lone = count(inputs.bill_only_requests, "request")
    sentences = {
        f"Unpriced, and {where}: {unpriced}.": read.unpriced_models,
        "Unpriced tokens are weighted in full.": read.unpriced_models and not all_priced,
        "Where a log names no model, give it with --model.": any(map(is_unknown_model, read.unpriced_models)),
        f"Skipped {skipped}.": skipped,
        f"Unreadable: {'; '.join(label(cause, 200) for cause in causes)}.": causes,
        f"The true bill is higher: the logs lack {lacking}.": lacking,
        f"Sizes are estimated for {count(estimated, 'request')} with no token counts.": estimated,
        f"Stated totals are spread by size over {count(inputs.spread_requests, 'request')}.": inputs.spread_requests,
        f"No pause is assumed before {count(untimed, 'request')} with no time.": untimed,
        f"Cache modes and layers are unavailable for {lone} whose place in a conversation is not logged.": (
            inputs.bill_only_requests
        ),
        f"The filter leaves out {count(inputs.unselected_requests, 'request')}.": inputs.unselected_requests,
    }
    found = [sentence for sentence, applies in sentences.items() if applies]
    return [*found, *_unitemised(read.unitemised, bool(inputs.models)), *inputs.hints]


def _unitemised(amount: Unitemised | None, has_requests: bool) -> list[str]:
    if amount is None:
        return []
    size = amount.prompt_tokens + amount.output_tokens
    parts = {
        count(amount.searches, "web search", "web searches"): amount.searches,
        f"{tokens(size)} tokens that the logs state but no request explains": size and has_requests,
    }
    what = listed([part for part, applies in parts.items() if applies])
    cost = amount.usd if has_requests else amount.fees_usd
    return [f"Every bill includes {what}{f', at {dollars(cost)}' * bool(cost)}."] if what else []


def _counts(*found: tuple[int, str, str | None]) -> str:
    return listed([count(*each) for each in found if each[0]])


def provenance(read: Provenance) -> str:
    return f"Prices are from {read.price_source}, as of {read.price_date}."
