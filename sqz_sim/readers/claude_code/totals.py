"""The totals in a headless run's `result` lines and in a session log's `cost-state` lines.

`modelUsage` is a running total of every call, subagents' too. From 2.1.277 it goes on when a session is resumed or
forked; before, each process started from nothing. A result's `usage` is only that turn's, in the main conversation.
"""

import re
from collections import Counter, defaultdict
from operator import lt

from msgspec.structs import replace

from sqz_sim.core.serving import variant_of
from sqz_sim.readers.agents import version_numbers
from sqz_sim.readers.claude_code.lines import Line, ModelUsage, TurnUsage
from sqz_sim.trace.builder.conversation import Origin, Total, Usage
from sqz_sim.trace.ids import is_scrubbed

_RESUMES_TOTALS_FROM = (2, 1, 277)
_CONTEXT_SIZE = re.compile(r"\[\w+\]$")


class Totals:
    def __init__(self) -> None:
        self.found: list[Total] = []
        self.models: dict[Origin, str] = {}
        """The model that each headless run announced as it started."""
        self._runs: dict[Origin, tuple[str, int]] = {}
        """The first result of each session's latest process, and its prompt tokens so far."""
        self._written_long: Counter[Origin] = Counter()
        self._seen: set[str] = set()

    def add_saved(self, line: Line, like: Total) -> None:
        """The start time stays with a running total into the sessions that continue it."""
        self._state(_by_model(line, like), "saved", str(line.start_time or ""))

    def add_result(self, line: Line, like: Total, replied_tokens: int) -> None:
        """`replied_tokens` is the prompts of the replies since the last result."""
        origin, turn = like.origin, line.usage or TurnUsage()
        own, totals = turn.counts(), _by_model(line, like)
        name = f"{origin.session}/{line.uuid}/{own}/{line.duration_ms}"
        if name in self._seen:
            return
        self._seen.add(name)
        self._written_long[origin] += own.write_long
        model = _CONTEXT_SIZE.sub("", self.models.get(origin, "unknown"))
        if totals:
            main = min(totals, key=lambda total: (total.model != model, *_distance(total.usage, own)))
            main.usage = _with_long_writes(main.usage, self._written_long[origin])
            main.variant = turn.variant() or main.variant
            like, model = replace(main, is_complete=False), main.model
        self._state(totals, "session", "")
        starts_afresh = origin in self.models and version_numbers(origin.version) < _RESUMES_TOTALS_FROM
        # Runs whose session ids were scrubbed all seem to be one session, but none goes on from another.
        if totals and (starts_afresh or is_scrubbed(origin.session)):
            self._state(totals, "process", self._run(origin, name, totals, replied_tokens or own.prompt))
        elif not (totals and replied_tokens):
            # Nothing says whether `modelUsage` repeats an earlier run's, but turns never overlap.
            self._state([replace(like, model=model, usage=own, searches=turn.searches())], "turn", name)

    def _run(self, origin: Origin, name: str, totals: list[Total], added: int) -> str:
        """A total too small to hold both the last one and this turn is that of a new process."""
        run, before = self._runs.get(origin, (name, 0))
        so_far = sum(total.usage.prompt for total in totals)
        self._runs[origin] = (run if so_far >= before + added else name), so_far
        return self._runs[origin][0]

    def _state(self, totals: list[Total], counter: str, run: str) -> None:
        self.found += [replace(total, counter=counter, run=run) for total in totals]


def _by_model(line: Line, like: Total) -> list[Total]:
    entries: dict[str, list[ModelUsage]] = defaultdict(list)
    for model, entry in (line.model_usage or {}).items():
        if entry.counts() != Usage():
            entries[_CONTEXT_SIZE.sub("", model)].append(entry)
    return [
        replace(
            like,
            model=model,
            usage=sum((entry.counts() for entry in alike), Usage()),
            searches=sum(entry.web_search_requests or 0 for entry in alike),
            variant=variant_of(alike[0].provider),
            is_complete=True,
        )
        for model, alike in entries.items()
    ]


def _distance(total: Usage, turn: Usage) -> tuple[bool, int]:
    """The main model's total holds each count of the turn, and is the nearest of those that do."""
    counts = [(each.input, each.read, each.write_short + each.write_long, each.output) for each in (total, turn)]
    return any(map(lt, *counts)), abs(total.prompt - turn.prompt)


def _with_long_writes(usage: Usage, at_least: int) -> Usage:
    """Only recent versions give `modelUsage` by window."""
    moved = min(usage.write_short, max(0, at_least - usage.write_long))
    return replace(usage, write_short=usage.write_short - moved, write_long=usage.write_long + moved)
