"""The report of `advise`."""

import json
from collections.abc import Iterator

from sqz_sim.analyses.advise.result import Advice, Estimate, PassedOver, Suggestion
from sqz_sim.analyses.intervals import MIN_SESSIONS
from sqz_sim.report.blocks import Block, Bullets, Headline, Note, Section
from sqz_sim.report.numbers import count, dollars, local_time, share
from sqz_sim.report.text import listed, names

TITLE = "squeezy-sim advise"


def blocks(advice: Advice, form: str) -> list[Block]:
    return [block for group in _groups(advice) for block in ("", *group)]


def _groups(advice: Advice) -> Iterator[list[Block]]:
    yield _verdict(advice)
    for number, change in enumerate(advice.changes, 1):
        yield [Section(f"{number}. {change.title}", [_details(change, "more " * (number > 1))])]
    if advice.lossy:
        yield [
            Headline("Lossy changes, which can make the agent's work worse"),
            "They are not in the written settings. Each is priced alone, on top of any change above.",
        ]
    for change in advice.lossy:
        yield [Section(change.title, [_details(change, "more " * bool(advice.changes))])]
    if advice.passed_over:
        yield [Section("Tried, and not advised", [Bullets(_passed_over(advice.passed_over))])]
    yield [Note(sentence) for sentence in _small_print(advice)]


def _verdict(advice: Advice) -> list[Block]:
    earlier, later = advice.earlier, advice.later
    if advice.verdict == "too little data":
        found = count(earlier.sessions + later.sessions, "session")
        return [
            Headline(f"Too little data to advise: {found} with usage, times and prices."),
            f"Give at least {2 * MIN_SESSIONS}, so that half can choose the changes and half can test them. "
            "`replay` shows what each mode and layer would have done here.",
        ]
    headline = "No change that loses nothing beats the noise. Keep what you have."
    if advice.total:
        headline = f"{count(len(advice.changes), 'change')} would have saved {_saving(advice.total)}"
    return [
        Headline(headline),
        f"Chosen on the earlier {count(earlier.sessions, 'session')}. Savings are measured on the later "
        f"{later.sessions:,} ({count(later.threads, 'thread')}, from {local_time(later.start)}), "
        f"which cost {dollars(later.usd)} with today's settings.",
    ]


def _saving(saving: Estimate, more: str = "") -> str:
    return (
        f"{dollars(saving.usd)} {more}({share(saving.share)} of the bill; "
        f"95% interval {share(saving.low_share)} to {share(saving.high_share)})."
    )


def _details(change: Suggestion, more: str) -> Bullets:
    agents = [f"In `{each.agent}`: put `{each.setting}` in {each.where}. {each.note}" for each in change.agent_settings]
    keys = listed([f"`{key} = {json.dumps(value)}`" for key, value in change.settings.items()])
    return Bullets(
        [
            f"Saves {_saving(change.saving, more)}",
            *(map(str.strip, agents) if agents else ["No setting for this is known in your agent."]),
            f"Assumes: {' '.join(change.assumptions)}",
            f"In `squeezy-sim`: {keys}.",
        ]
    )


def _passed_over(tried: list[PassedOver]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for each in tried:
        halves = f" ({share(each.earlier_share)}, then {share(each.later_share)})"
        shown = each.reason != "unavailable" and max(each.earlier_share, each.later_share) > 0
        by_reason.setdefault(each.reason, []).append(f"`{each.name}`{halves * shown}")
    return [f"{reason.capitalize()}: {listed(found)}." for reason, found in sorted(by_reason.items(), reverse=True)]


def _small_print(advice: Advice) -> list[str]:
    inputs = advice.inputs
    unreadable = inputs.unreadable_files
    sentences = {
        "The logs leave some usage out, so the true bill is higher and each share a little lower.": bool(
            inputs.placeholder_outputs or inputs.unlogged_calls or inputs.missing_subagents
        ),
        f"Over all threads the bill goes from {dollars(advice.today_usd)} to {dollars(advice.advised_usd)}. To check: "
        "`squeezy-sim compare PATH --base as-recorded --head FILE`, with the written settings.": bool(advice.changes),
        f"Left out for want of usage, times or a price: {count(advice.unjudged_threads, 'thread')}.": bool(
            advice.unjudged_threads
        ),
        f"No price is known for {names(advice.unpriced_models)}.": bool(advice.unpriced_models),
        f"Skipped as unreadable: {count(advice.skipped_lines, 'line')} and {count(unreadable, 'file')}.": bool(
            advice.skipped_lines or unreadable
        ),
    }
    return [sentence for sentence, applies in sentences.items() if applies] + [" ".join(advice.assumptions)]
