"""What the recorded split adds to a story: its windows, warm openings, misses and reads beyond the prediction."""

import math
from dataclasses import dataclass, field

from reference_simulator.prompts import size
from sqz_sim.core.rules import rules_for
from sqz_sim.readers.agents import agent_named
from sqz_sim.trace import Kind


@dataclass
class Observed:
    warm: int = 0
    shared: list = field(default_factory=list)
    """The tokens that a sibling left, and that a twin left, each with its age in seconds."""
    miss: int | None = None
    observed_hit: int | None = None
    long: bool = False
    at_most: float = 1
    at_least: float = 0
    """These two are shares of what is not new."""


def recorded_windows(story, requests):
    if story.chat.window is None:
        return [None] * len(requests)
    rules = [rules_for(request.model) for request in requests]
    wrote = any(request.usage["cache_creation_input_tokens"] for request in requests)
    return [story.chat.window if each.breakpoints and wrote else each.default_window for each in rules]


def assumed(requests, is_subagent, siblings):
    """A large prompt gets what is usual for its agent, unless its opening just changed."""
    usual, last, observed = agent_named("claude-code").usual_cache, {}, []
    for request in requests:
        before, opening = last.get(request.model), size(request.opening)
        last[request.model] = request
        observed.append(event := Observed())
        unchanged = request.front == before.front if before else request.opening_kept is None
        if size(request.pieces) <= 10_000 or not unchanged:
            continue
        of_main = usual.after_expiry_share if before else usual.at_start_share
        event.warm = int((usual.subagent_share if is_subagent else of_main) * opening)
        if before:
            _note_misses(event, usual, request, before, requests[before.number + 1 : request.number + 1])
        earlier = [
            (request.time_s - other.time_s, size(other.opening))
            for other in siblings
            if other.model == request.model and other.time_s <= request.time_s - 2
        ]
        earlier = [(age_s, theirs) for age_s, theirs in earlier if min(opening, theirs) > 10_000]
        twins = [(age_s, theirs) for age_s, theirs in earlier if theirs == opening]
        for share, others in (
            (usual.sibling_share if is_subagent else usual.front_share, earlier),
            (usual.twin_share, twins),
        ):
            age_s, theirs = min(others, default=(math.inf, 0))
            event.shared.append((int(share * min(opening, theirs)), age_s))
    return observed


def _note_misses(event, usual, request, before, since):
    if request.compacted:
        event.at_most = usual.front_share * size(request.opening) / min(size(request.pieces), size(before.pieces))
    elif any(block.kind is Kind.USER for block in request.new):
        event.at_most = 1 - usual.turn_miss_share
    elif size(request.opening) > 10_000:
        event.at_most = 1 - usual.step_miss_share
    rules, pause_s = rules_for(request.model), request.time_s - before.time_s
    is_late = any(0 < pause_s - window_s <= 15 for window_s in (rules.short_s, rules.long_s))
    if is_late and not any(each.cut for each in since):
        event.at_least = usual.late_share


def observe(requests, windows, usual, predict):
    """`predict` replays the story as it was recorded, under the events that it is given."""
    observed, warm, alive, last_windows = [], 0, (), {}
    bare = predict([Observed() for _ in requests])
    for request, window, event, sent in zip(requests, windows, usual, bare, strict=True):
        if sent.cold:
            warm = min(request.usage["cache_read_input_tokens"], size(request.opening))
            window_s = getattr(rules_for(request.model), f"{last_windows.get(request.model, window)}_s")
            alive = [number for number, (_, age_s) in enumerate(event.shared) if age_s <= window_s]
        last_windows[request.model] = window
        read = min(warm, size(request.opening))
        shared = [(read if number in alive else tokens, age_s) for number, (tokens, age_s) in enumerate(event.shared)]
        observed.append(Observed(min(read, event.warm) if alive else read, shared, long=window == "long"))
    for request, event, sent in zip(requests, observed, predict(observed), strict=True):
        read = request.usage["cache_read_input_tokens"]
        if abs(read - sent.read) > 0.02 * size(request.pieces):
            event.miss, event.observed_hit = (read, None) if read < sent.read else (None, read)
    return observed
