"""A thread's links, packed as they are found, since a file that is read and edited in turn gives fifty a request."""

import numpy as np

from sqz_sim.trace import LinkKind
from sqz_sim.trace.builder.views import Span
from sqz_sim.trace.schema import dtype, packer

_pack = packer("links")


class LinkRows:
    def __init__(self) -> None:
        self.count = 0
        self._packed = bytearray()
        self._reverts: list[tuple[slice, int]] = []

    def add(self, kind: LinkKind, block: int, view: int, span: Span, newer_views: int = 0, path_bytes: int = 0) -> None:
        self._packed += _pack(0, kind, block, view, span[0], span[1], newer_views, path_bytes, 0)
        self.count += 1

    def revert(self, rows: slice, request: int) -> None:
        self._reverts.append((rows, request))

    def finished(self, end: int, first_block: int = 0, thread: int = 0) -> bytes:
        """Edits that still stand do so until the thread's `end`. The blocks were counted from `first_block`."""
        if self.count:
            links = np.frombuffer(self._packed, dtype("links"))
            links["thread"], links["reverted"] = thread, end
            links["block"] += first_block
            links["view"] += first_block
            for rows, request in self._reverts:
                links["reverted"][rows] = request
        return bytes(self._packed)
