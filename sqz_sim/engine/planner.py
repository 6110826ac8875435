"""Runs a stack of layers' proposals, thread by thread, into a plan."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from weakref import WeakValueDictionary

import numpy as np

from sqz_sim.core.plugins import blaming
from sqz_sim.engine.forecast import Answers, Forecast
from sqz_sim.engine.gate import Gate
from sqz_sim.engine.plan import Outcome, Plan
from sqz_sim.engine.refetch import Needs, Refetcher, needs_at_risk
from sqz_sim.layers.base import Layer, Models, identity_of
from sqz_sim.layers.blocks import Blocks, pointed_at
from sqz_sim.layers.context import Context
from sqz_sim.layers.proposals import ByThread, Proposals, mistake, proposals_of
from sqz_sim.layers.transform import stages_of, transforms_in
from sqz_sim.trace import Trace
from sqz_sim.trace.trace import Stages

_request = itemgetter(0)
_KEPT_REWRITES_A_REQUEST = 0.05


def _agents_own_stubs(trace: Trace) -> ByThread:
    """Whatever the layers, a recorded "file unchanged" stub needs the latest read that it can stand for."""
    stubs: ByThread = defaultdict(list)
    for request, view in pointed_at(trace):
        stubs[int(trace.requests["thread"][request])].append((request, Context.point_at, (view,), None))
    return stubs


def _apart(proposed: Sequence[Proposals]) -> list[tuple[Proposals, ...]]:
    """Stacks that cannot affect one another."""
    parts = dict.fromkeys(each.layer.confined_to for each in proposed)
    if "" in parts:
        return [tuple(proposed)]
    return [tuple(each for each in proposed if each.layer.confined_to == part) for part in parts]


def _finish(request: int, until: int, gate: Gate | None, refetcher: Refetcher) -> None:
    """What follows the layers' proposals at each of these requests: the gate's verdict, then the reply's needs."""
    while request < until:
        stop = min(until, refetcher.meet(request))
        request = gate.advance(request, stop) if gate else stop
    refetcher.meet(until)


class _ThreadStack:
    """One thread with the layers that propose anything for it, and how it has come out under each forecast so far."""

    def __init__(self, thread: int, layers: Sequence[Proposals], stubs: ByThread, needs: Needs) -> None:
        self.thread, self.needs = thread, needs
        self.proposals = sorted(
            chain(stubs.get(thread, ()), *(each.by_thread[thread] for each in layers)), key=_request
        )
        self.gated = {each.layer.gated for each in layers if each.layer.clears_history}
        """Empty if no layer clears history, so that the cache has no say in the outcome."""
        self.outcomes: list[tuple[Answers, Outcome]] = []


