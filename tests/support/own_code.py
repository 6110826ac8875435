"""A made-up user's file with a layer and a policy, and a config beside it."""

# The lambda could not be pickled, and a dataclass with postponed annotations needs its module to be findable.
MINE = """
from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import sqz_sim as sqz

print("loading")

@dataclass
class Halve(sqz.Layer):
    name = "halve"
    summary = "Keep part of each result"
    parts: int = PARTS

    def __post_init__(self):
        self.size = lambda whole: whole // self.parts

    def propose(self, trace, models):
        print("proposing")
        for block in np.flatnonzero(trace.blocks["kind"] == sqz.Kind.TOOL_RESULT):
            size = self.size(trace.blocks["body_bytes"][block])
            yield sqz.Proposal(trace.blocks["first"][block], sqz.Context.shrink, (block, size))

class Mine(sqz.Policy):
    def __init__(self, long=True):
        self.long = long

    def windows(self, work):
        return [self.long] * len(work.trace.requests)
"""
HALVE = '[layers.cut]\nclass = "mine.py:Halve"\n'


def write_plugins(folder, config=HALVE, parts="2", code=MINE):
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text(code.replace("PARTS", parts), encoding="utf-8")
    (folder / "squeezy.toml").write_text(config, encoding="utf-8")
    return folder / "squeezy.toml"
