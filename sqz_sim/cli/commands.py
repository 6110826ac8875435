"""The list of commands. They only parse, call the library and write; they import it when they run."""

import typer

from sqz_sim.cli import advise, compare, diff, explain, ingest, prices, replay, sweep
from sqz_sim.cli.layer_help import ListsLayers

app = typer.Typer(
    help="Replay coding-agent transcripts through prompt caching and context savings, and price the result.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(short_help="The bill under each cache mode, with and without each layer.", cls=ListsLayers)(replay.replay)
app.command(short_help="Judge one cache mode or config file against another.", cls=ListsLayers)(compare.compare)
app.command(short_help="Find the best values of some settings.", cls=ListsLayers)(sweep.sweep)
app.command(short_help="Explain the change between two saved results.")(diff.diff)
app.command(short_help="Say which few changes would save most.")(advise.advise)
app.command(short_help="List a layer's largest changes, with their text.", cls=ListsLayers)(explain.explain)
app.command(short_help="Keep transcripts as text-free Parquet.")(ingest.ingest)
app.command()(prices.prices)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"squeezy-sim {version('squeezy-sim')}")
        raise typer.Exit


@app.callback()
def _options(_: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version.")) -> None:
    pass
