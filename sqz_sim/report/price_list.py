"""The rates and cache rules of price tables, as text."""

from datetime import UTC, datetime

from sqz_sim.core.rules import UNLIMITED, Rules, rule_entries
from sqz_sim.pricing.own_prices import midnight_ms, own_prices
from sqz_sim.pricing.schedule import Schedule, Tariff
from sqz_sim.pricing.tables import ANY_MODEL, RECORDED, named_table
from sqz_sim.report.numbers import duration

_COLUMNS = ("input", "cache read", "short write", "long write", "output")


def price_list(name: str | None) -> str:
    names = [name] if name else [name for name in own_prices().default_tables if name != RECORDED]
    heading = f"Dollars per million tokens, standard tier, as of {own_prices().checked}."
    return "\n\n".join([heading, *(_table(name, history=len(names) == 1) for name in names)]) + "\n"


def _table(name: str, history: bool) -> str:
    table = named_table(name)
    schedule, rules = table.schedules[ANY_MODEL], table.rules
    assert schedule and rules
    lines = [
        f"{ascii(table.name)[1:-1]}  (rates: {schedule.source})",
        f"  {'':34}" + "".join(f"{c:>12}" for c in _COLUMNS),
    ]
    for label, tariff in _tariffs(schedule, history):
        for above, card in tariff:
            tier = f"  above {above:,} tokens" if above else label
            lines.append(f"  {tier:34}" + "".join(f"{rate / 1e6:>12g}" for rate in card))
    lines += [f"  {sentence}" for sentence in _rules(rules)]
    if history:
        lines += dict.fromkeys(f"  Source: {entry.source}, checked {entry.checked}" for entry in rule_entries(name))
    return "\n".join(lines)


def _tariffs(schedule: Schedule, history: bool) -> list[tuple[str, Tariff]]:
    today = midnight_ms(own_prices().checked)
    current = sum(start <= today for start in schedule.period_starts_ms) - 1
    rows: list[tuple[str, Tariff]] = []
    for number, (start, period) in enumerate(zip(schedule.period_starts_ms, schedule.tariffs, strict=True)):
        if (history and (not number or period != schedule.tariffs[number - 1])) or (not history and number == current):
            since = f"from {datetime.fromtimestamp(start / 1000, UTC).date()}" if start else "at first"
            label = since if history and len(set(schedule.tariffs)) > 1 else "in force"
            rows += [(label + ", peak hours" * (tariff != period[0]), tariff) for tariff in dict.fromkeys(period)]
    return rows


def _rules(rules: Rules) -> list[str]:
    windows = " and ".join(dict.fromkeys(map(duration, (rules.short_s, rules.long_s))))
    limits = {"positions": rules.lookback_positions, "requests": rules.lookback_requests}
    reach = "".join(f", found within {limit} {unit}" for unit, limit in limits.items() if limit < UNLIMITED)
    kind = f"entries at breakpoints{reach}" if rules.breakpoints else "any prefix, with no write charge"
    tail = rules.unread_tail_tokens
    remarks = {
        "`off` is hypothetical.": not rules.can_turn_off,
        f"Reads come in steps of {rules.granularity_tokens:,} tokens.": rules.granularity_tokens > 1,
        "Tools load inline.": rules.inline_tools,
        "Thinking is bound to its prefix.": rules.binds_thinking,
        f"A request that adds under {tail:,} tokens pays again for as many.": tail,
    }
    return [
        f"Cache: {windows}; from {rules.minimum_tokens:,} tokens; {kind}.",
        " ".join([f"Tokenizer: {rules.tokenizer}.", *(remark for remark, applies in remarks.items() if applies)]),
    ]
