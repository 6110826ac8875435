"""Replays in which every text is exactly four bytes a token, so that the figures can be worked out on paper."""

import tempfile
from pathlib import Path
from unittest import mock

import msgspec

from sqz_sim.analyses.replay import replay
from sqz_sim.core import rules
from sqz_sim.trace.builder import sizes

FRAMING = 45
"""Off paper, the tokens of a result of Claude's that no cut removes."""
_FOUR_BYTES = dict.fromkeys(("prose", "call", "read", "output", "definition", "overall"), 4.0) | {"framing_tokens": 0}


def on_paper(chat, mode="off", layers="none", prices="recorded", **settings):
    """`settings` are the tables of a settings file, with `of` for `[layers]`."""
    tokenizers = rules._providers().tokenizers
    flat = {name: msgspec.structs.replace(ratios, **_FOUR_BYTES) for name, ratios in tokenizers.items()}
    settings = {"layers" if key == "of" else key: value for key, value in settings.items()}
    sizes.sizer_for.cache_clear()
    try:
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(tokenizers, flat):
            path = chat.save(Path(folder))
            return replay(path, cache=mode, layers=layers, prices=prices, settings=settings, workers=1)
    finally:
        sizes.sizer_for.cache_clear()


def saving(chat, layers, mode="off", gate=None, **own):
    """What some layers save together. `own` are the settings of the last one named."""
    result = on_paper(chat, mode, layers, of={layers.split(",")[-1]: own}, gate=gate or {})
    return result.attribution(mode).total


def reads(chat, mode="short", **cache):
    """The tokens that each request of the dearest thread reads from the cache."""
    name = getattr(mode, "name", mode)
    return on_paper(chat, [mode], cache=cache).timelines[0].series[name].read
