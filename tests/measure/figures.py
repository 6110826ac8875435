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
from measure.claude_code_backtest import errors_of, longest, median_interval, one_window_transcripts
from measure.usual_cache import FITTED, Sample

from sqz_sim.analyses.load.transcripts import load
from sqz_sim.analyses.replay import replay
from sqz_sim.core.settings import AutoSettings, CacheSettings, Settings
from sqz_sim.engine.summary.backtest import errors

MODES = ["off", "short", "long", "as-recorded", "auto"]
LAYERS = ["deferred-tools", "receipts", "diff-reads", "step-cap", "stale-spans"]
OTHER_LAYERS = ["output-cap", "trim", "mask", "compact"]
LONG_FROM_REQUESTS = 40
MARGINS = {"margin": (0.5, 1, 1.5), "start_margin": (1, 1.5, 2.5), "return_margin": (0, 0.3, 0.6), "pauses": (1, 2, 3)}


def table(title, heading, rows):
    print(f"\n## {title}\n")
    for row in (heading, ["---"] * len(heading), *rows):
        print("| " + " | ".join(map(str, row)) + " |")


def shares(errors):
    return [f"{errors.total:+.1%}", f"{errors.median:.1%}", f"{errors.p90:.1%}"]


ERRORS = ["Blind: total", "median", "p90", "With events: total", "median", "p90"]


def backtests(corpus):
    tested = one_window_transcripts(corpus)
    long = [one for one in tested if one.requests >= LONG_FROM_REQUESTS]
    groups = {
        "The 24 longest": longest(tested),
        f"The {len(long)} of {LONG_FROM_REQUESTS} requests or more": long,
        f"All {len(tested)}": tested,
    }
    rows = [[name, *shares(errors_of(of, "blind")), *shares(errors_of(of, "observed"))] for name, of in groups.items()]
    table("Claude Code, by transcript", ["Transcripts", *ERRORS], rows)
    print("\nThe median of the long ones, by project: {:.1%} to {:.1%}".format(*median_interval(long)))
    blind = {agent: errors(*Sample(corpus, agent).held_out_costs()) for agent in FITTED}
    rows = [
        [
            row.source,
            row.threads,
            *shares(blind.get(row.source, row.blind)),
            *shares(row.observed),
            f"{row.event_request_share:.0%}",
        ]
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
    results = [replay(path, layers=layers, prices=["recorded"]) for layers in (LAYERS, OTHER_LAYERS)]
    five = results[0]
    bills = [five.scenario(mode).usd for mode in MODES]

    def row(name, by_mode):
        ends = by_mode[-1].net_usd_range
        spread = " to ".join(f"{end / bills[-1]:.1%}" for end in ends or ())
        return [name, *(f"{saving.share:.2%}" for saving in by_mode), spread]

    def alone(result):
        layers = zip(*(result.attribution(mode).layers for mode in MODES), strict=True)
        return [row(f"`{by_mode[0].layer}`", [each.alone for each in by_mode]) for by_mode in layers]

    rows = [
        ["Bill without layers", *(f"${bill:,.2f}" for bill in bills), ""],
        *alone(five),
        row("**All five**", [five.attribution(mode).total for mode in MODES]),
        *alone(results[1]),
        row("`stable-prefix`", [five.attribution(mode).cache_layers[0].alone for mode in MODES]),
        ["The gate, with all five", *(f"${five.attribution(mode).gate.saved_usd:,.2f}" for mode in MODES), ""],
    ]
    table(f"Savings on {path.name}", ["", *MODES, f"Range under {MODES[-1]}"], rows)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    backtests(folder)
    auto(folder)
    savings(folder / "claude-code")
    savings(folder / "codex")
