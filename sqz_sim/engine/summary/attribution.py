"""Bills and savings from scenarios' amounts. A saving is always the difference between two priced replays."""

from typing import Any

from sqz_sim.engine.amounts import COUNTS, Amounts
from sqz_sim.engine.job import RECORDED_BILL, Job, Key, Stack, without
from sqz_sim.engine.ranges import Ranges
from sqz_sim.engine.result import Attribution, CacheEffect, CacheVerdict, GateOutcome, Inputs, LayerSaving, Saving
from sqz_sim.engine.sensitivity import Difference
from sqz_sim.engine.tables import LayerFacts, Tables
from sqz_sim.layers.base import NEEDS_UNKNOWN

# Up to this share of requests may lack usage before every saving counts as assumed.
ESTIMATED_SHARE = 0.01


def bill_fields(bill: Amounts) -> dict[str, Any]:
    counts = {name: getattr(bill, name) for name in COUNTS}
    return counts | {
        "input_usd": bill.dollars(bill.input_cost),
        "usd": bill.dollars(bill.cost),
        "weighted_tokens": round(bill.weighted_millitokens / 1000),
    }


def priced_bill_fields(bill: Amounts) -> dict[str, Any]:
    costs = bill.uncached_cost, bill.read_cost, bill.write_short_cost, bill.write_long_cost, bill.output_cost
    kinds = (name.removesuffix("_tokens") for name in COUNTS[1:])
    return bill_fields(bill) | {
        "usd_by_kind": dict(zip(kinds, map(bill.dollars, costs), strict=True)),
        "cache_effect": cache_effect(bill),
        "subagents_usd": bill.dollars(bill.subagents_cost),
    }


def cache_effect(bill: Amounts) -> CacheEffect:
    net = bill.no_cache_cost - bill.input_cost
    verdict: CacheVerdict
    verdict = "took money off the bill" if net > 0 else "added to the bill" if net < 0 else "made no difference"
    return CacheEffect(
        read_discount_usd=bill.dollars(bill.read_discount),
        write_premium_usd=bill.dollars(bill.read_discount - net),
        net_usd=bill.dollars(net),
        served_share=bill.cache_read_tokens / (bill.prompt_tokens or 1),
        verdict=verdict if bill.has_price else "has no price",
    )


class Attributor:
    """A `bare` key names a mode and price table, without layers."""

    def __init__(
        self,
        job: Job,
        tables: Tables,
        numbers: dict[Key, int],
        totals: dict[Key, Amounts],
        ranges: Ranges,
        inputs: Inputs,
    ) -> None:
        self._job, self._numbers, self._totals, self._ranges = job, numbers, totals, ranges
        self._requests = totals[RECORDED_BILL].requests
        self._estimated = inputs.estimated_requests > ESTIMATED_SHARE * self._requests
        self._layers = tables.layer_facts()

    def attribution(self, bare: Key) -> Attribution:
        job, stack = self._job, self._job.saving
        whole = bare._replace(layers=stack)
        saved, repeat_cost = self._less(bare, (), stack), self._totals[whole].repeat_cost
        requests = self._totals[bare].priced_requests
        facts = {name: self._facts(whole, name) for name in stack}
        found = Attribution(
            cache=bare.cache,
            prices=bare.prices,
            total=self._saving(bare, (), stack),
            basis="assumed" if any(each.assumptions for each in facts.values()) else "measured",
            unavailable=[name for name, each in facts.items() if each.unavailable_requests == self._requests],
            erased_by_requests=max(0, -(-saved.cost * requests // repeat_cost)) if stack and repeat_cost else None,
        )
        if job.has_each_alone(bare):
            found.layers = [self._layer(bare, name, stack) for name in stack]
            overlap = sum((self._less(bare, (), (name,)) for name in stack), self._less(bare, stack, ()))
            found.overlap_usd, found.overlap_tokens = self._totals[bare].dollars(overlap.cost), overlap.prompt_tokens
        if job.has_all_parts(bare):
            found.cache_layers = [self._layer(bare, layer.name, (layer.name,)) for layer in job.cache_layers]
            found.stable_prefix = found.cache_layers[0]
            found.gate = self._gate(whole)
        return found

    def refetches(self, key: Key) -> int | None:
        known = not any(NEEDS_UNKNOWN in self._facts(key, name).assumptions for name in key.layers)
        return self._totals[key].refetches if known else None

    def _less(self, bare: Key, before: Stack, after: Stack, part: str = "") -> Amounts:
        """`before` goes without that part of its layer."""
        return self._totals[bare._replace(layers=before, without_part=part)] - self._totals[bare._replace(layers=after)]

    def _saving(self, bare: Key, before: Stack, after: Stack, part: str = "") -> Saving:
        less, bill = self._less(bare, before, after, part), self._totals[bare]
        sides = (self._job.specs[bare._replace(layers=stack)] for stack in (after, before))
        saved = Difference(self._ranges, *sides).at_corners()
        return Saving(
            gross_tokens=less.prompt_tokens - less.extra_tokens,
            rebill_tokens=-less.rebilled_tokens,
            extra_requests=-less.extra_requests,
            extra_request_tokens=-less.extra_tokens,
            refetches=None if self.refetches(bare._replace(layers=after)) is None else -less.refetches,
            net_tokens=less.prompt_tokens,
            gross_usd=bill.dollars(less.cost - less.rebilled_cost - less.extra_cost),
            rebill_usd=bill.dollars(-less.rebilled_cost),
            extra_requests_usd=bill.dollars(-less.extra_cost),
            net_usd=bill.dollars(less.cost),
            net_usd_range=None if part else bill.dollar_range(min(saved), max(saved)),
            share=less.cost / bill.cost if bill.cost else None,
            main_usd=bill.dollars(less.cost - less.subagents_cost),
            subagents_usd=bill.dollars(less.subagents_cost),
        )

    def _facts(self, key: Key, name: str) -> LayerFacts:
        facts = self._layers[self._numbers[key], name]
        estimated = ["Some requests have no usage, so their sizes come from bytes."] * self._estimated
        return facts._replace(assumptions=facts.assumptions + estimated)

    def _layer(self, bare: Key, name: str, stack: Stack) -> LayerSaving:
        unavailable, reasons, assumptions = self._facts(bare._replace(layers=stack), name)
        available, (layer,) = unavailable < self._requests, self._job.layers_of((name,))
        row = LayerSaving(
            layer=name,
            summary=layer.summary,
            lossy=not layer.lossless,
            gated=layer.gated and self._job.settings.gate.enabled if layer.clears_history else None,
            basis="unavailable" if not available else "assumed" if assumptions else "measured",
            assumptions=assumptions,
            unavailable_requests=unavailable,
            unavailable_reasons=reasons,
            alone=self._saving(bare, (), (name,)) if available else None,
            left_out=self._saving(bare, without(stack, name), stack)
            if available and self._job.has_all_parts(bare)
            else None,
        )
        for part in (part for owner, part in self._job.layers_in_part if owner == name and available):
            row.parts[part] = self._saving(bare, (name,), (name,), part)
        return row

    def _gate(self, whole: Key) -> GateOutcome | None:
        gated, ungated = self._totals[whole], self._totals.get(whole._replace(variant="gate off"))
        if ungated is None:
            return None
        saved_usd = gated.dollars(ungated.cost - gated.cost)
        return GateOutcome(ran=gated.clearings_run, waited=gated.clearings_waited, saved_usd=saved_usd)
