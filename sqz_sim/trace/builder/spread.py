"""Gives requests that logged no usage their part of a stated total, by size, so that they add up to it exactly."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

from sqz_sim.trace import Kind
from sqz_sim.trace.builder.conversation import Step, Usage, utf8_size
from sqz_sim.trace.builder.sizes import sizer_for


def shares(total: int, weights: Sequence[int]) -> list[int]:
    """Whole numbers in proportion to the weights, or equal if those are all 0. They add up to `total`."""
    edges = [0, *accumulate(weights if any(weights) else [1] * len(weights))]
    return [total * end // edges[-1] - total * start // edges[-1] for start, end in pairwise(edges)]


def by_stated_model(steps: Sequence[Step], by_model: Mapping[str, Usage]) -> dict[str, list[Step]]:
    """Steps of a model with no total go with the largest total that no step names, if there is one."""
    named = {step.model for step in steps}
    spare = max(by_model.keys() - named, key=lambda model: (by_model[model].prompt, model), default="")
    groups = defaultdict(list)
    for step in steps:
        groups[step.model if step.model in by_model else spare].append(step)
    return {model: group for model, group in groups.items() if model in by_model and by_model[model].prompt}


def spread(steps: Sequence[Step], by_model: Mapping[str, Usage]) -> None:
    """Steps come parents first."""
    sizes = _visible_tokens(steps)
    for model, group in by_stated_model(steps, by_model).items():
        _spread(group, [sizes[step] for step in group], by_model[model])
        for step in group:
            step.model = model if step.model == "unknown" else step.model


def _spread(steps: list[Step], sizes: list[int], total: Usage) -> None:
    # What the log does not show is mostly the opening, which every request carries alike.
    unseen = shares(max(0, total.prompt - sum(sizes)), [0] * len(steps))
    prompts = shares(total.prompt, [size + rest for size, rest in zip(sizes, unseen, strict=True)])
    reads = _reads(steps, prompts, total.read)
    unread = _less(prompts, reads)
    long = shares(total.write_long, unread)
    short = shares(total.write_short, _less(unread, long))
    uncached = _less(_less(unread, long), short)
    weights = [step.logged_output or sizer_for(step.model).reply_tokens(step) for step in steps]
    for step, *counts in zip(steps, uncached, reads, short, long, shares(total.output, weights), strict=True):
        step.usage, step.is_spread, step.output_is_floor = Usage(*counts), True, False


def _reads(steps: list[Step], prompts: list[int], total: int) -> list[int]:
    """Reads go first to what the request before had sent, and the rest to openings that were already warm."""
    sent = dict(zip(steps, prompts, strict=True))
    repeated = [
        0 if step.compacted or not step.parent else min(prompt, sent.get(step.parent) or _earlier(step.parent))
        for step, prompt in sent.items()
    ]
    reads = shares(min(total, sum(repeated)), repeated)
    openings = [0 if again else prompt for again, prompt in zip(repeated, prompts, strict=True)]
    reads = _topped_up(reads, openings, total)
    return _topped_up(reads, _less(prompts, reads), total)


def _topped_up(counts: list[int], room: list[int], total: int) -> list[int]:
    more = shares(min(total - sum(counts), sum(room)), room)
    return [count + extra for count, extra in zip(counts, more, strict=True)]


def _visible_tokens(steps: Sequence[Step]) -> dict[Step, int]:
    """The estimated size of what the log shows of each prompt."""
    sizes: dict[Step, int] = {}
    for step in steps:
        sizer, parent = sizer_for(step.model), step.parent
        if parent is None or step.compacted:
            before = sizer.text_tokens(Kind.SYSTEM, utf8_size(step.opening.system)) if step.opening else 0
        else:
            before = (sizes[parent] if parent in sizes else _earlier(parent)) + sizer.reply_tokens(parent)
        sizes[step] = before + sizer.without_usage(step.sent, sizer.estimates(step.sent))
    return sizes


def _earlier(step: Step) -> int:
    """The prompt of a step that an earlier total covered."""
    return step.usage.prompt if step.usage else 0


def _less(counts: list[int], taken: list[int]) -> list[int]:
    return [count - part for count, part in zip(counts, taken, strict=True)]
