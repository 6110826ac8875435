"""Lists the layers under a command's help. They are imported only then."""

from typing import Any

from typer.core import TyperCommand


class ListsLayers(TyperCommand):
    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        from sqz_sim.core.plugins import installed
        from sqz_sim.layers.registry import LAYERS

        for title, in_all in (("Layers in `all`", True), ("Other layers", False)):
            with formatter.section(title):
                formatter.write_dl([(name, layer.summary) for name, layer in LAYERS.items() if layer.in_all == in_all])
        with formatter.section("Layers of your own"):
            offered = [(name, f"Installed, from {code}") for name, code in installed("layers").items()]
            formatter.write_dl(
                [("FILE.py:NAME", "A function (text, call) -> text, or a sqz_sim.Layer, in this file"), *offered]
            )
