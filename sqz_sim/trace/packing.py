"""A trace as compressed bytes, a fifth of its size, which is how it waits between being read and being replayed."""

from collections.abc import Iterable

import msgspec
import numpy as np
import zstandard

from sqz_sim.trace.tables import Piece, Table, Trace

_DECODER = msgspec.msgpack.Decoder(tuple[dict[str, memoryview], dict[int, bytes]])


class PackedArray:
    def __init__(self, array: Table) -> None:
        self._data, self._dtype = _compressed(array.tobytes()), array.dtype

    def unpacked(self) -> Table:
        return np.frombuffer(zstandard.decompress(self._data), self._dtype)


def packed(trace: Trace) -> bytes:
    """Equal traces give equal bytes."""
    names = {label: name.encode(errors="replace") for label, name in sorted(trace.names.items())}
    return _compressed(msgspec.msgpack.encode((trace.as_piece().rows, names)))


def _compressed(data: bytes) -> bytes:
    # The compressor's buffer keeps the size of its input, so its bytes are copied out of it.
    return bytes(memoryview(zstandard.compress(data, 1)))


def unpacked(parts: Iterable[bytes]) -> Trace:
    """The parts joined into one trace."""
    decoded = (_DECODER.decode(zstandard.decompress(part)) for part in parts)
    return Trace.of([Piece(rows, {label: name.decode() for label, name in names.items()}) for rows, names in decoded])
