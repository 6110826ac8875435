"""The list of commands. They only parse, call the library and write; they import it when they run."""

from copy import copy

import typer

from sqz_sim.cli import advise, compare, diff, explain, ingest, prices, replay, sweep
from sqz_sim.cli.layer_help import ListsLayers
from sqz_sim.cli.options import ungrouped

app = typer.Typer(
    help="Replay coding-agent transcripts through prompt caching and context savings, and price the result.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command, summary, kind in (
    (replay.replay, "The bill under each cache mode, with and without each layer.", ListsLayers),
    (compare.compare, "Judge one cache mode or config file against another.", ListsLayers),
    (sweep.sweep, "Find the best values of some settings.", ListsLayers),
    (diff.diff, "Explain the change between two saved results.", None),
    (advise.advise, "Say which few changes would save most.", None),
    (explain.explain, "List a layer's largest changes, with their text.", ListsLayers),
    (ingest.ingest, "Keep transcripts as text-free Parquet.", None),
):
    app.command(short_help=summary, cls=kind)(ungrouped(command))
app.command()(prices.prices)


def only(name: str) -> typer.Typer:
    """The app with just that command, if it is one, since typer builds every option of every command as it starts."""
    narrowed, every = copy(app), app.registered_commands
    narrowed.registered_commands = [each for each in every if each.callback and each.callback.__name__ == name] or every
    return narrowed


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"squeezy-sim {version('squeezy-sim')}")
        raise typer.Exit


@app.callback()
def _options(_: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version.")) -> None:
    pass