class Planner:
    """Most threads come out the same in most scenarios, so each distinct outcome is worked out once."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._without_needs = replace(trace, needs=Trace.empty().needs, transformed={})
        """What layers are given, since no client knows what will be needed."""
        self._needs: dict[tuple[Proposals, ...], Needs] = {(): {}}
        self._needs_in: dict[bytes, Needs] = {}
        """By the blocks at risk, which most stacks have in common."""
        self._blocks = Blocks(trace)
        self._starts = trace.thread_starts.tolist()
        self._stubs = _agents_own_stubs(trace)
        self._proposals: dict[Hashable, dict[Models, Proposals]] = defaultdict(dict)
        self._thread_stacks: dict[Hashable, _ThreadStack] = {}
        self._stacks: dict[Hashable, tuple[Outcome, list[_ThreadStack]]] = {}
        self._plans: WeakValueDictionary[Hashable, Plan] = WeakValueDictionary()
        self._kept: list[Plan] = []
        """A plan that rewrites much history is large, and seldom serves another cache mode."""
        self._transformed: dict[Stages, Planner | None] = {(): None}
        self.on_thread: Callable[[Context], object] = lambda _: None
        """Is shown each thread once its layers are done with it."""

    def plan(self, layers: Sequence[Layer], models: Models, forecast: Forecast | None) -> Plan:
        """`forecast` is needed if any layer clears history."""
        return self.under(layers)._plan(layers, models, forecast)

    def under(self, layers: Sequence[Layer]) -> "Planner":
        """Text transforms come first, so the layers work on the trace as those left it."""
        if (stages := stages_of(layers)) not in self._transformed:
            if stages not in self._trace.transformed:
                raise mistake(transforms_in(layers)[-1], "did not run as the logs were read. Give `load` its settings.")
            trace = self._trace.under(stages)
            self._transformed[stages] = Planner(trace) if trace.blocks["changed"].any() else None
        return self._transformed[stages] or self

    def _plan(self, layers: Sequence[Layer], models: Models, forecast: Forecast | None) -> Plan:
        proposed = [found for layer in layers if (found := self._proposed(layer, models)).by_thread]
        outcomes = [each for stack in _apart(proposed) for each in self._outcomes(stack, forecast)]
        if (plan := self._plans.get(key := tuple(map(id, outcomes)))) is None:
            plan = self._plans[key] = Plan.of(self._trace, outcomes)
            if len(plan.rewrites) <= plan.requests * _KEPT_REWRITES_A_REQUEST:
                self._kept.append(plan)
        return plan

    def _outcomes(self, stack: tuple[Proposals, ...], forecast: Forecast | None) -> list[Outcome]:
        if stack not in self._stacks:
            self._stacks[stack] = self._sort_threads(stack)
        fixed, clearing = self._stacks[stack]
        return [fixed, *(self._outcome(each, forecast) for each in clearing)]

    def _proposed(self, layer: Layer, models: Models) -> Proposals:
        """Price tables share a layer's proposals if they agree on all that it looked at."""
        known = self._proposals[identity_of(layer)]
        if models not in known:
            shared = next((each for each in known.values() if each.hold_for(models)), None)
            known[models] = shared or proposals_of(layer, self._without_needs, models)
        return known[models]

    def _sort_threads(self, proposed: Sequence[Proposals]) -> tuple[Outcome, list[_ThreadStack]]:
        """The joined outcome of the threads in which nothing is cleared, and the other threads."""
        active: dict[int, list[Proposals]] = defaultdict(list)
        for layer in proposed:
            for thread in layer.by_thread:
                active[thread].append(layer)
        stacks = []
        for thread, layers in active.items():
            if (key := (thread, *layers)) not in self._thread_stacks:
                leaves_results = all(each.layer.confined_to == "opening" for each in layers)
                recorded = ({}, {}) if leaves_results else (self._stubs, self._needs_at_risk(layers))
                self._thread_stacks[key] = _ThreadStack(thread, layers, *recorded)
            stacks.append(self._thread_stacks[key])
        fixed = [self._outcome(stack, None) for stack in stacks if not stack.gated]
        return Outcome.joined(fixed), [stack for stack in stacks if stack.gated]

    def _needs_at_risk(self, layers: list[Proposals]) -> Needs:
        lossy = tuple(each for each in layers if not each.layer.lossless)
        if lossy not in self._needs:
            removable = np.logical_or.reduce([each.removable for each in lossy])
            if (key := removable.tobytes()) not in self._needs_in:
                self._needs_in[key] = needs_at_risk(self._trace, removable)
            self._needs[lossy] = self._needs_in[key]
        return self._needs[lossy]

    def _outcome(self, stack: _ThreadStack, forecast: Forecast | None) -> Outcome:
        for answers, outcome in stack.outcomes:
            if forecast is None or forecast.agrees(answers):
                return outcome
        context = Context(self._blocks, self._starts[stack.thread], self._starts[stack.thread + 1])
        gate = Gate(context, forecast, stack.gated) if forecast else None
        refetcher, judged = Refetcher(context, stack.needs) if gate or stack.needs else None, context.start
        for request, apply, arguments, layer in stack.proposals:
            if refetcher and request > judged:
                _finish(judged, request, gate, refetcher)
            context.request = judged = request
            context.layer = layer
            try:
                apply(context, *arguments)
            except Exception:
                with blaming(f"The layer `{layer and layer.name}`"):
                    raise
        if refetcher:
            _finish(judged, context.end, gate, refetcher)
        self.on_thread(context)
        outcome = Outcome.of(context, gate.ran, gate.waited) if gate else Outcome.of(context, [], [])
        stack.outcomes.append((gate.answers if gate else [], outcome))
        return outcome
