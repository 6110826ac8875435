"""Prints the measured figures of the docs as Markdown tables.

    python tests/measure/figures.py CORPUS

CORPUS has a folder for each format, with Claude Code's projects under claude-code/projects.
"""

import itertools
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))

from measure.block_sizes import size_errors
from measure.claude_code_backtest import errors_of, longest, one_window_transcripts

from sqz_sim.analyses.load.transcripts import load
from sqz_sim.analyses.replay import replay
from sqz_sim.core.settings import AutoSettings, CacheSettings, Settings

MODES = ["off", "short", "long", "auto", "as-recorded"]
LAYERS = ["deferred-tools", "receipts", "diff-reads", "step-cap", "stale-spans"]
MARGINS = {"margin": (0.5, 1, 1.5), "start_margin": (1, 1.5, 2.5), "return_margin": (0, 0.3, 0.6), "pauses": (1, 2, 3)}


def table(title, heading, rows):
    print(f"\n## {title}\n")
    for row in (heading, ["---"] * len(heading), *rows):
        print("| " + " | ".join(map(str, row)) + " |")


def shares(errors):
    return [f"{errors.total:+.1%}", f"{errors.median:.1%}", f"{errors.p90:.1%}"]


ERRORS = ["Blind: total", "median", "p90", "With events: total", "median", "p90"]


def backtests(corpus):
    tested = one_window_transcripts(corpus / "claude-code")
    groups = {"The 24 longest": longest(tested), f"All {len(tested)}": tested}
    rows = [[name, *shares(errors_of(of, "blind")), *shares(errors_of(of, "observed"))] for name, of in groups.items()]
    table("Claude Code, by transcript", ["Transcripts", *ERRORS], rows)
    rows = [
        [row.source, row.threads, *shares(row.blind), *shares(row.observed), f"{row.event_request_share:.0%}"]
        for row in replay(corpus, cache=["off"], layers=["none"], prices=["recorded"]).backtest_by_source
    ]
    table("Every format, by thread", ["Format", "Threads", *ERRORS, "Requests with an event"], rows)
    table("Block sizes", ["Tokenizer", "Steps", "Median error", "p90", "Total"], size_errors(corpus))


def against_optimal(path):
    modes = ["short", "long", "auto", "optimal"]
    result = replay(path, cache=modes, layers=["none"], prices=["recorded"], detail=False)
    *others, best = (result.scenario(mode).input_usd for mode in modes)
    return [f"${best:,.2f}", *(f"{cost / best:.3f}" for cost in others)]


def auto(corpus):
    projects = sorted((corpus / "claude-code" / "projects").iterdir())
    rows = [["Claude Code, all", *against_optimal(corpus / "claude-code")]]
    rows += [[f"project {number}", *against_optimal(project)] for number, project in enumerate(projects, 1)]
    rows += [[name, *against_optimal(corpus / name)] for name in ("codex", "opencode", "pi")]
    table("Input cost against the optimum", ["Work", "Optimum", "short", "long", "auto"], rows)
    print(f"\nEach project under the margins that suit the others best: {held_out(projects):.3f}")


def held_out(projects):
    """Cost over the optimum when no project has a say in its own settings."""

    def cost(transcripts, mode, **margins):
        settings = Settings(cache=CacheSettings(auto=AutoSettings(**margins)))
        options = {"layers": ["none"], "prices": ["recorded"], "detail": False, "workers": 1}
        return replay(transcripts, cache=[mode], settings=settings, **options).scenario(mode).input_usd

    loaded = [load(project) for project in projects]
    grid = [dict(zip(MARGINS, values, strict=True)) for values in itertools.product(*MARGINS.values())]
    costs = np.array([[cost(transcripts, "auto", **margins) for transcripts in loaded] for margins in grid])
    best_elsewhere = (costs.sum(axis=1, keepdims=True) - costs).argmin(axis=0)
    return costs[best_elsewhere, range(len(loaded))].sum() / sum(cost(transcripts, "optimal") for transcripts in loaded)


def savings(path):
    others = ["trim", "mask", "output-cap"]
    results = [replay(path, layers=layers, prices=["recorded"]) for layers in (LAYERS, others)]

    def row(name, saving_under):
        return [name, *(f"${saving_under(mode).net_usd:,.2f} ({saving_under(mode).share:.2%})" for mode in MODES)]

    five, other = (result.attribution for result in results)
    rows = [["Bill without layers", *(f"${results[0].scenario(mode).usd:,.2f}" for mode in MODES)]]
    rows += [row(f"`{name}`", lambda mode, at=at: five(mode).layers[at].alone) for at, name in enumerate(LAYERS)]
    rows.append(row("**All five**", lambda mode: five(mode).total))
    for at, name in enumerate(results[1].layers):
        rows.append(row(f"`{name}`", lambda mode, at=at: other(mode).layers[at].alone))
    rows.append(row("`stable-prefix`", lambda mode: five(mode).stable_prefix.alone))
    rows.append(["The gate, with all five", *(f"${five(mode).gate.saved_usd:,.2f}" for mode in MODES)])
    table(f"Savings on {path.name}", ["", *MODES], [[cell.replace("$-", "-$") for cell in row] for row in rows])


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    backtests(folder)
    auto(folder)
    savings(folder / "claude-code")
    savings(folder / "codex")
