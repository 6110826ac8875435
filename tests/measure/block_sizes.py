"""How well bytes predict tokens, on steps whose whole growth is visible text."""

from collections import defaultdict

import numpy as np

from sqz_sim.readers.registry import readers
from sqz_sim.readers.source import Source
from sqz_sim.trace import Kind
from sqz_sim.trace.builder.conversation import Step
from sqz_sim.trace.builder.sizes import Sizer

PLAIN = {Kind.ASSISTANT, Kind.TOOL_CALL, Kind.TOOL_RESULT, Kind.REMINDER}
SMALLEST_TOKENS = 200


def size_errors(corpus):
    by_tokenizer = defaultdict(list)
    for reader in readers():
        for path in sorted((corpus / reader.name).rglob("*.json*")):
            if reader.recognises(Source(path).head()):
                for step in reader.read(Source(path)):
                    if isinstance(step, Step) and (pair := predicted_and_recorded(step)):
                        by_tokenizer[Sizer(step.model).tokenizer].append(pair)
    rows = []
    for tokenizer, pairs in sorted(by_tokenizer.items()):
        predicted, recorded = np.array(pairs).T
        median, p90 = np.percentile(abs(predicted / recorded - 1), [50, 90])
        rows.append(
            [tokenizer, len(pairs), f"{median:.0%}", f"{p90:.0%}", f"{predicted.sum() / recorded.sum() - 1:+.0%}"]
        )
    return rows


def predicted_and_recorded(step):
    parent = step.parent
    if not (parent and parent.usage and step.usage) or step.compacted or step.dropped or parent.model != step.model:
        return None
    items, growth = parent.reply + step.sent, step.usage.prompt - parent.usage.prompt
    if growth < SMALLEST_TOKENS or any(item.kind not in PLAIN for item in items):
        return None
    return sum(Sizer(step.model).estimates(items)), growth
