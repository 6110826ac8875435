"""The text-free tables that every reader produces and the engine replays."""

from sqz_sim.trace.schema import Action, Change, FileStatus, Kind, LinkKind, Shows, ThreadKind
from sqz_sim.trace.tables import Ints, Mask, Piece, Table, Trace, digest

__all__ = [
    "Action",
    "Change",
    "FileStatus",
    "Ints",
    "Kind",
    "LinkKind",
    "Mask",
    "Piece",
    "Shows",
    "Table",
    "ThreadKind",
    "Trace",
    "digest",
]
