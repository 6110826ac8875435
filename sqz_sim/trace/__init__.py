"""The text-free tables that every reader produces and the engine replays."""

from sqz_sim.trace.schema import Action, FileStatus, Kind, LinkKind, PrefixChange, Shows, ThreadKind
from sqz_sim.trace.table import Array, Ints, Mask, Table
from sqz_sim.trace.trace import PackedRows, Trace, digest, is_unknown_model

__all__ = [
    "Action",
    "Array",
    "FileStatus",
    "Ints",
    "Kind",
    "LinkKind",
    "Mask",
    "PackedRows",
    "PrefixChange",
    "Shows",
    "Table",
    "ThreadKind",
    "Trace",
    "digest",
    "is_unknown_model",
]
