"""Runs a stack of layers' proposals, thread by thread, into a plan."""

from array import array
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import chain
from operator import itemgetter

from sqz_sim.engine.gate import Answers, Forecast, Gate
from sqz_sim.engine.plan import Outcome, Plan
from sqz_sim.layers.base import Layer, Models
from sqz_sim.layers.context import Context
from sqz_sim.layers.prompt import Blocks
from sqz_sim.layers.proposals import ByThread, Proposals, proposals_of
from sqz_sim.trace import LinkKind, Trace

_request = itemgetter(0)


def _agents_own_stubs(trace: Trace) -> ByThread:
    """Whatever the layers, a recorded "file unchanged" stub needs the latest read that it can stand for."""
    links = trace.links[trace.links["kind"] == LinkKind.POINTER]
    latest = {(thread, stub): view for thread, stub, view in links[["thread", "block", "view"]].tolist()}
    stubs: ByThread = defaultdict(list)
    for (thread, stub), view in latest.items():
        stubs[thread].append((int(trace.blocks["first"][stub]), Context.point_at, (view, stub), None))
    return stubs


class _ThreadStack:
    """One thread with the layers that propose anything for it, and how it has come out under the gates so far."""

    def __init__(self, thread: int, layers: Sequence[ByThread]) -> None:
        self.thread = thread
        self.proposals = sorted(chain.from_iterable(layer[thread] for layer in layers), key=_request)
        self.outcomes: list[tuple[Answers, Outcome]] = []


class Planner:
    """Most threads come out the same in most scenarios, so each distinct outcome is worked out once."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._blocks = Blocks(trace)
        self._starts = trace.thread_starts.tolist()
        self._stubs = _agents_own_stubs(trace)
        self._proposals: dict[Hashable, list[Proposals]] = defaultdict(list)
        self._thread_stacks: dict[Hashable, _ThreadStack] = {}
        self._stacks: dict[Hashable, tuple[Outcome, list[_ThreadStack]]] = {}
        self._plans: dict[Hashable, Plan] = {}

    def plan(self, layers: Sequence[Layer], models: Models, forecast: Forecast | None) -> Plan:
        """`forecast` is needed if any layer clears history."""
        proposed = [(layer, found) for layer in layers if (found := self._proposed(layer, models))]
        stack = tuple(id(found) for _, found in proposed)
        if stack not in self._stacks:
            self._stacks[stack] = self._sort_threads(proposed)
        ungated, gated = self._stacks[stack]
        outcomes = [self._outcome(each, forecast) for each in gated]
        key = (stack, *map(id, outcomes))
        if key not in self._plans:
            self._plans[key] = Plan.of(self._trace, [ungated, *outcomes])
        return self._plans[key]

    def _proposed(self, layer: Layer, models: Models) -> ByThread:
        """Price tables share a layer's proposals if they agree on all that it looked at."""
        known = self._proposals[layer.made_from or id(layer)]
        found = next((each for each in known if each.hold_for(models)), None)
        if found is None:
            known.append(found := proposals_of(layer, self._trace, models))
        return found.by_thread

    def _sort_threads(self, proposed: list[tuple[Layer, ByThread]]) -> tuple[Outcome, list[_ThreadStack]]:
        """The joined outcome of the threads that no gate bears on, and the others."""
        active: dict[int, list[ByThread]] = defaultdict(list)
        for _, by_thread in proposed:
            for thread in by_thread:
                active[thread].append(by_thread)
        clearing = {thread for layer, by_thread in proposed if layer.clears_history for thread in by_thread}
        ungated, gated = [], []
        for thread, layers in active.items():
            key = (thread, *map(id, layers))
            stack = self._thread_stacks.get(key) or self._thread_stacks.setdefault(
                key, _ThreadStack(thread, [self._stubs, *layers])
            )
            if thread in clearing:
                gated.append(stack)
            else:
                ungated.append(self._outcome(stack, None))
        return Outcome.joined(ungated), gated

    def _outcome(self, stack: _ThreadStack, forecast: Forecast | None) -> Outcome:
        for answers, outcome in stack.outcomes:
            if forecast is None or forecast.agrees(answers):
                return outcome
        context = Context(self._blocks, self._starts[stack.thread], self._starts[stack.thread + 1])
        gate = Gate(context, forecast) if forecast else None
        judged = context.start
        for request, apply, arguments, layer in stack.proposals:
            if gate and request > judged:
                gate.advance(judged, request)
            context.request = judged = request
            context.layer = layer
            apply(context, *arguments)
        if gate:
            gate.advance(judged, context.end)
        outcome = Outcome(
            array("d", chain.from_iterable(context.edits)).tobytes(),
            context.rewrites,
            context.tails,
            context.summary_calls,
            context.extra_requests,
            context.stable_openings,
            gate.ran if gate else [],
            gate.waited if gate else [],
        )
        stack.outcomes.append((gate.answers if gate else [], outcome))
        return outcome
