"""Replay coding-agent transcripts through prompt caching and context savings.

    import sqz_sim as sqz

    result = sqz.replay("logs/")
    sqz.frames.scenarios(result)
    sqz.charts.bills(result)

Each name is imported when it is first used, so that the command starts quickly.
"""

from importlib import import_module

# Importing `typing` would take longer than all else before the command can catch Ctrl-C.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqz_sim.analyses.advise import advise
    from sqz_sim.analyses.advise.result import Advice
    from sqz_sim.analyses.compare import Comparison, compare
    from sqz_sim.analyses.diff import Diff, diff
    from sqz_sim.analyses.explain import explain
    from sqz_sim.analyses.ingest import ingest
    from sqz_sim.analyses.load.transcripts import Transcripts, load
    from sqz_sim.analyses.replay import replay
    from sqz_sim.analyses.sweep import sweep
    from sqz_sim.analyses.sweep.result import Sweep
    from sqz_sim.cache.chain import Windows
    from sqz_sim.cache.policies import Policy, Work
    from sqz_sim.core.cluster import Cluster
    from sqz_sim.core.errors import InputError
    from sqz_sim.core.settings import Settings
    from sqz_sim.engine.result import Result
    from sqz_sim.layers.base import Layer, Models, Proposal
    from sqz_sim.layers.context import Context
    from sqz_sim.layers.plausible import Plausible
    from sqz_sim.readers.calls import Call
    from sqz_sim.report import charts, frames, render
    from sqz_sim.trace import Action, Kind, LinkKind, ThreadKind, Trace
    from sqz_sim.trace.selection import Selection
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return import_module(f"sqz_sim.report.{name}")
        for module, names in _NAMES.items():
            if name in names:
                return getattr(import_module(f"sqz_sim.{module}"), name)
        raise AttributeError(f"module 'sqz_sim' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Action",
    "Advice",
    "Call",
    "Cluster",
    "Comparison",
    "Context",
    "Diff",
    "InputError",
    "Kind",
    "Layer",
    "LinkKind",
    "Models",
    "Plausible",
    "Policy",
    "Proposal",
    "Result",
    "Selection",
    "Settings",
    "Sweep",
    "ThreadKind",
    "Trace",
    "Transcripts",
    "Windows",
    "Work",
    "advise",
    "charts",
    "compare",
    "diff",
    "explain",
    "frames",
    "ingest",
    "load",
    "render",
    "replay",
    "sweep",
]  # fmt: skip

_SUBMODULES = ("charts", "frames")
_NAMES = {
    "analyses.advise.result": ("Advice",),
    "analyses.advise": ("advise",),
    "cache.chain": ("Windows",),
    "cache.policies": ("Policy", "Work"),
    "core.cluster": ("Cluster",),
    "analyses.compare": ("Comparison", "compare"),
    "analyses.diff": ("Diff", "diff"),
    "trace.selection": ("Selection",),
    "core.errors": ("InputError",),
    "analyses.explain": ("explain",),
    "analyses.ingest": ("ingest",),
    "layers.base": ("Layer", "Models", "Proposal"),
    "layers.context": ("Context",),
    "readers.calls": ("Call",),
    "layers.plausible": ("Plausible",),
    "analyses.replay": ("replay",),
    "analyses.sweep": ("sweep",),
    "analyses.sweep.result": ("Sweep",),
    "report": ("render",),
    "engine.result": ("Result",),
    "core.settings": ("Settings",),
    "trace": ("Action", "Kind", "LinkKind", "ThreadKind", "Trace"),
    "analyses.load.transcripts": ("Transcripts", "load"),
}
