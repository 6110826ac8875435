"""What must hold on any conversation."""

from itertools import product

import pytest
from reference_simulator.cases import LAYERS, Case, for_seeds, watched_auto

from sqz_sim.engine.cache_replay import CacheReplay


def about(value):
    return pytest.approx(value, rel=1e-9, abs=1e-12)


def test_optimal_is_the_cheapest_of_all_choices(tmp_path):
    mixes = []

    def check(seed):
        case = Case(seed, tmp_path, (6, 6), (1,), keep_alive_minutes=0)
        choices = list(product(("short", "long"), repeat=6))
        costs = [case.simulators[0].bills(windows)[0]["usd"] for windows in choices]
        assert case.replay("optimal", detail=False).scenario("optimal").usd == about(min(costs))
        mixes.append(min(costs) < 0.9999 * min(costs[0], costs[-1]))

    for_seeds(40, check)
    assert any(mixes)


def test_no_mode_beats_optimal(tmp_path):
    def check(seed):
        case = Case(seed, tmp_path, (20, 40), keep_alive_minutes=0)
        result = case.replay("optimal,short,long,auto", prices=("recorded", case.table_path), detail=False)
        for row in result.scenarios:
            assert result.scenario("optimal", prices=row.prices).usd <= row.usd * (1 + 1e-9)

    for_seeds(25, check)


def test_later_requests_change_no_earlier_decision(tmp_path, monkeypatch):
    plans, plan, decided = [], CacheReplay.plan, []
    monkeypatch.setattr(CacheReplay, "plan", lambda *arguments: plans.append(plan(*arguments)) or plans[-1])

    def decisions(case, requests):
        auto = watched_auto(case.settings)
        case.replay([auto], "receipts,diff-reads,step-cap,stale-spans,trim", detail=False)
        last = plans[-1]
        ran, waited = (sorted(at[at < requests].tolist()) for at in (last.ran, last.waited))
        return auto.chosen[0][0][:requests], ran, waited

    def check(seed):
        case = Case(seed, tmp_path, (30, 30), (1,))
        story, requests = case.stories[0], case.random.randint(10, 25)
        whole = decisions(case, requests)
        first_cut = list(story.exchanges())[requests][1][0]
        del story.chat.lines[story.chat.lines.index(first_cut) :]
        story.save(tmp_path)
        assert decisions(case, requests) == whole
        decided.append((len(set(whole[0])) > 1, *map(bool, whole[1:])))

    for_seeds(30, check)
    assert all(map(any, zip(*decided, strict=True)))


def test_the_parts_add_up(tmp_path):
    def check(seed):
        case = Case(seed, tmp_path)
        result, stack = case.replay("off,short,auto", LAYERS), list(LAYERS[1:])
        for mode in result.modes:
            found, bare = result.attribution(mode), result.scenario(mode)
            assert found.total.net_usd == about(bare.usd - result.scenario(mode, stack).usd)
            alone = [row.alone for row in found.layers if row.alone]
            assert sum(each.net_usd for each in alone) - found.overlap_usd == about(found.total.net_usd)
            for each in (found.total, *alone, *(row.left_out for row in found.layers if row.left_out)):
                assert each.gross_usd - each.rebill_usd - each.extra_requests_usd == about(each.net_usd)
                assert each.gross_tokens - each.extra_request_tokens == each.net_tokens
                assert each.main_usd + each.subagents_usd == about(each.net_usd)
            effect = bare.cache_effect
            assert effect.read_discount_usd - effect.write_premium_usd == about(effect.net_usd)
        if not case.settings.cache.keep_alive_minutes:
            saved = result.scenario("off").usd - result.scenario("auto").usd
            assert result.scenario("auto").cache_effect.net_usd == about(saved)
        for breakdown in result.breakdowns:
            bill = result.recorded if breakdown.cache == "recorded" else result.scenario(breakdown.cache)
            assert sum(cause.usd for cause in breakdown.causes) == about(bill.usd)
            assert min(cause.usd for cause in breakdown.causes) >= 0
        assert sum(share.tokens for share in result.tokens_by_kind) == result.recorded.prompt_tokens

    for_seeds(12, check)


def test_without_layers_no_mode_changes_the_work(tmp_path):
    def check(seed):
        result = Case(seed, tmp_path, keep_alive_minutes=0).replay("off,short,long,auto,as-recorded", detail=False)
        work = {
            (bill.requests, bill.prompt_tokens, bill.output_tokens) for bill in (result.recorded, *result.scenarios)
        }
        assert len(work) == 1
        assert not result.attributions

    for_seeds(10, check)
