"""What the recorded split adds to a story: its windows, warm openings, misses and reads beyond the prediction."""

from dataclasses import dataclass

from reference_simulator.prompts import size
from sqz_sim.core.rules import rules_for
from sqz_sim.readers.agents import agent_named


@dataclass
class Observed:
    warm: int = 0
    miss: int | None = None
    observed_hit: int | None = None
    long: bool = False


def recorded_windows(story, requests):
    if story.chat.window is None:
        return [None] * len(requests)
    rules = [rules_for(request.model) for request in requests]
    wrote = any(request.usage["cache_creation_input_tokens"] for request in requests)
    return [story.chat.window if each.breakpoints and wrote else each.default_window for each in rules]


def assumed(requests, is_subagent):
    """Where no cache use was recorded, a large prompt gets its agent's usual warm opening, unless that just changed."""
    usual, fronts, observed = agent_named("claude-code").warm_opening, {}, []
    for request in requests:
        before = fronts.get(request.model)
        warm = usual.after_expiry_tokens if before else usual.at_start_tokens
        warm = int(warm * usual.subagent_share) if is_subagent else warm
        unchanged = request.front == before if before else request.opening_kept is None
        observed.append(Observed(min(warm, size(request.opening)) * (size(request.pieces) > 10_000) * unchanged))
        fronts[request.model] = request.front
    return observed


def observe(requests, windows, predict):
    """`predict` replays the story as it was recorded, under the events that it is given."""
    observed, warm = [], 0
    for request, window, sent in zip(requests, windows, predict([Observed() for _ in requests]), strict=True):
        if sent.cold:
            warm = min(request.usage["cache_read_input_tokens"], size(request.opening))
        observed.append(Observed(min(warm, size(request.opening)), long=window == "long"))
    for request, event, sent in zip(requests, observed, predict(observed), strict=True):
        read = request.usage["cache_read_input_tokens"]
        if abs(read - sent.read) > 0.02 * size(request.pieces):
            event.miss, event.observed_hit = (read, None) if read < sent.read else (None, read)
    return observed
