"""Prints needs drawn at random, each beside its call and its newest copy, so that their precision can be judged.

python tests/measure/needs_sample.py FOLDER [COUNT [SEED]]
"""

import random
import sys
from pathlib import Path

from sqz_sim.analyses.load import files
from sqz_sim.trace.needs.table import every_result, find_needs, text_of


def around(item, quote):
    text = text_of(item)
    at = text.find(quote)
    return f"{item.use.tool}: {text[max(0, at - 50) : at + 70].decode(errors='replace')!r}"


def main(folder, count=50, seed=0):
    trace, items = files.read_with_text(files.find([Path(folder)]).units, files.Reading())
    needs = list(find_needs(trace, items, every_result(trace)))
    print(f"{len(needs):,} needs in {len(trace.requests):,} requests")
    for number, need in enumerate(random.Random(int(seed)).sample(needs, int(count)), 1):
        quote, call, copy = need.quotes[0], items[need.call], items[need.copies[-1].block]
        print(f"{number}. {quote[:60].decode(errors='replace')}\n   {around(call, quote)}\n   {around(copy, quote)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
