"""Lists the layers under a command's help. They are imported only then."""

from typing import Any

from typer.core import TyperCommand


class ListsLayers(TyperCommand):
    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        from sqz_sim.layers.registry import LAYERS

        for title, in_all in (("Layers in `all`", True), ("Other layers", False)):
            with formatter.section(title):
                formatter.write_dl([(name, layer.summary) for name, layer in LAYERS.items() if layer.in_all == in_all])
