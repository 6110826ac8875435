"""Bills and savings from a tally's figures. A saving is always the difference between two priced replays."""

from typing import Any

from sqz_sim.engine.figures import F, Figures, cost, prompt_tokens
from sqz_sim.engine.job import Job, Key, Stack, without
from sqz_sim.engine.result import Attribution, CacheEffect, CacheVerdict, GateOutcome, LayerSaving, Saving
from sqz_sim.engine.tally import Tally
from sqz_sim.pricing.schedule import usd
from sqz_sim.pricing.tables import RECORDED

# Up to this share of requests may lack usage before every saving counts as assumed.
ESTIMATED_SHARE = 0.01


def has_price(figures: Figures) -> bool:
    """An unitemised amount has a cost but is no request."""
    return bool(figures[F.PRICED_REQUESTS] or cost(figures))


def dollars(picodollars: int, figures: Figures) -> float | None:
    """None where nothing in these figures has a price."""
    return usd(picodollars) if has_price(figures) else None


def bill_fields(total: Figures) -> dict[str, Any]:
    return {
        "requests": total[F.REQUESTS],
        "input_tokens": total[F.UNCACHED],
        "cache_read_tokens": total[F.READ],
        "cache_write_short_tokens": total[F.WRITE_SHORT],
        "cache_write_long_tokens": total[F.WRITE_LONG],
        "output_tokens": total[F.OUTPUT],
        "input_usd": dollars(total[F.INPUT_COST], total),
        "usd": dollars(cost(total), total),
    }


def priced_bill_fields(sides: Figures) -> dict[str, Any]:
    total = sides.sum(axis=1)
    return bill_fields(total) | {"cache_effect": cache_effect(total), "subagents_usd": dollars(cost(sides)[1], total)}


def cache_effect(total: Figures) -> CacheEffect:
    net = total[F.NO_CACHE_COST] - total[F.INPUT_COST]
    verdict: CacheVerdict
    verdict = "took money off the bill" if net > 0 else "added to the bill" if net < 0 else "made no difference"
    return CacheEffect(
        read_discount_usd=dollars(total[F.READ_DISCOUNT], total),
        write_premium_usd=dollars(total[F.READ_DISCOUNT] - net, total),
        net_usd=dollars(net, total),
        served_share=total[F.READ] / (prompt_tokens(total) or 1),
        verdict=verdict if has_price(total) else "has no price",
    )


class Attributor:
    """For one mode under one price table."""

    def __init__(self, tally: Tally, job: Job, prices: str, mode: str) -> None:
        self._tally, self._job = tally, job
        self._key = Key(prices, mode)
        self._bare = self._sides(()).sum(axis=1)

    def _sides(self, stack: Stack) -> Figures:
        return self._tally.figures[self._key._replace(layers=stack)]

    def _saving(self, before: Stack, after: Stack) -> Saving:
        sides = self._sides(before) - self._sides(after)
        less, bare = sides.sum(axis=1), self._bare
        rebill, extra, net = -less[F.REBILLED_COST], -less[F.EXTRA_COST], cost(less)
        return Saving(
            gross_tokens=prompt_tokens(less) - less[F.EXTRA_TOKENS],
            rebill_tokens=-less[F.REBILLED_TOKENS],
            extra_requests=-less[F.EXTRA_REQUESTS],
            extra_request_tokens=-less[F.EXTRA_TOKENS],
            net_tokens=prompt_tokens(less),
            gross_usd=dollars(net + rebill + extra, bare),
            rebill_usd=dollars(rebill, bare),
            extra_requests_usd=dollars(extra, bare),
            net_usd=dollars(net, bare),
            share=net / cost(bare) if cost(bare) else None,
            main_usd=dollars(cost(sides)[0], bare),
            subagents_usd=dollars(cost(sides)[1], bare),
        )

    def _unavailable_requests(self, name: str) -> int:
        return self._tally.counts["unavailable", self._key.prices, name]

    def _is_unavailable(self, name: str) -> bool:
        return self._unavailable_requests(name) == self._tally.counts["billed"]

    def _assumptions(self, name: str) -> list[str]:
        found = sorted(text for layer, text in self._tally.assumptions if layer == name)
        return found + ["Some requests have no usage, so their sizes come from bytes."] * (
            self._tally.counts["estimated"] > ESTIMATED_SHARE * self._tally.counts["billed"]
        )

    def _layer(self, name: str, stack: Stack) -> LayerSaving:
        assumptions, available = self._assumptions(name), not self._is_unavailable(name)
        (layer,) = self._job.layers_of((name,))
        row = LayerSaving(
            layer=name,
            summary=layer.summary,
            lossy=not layer.lossless,
            gated=layer.gated and self._job.settings.gate.enabled if layer.clears_history else None,
            basis="unavailable" if not available else "assumed" if assumptions else "measured",
            assumptions=assumptions,
            unavailable_requests=self._unavailable_requests(name),
            alone=self._saving((), (name,)) if available else None,
            left_out=self._saving(without(stack, name), stack) if available else None,
        )
        if row.alone and row.alone.gross_usd and row.alone.net_usd is not None:
            row.break_even_share = layer.break_even_share(row.alone.gross_usd, row.alone.net_usd)
        return row

    def attribution(self) -> Attribution:
        job, stack = self._job, self._job.saving
        total = self._saving((), stack)
        repeat_cost = self._tally.repeat_costs[self._key._replace(layers=stack)]
        net = cost(self._sides(()) - self._sides(stack)).sum()
        found = Attribution(
            cache=self._key.cache,
            prices=self._key.prices,
            total=total,
            basis="assumed" if any(map(self._assumptions, stack)) else "measured",
            unavailable=[name for name in stack if self._is_unavailable(name)],
            erased_by_requests=max(0, -(-net * self._bare[F.PRICED_REQUESTS] // repeat_cost)) if repeat_cost else None,
        )
        if self._key.prices == RECORDED and job.detail:
            found.layers = [self._layer(name, stack) for name in stack]
            found.cache_layers = [self._layer(layer.name, (layer.name,)) for layer in job.cache_layers]
            found.stable_prefix = found.cache_layers[0]
            overlap = sum(self._sides(()) - self._sides((name,)) for name in stack) - (
                self._sides(()) - self._sides(stack)
            )
            found.overlap_usd, found.overlap_tokens = (
                dollars(cost(overlap).sum(), self._bare),
                prompt_tokens(overlap).sum(),
            )
            found.gate = self._gate(stack)
        return found

    def _gate(self, stack: Stack) -> GateOutcome | None:
        ungated = self._tally.figures.get(self._key._replace(layers=stack, variant="gate off"))
        if ungated is None:
            return None
        gated = self._sides(stack).sum(axis=1)
        saved = cost(ungated).sum() - cost(gated)
        return GateOutcome(
            ran=gated[F.CLEARINGS_RUN], waited=gated[F.CLEARINGS_WAITED], saved_usd=dollars(saved, gated)
        )
