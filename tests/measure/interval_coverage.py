"""Prints how often the paired interval of a sample of sessions holds the change of all of them.

python tests/measure/interval_coverage.py CORPUS
"""

import random
import sys
from collections import defaultdict

from sqz_sim.analyses.intervals import paired_interval
from sqz_sim.analyses.replay import replay

SAMPLES = 400
SIZES = (3, 10, 20, 100)
# Each side is a mode, and 1 with the layers or 0 without.
PAIRS = {
    "off to auto": (("off", 1), ("auto", 1)),
    "short to long": (("short", 1), ("long", 1)),
    "no layers to all": (("auto", 0), ("auto", 1)),
}


def coverage(sessions, size):
    base, head = map(sum, zip(*sessions, strict=True))
    draw, held = random.Random(0), 0
    for _ in range(SAMPLES):
        interval = paired_interval((str(number), *draw.choice(sessions)) for number in range(size))
        held += interval.low <= head / base - 1 <= interval.high
    return held / SAMPLES


if __name__ == "__main__":
    threads = replay(sys.argv[1], cache="off,short,long,auto", prices="recorded", detail=False).threads
    for name, sides in PAIRS.items():
        totals = defaultdict(lambda: [0, 0])
        for thread in filter(lambda thread: thread.usd, threads):
            for side, (mode, layered) in enumerate(sides):
                totals[thread.session][side] += thread.usd[mode][layered]
        sessions = sorted(pair for pair in totals.values() if pair[0])
        print(f"{name}, {len(sessions)} sessions:", *(f"{size}: {coverage(sessions, size):.0%}" for size in SIZES))
