"""Picks out the few words of many texts that could be names, without making an object of every other word."""

import string
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

_SPACE, _LOWER, _UPPER, _OTHER = range(4)
_KINDS = {_LOWER: string.ascii_lowercase, _UPPER: string.ascii_uppercase, _OTHER: string.digits + "_"}
_TO_KINDS = bytes(next((kind for kind in _KINDS if chr(byte) in _KINDS[kind]), _SPACE) for byte in range(256))
WORD_BYTES = "".join(_KINDS.values()).encode()
_MIN_BYTES = 4


def unusual_words(texts: Sequence[bytes]) -> list[list[bytes]]:
    """For each text, its words that have a digit, an underscore or a capital after a small letter."""
    joined = b" ".join([b"", *texts, b""])
    kinds = np.frombuffer(joined.translate(_TO_KINDS), np.uint8)
    in_word = kinds != _SPACE
    edges = np.flatnonzero(in_word[1:] != in_word[:-1]) + 1
    starts, ends = edges[::2], edges[1::2]
    marks = np.flatnonzero((kinds[:-1] == _OTHER) | ((kinds[:-1] == _LOWER) & (kinds[1:] == _UPPER)))
    kept = (np.bincount(ends.searchsorted(marks, "right"), minlength=len(ends)) > 0) & (ends - starts >= _MIN_BYTES)
    starts, ends = starts[kept], ends[kept]
    words = [joined[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    cuts = starts.searchsorted(list(accumulate([len(text) + 1 for text in texts], initial=1)))
    return [words[start:end] for start, end in pairwise(cuts.tolist())]
