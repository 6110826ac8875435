"""The built-in layers, in the order in which they act on one request."""

from pkgutil import resolve_name

from sqz_sim.layers.base import Layer

_BUILT_IN = (
    "stable_prefix:StablePrefix",
    "compact:Compact",
    "deferred_tools:DeferredTools",
    "output_cap:OutputCap",
    "receipts:Receipts",
    "diff_reads:DiffReads",
    "step_cap:StepCap",
    "stale_spans:StaleSpans",
    "trim:Trim",
    "mask:MaskOldResults",
)

LAYERS: dict[str, type[Layer]] = {
    layer.name: layer for layer in (resolve_name(f"sqz_sim.layers.{line}") for line in _BUILT_IN)
}
