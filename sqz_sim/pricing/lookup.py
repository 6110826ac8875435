"""Finds a model's entries in genai-prices, offline."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo

from sqz_sim.core.model_ids import plain_id, spelled_id
from sqz_sim.pricing.own_prices import own_prices


def entries_for(model: str, host: str) -> list[ModelInfo]:
    """The host's entry, then the maker's if the host passes its prices on. Empty if neither has one."""
    spelled, plain = spelled_id(model), plain_id(model)
    routed = spelled.split("/")
    # A tier is priced apart, so an entry that holds one already would count it twice.
    at_host = ["/".join(routed[start:]) for start in range(len(routed))]
    at_host = [re.sub(r"(claude.*|gpt-\d.*)-(fast|ultrafast|flex)$", r"\1", name) for name in at_host]
    dotted = re.sub(r"(?<=\d)-(?=\d(?!\d))", ".", plain)
    # Bedrock's own ids say whether the endpoint is regional, and so dearer. The maker's do not.
    endpoint_unknown = host == "aws" and re.match(r"claude|gpt-\d", routed[-1])
    listed_as = own_prices().priced_as.get(host, host)
    hosts = _first([*at_host, plain, dotted], listed_as) if host and not endpoint_unknown else None
    if host and host not in own_prices().resellers:
        return [hosts] if hosts else []
    # With no host logged, a route that is no host's, as in `qwen/qwen3-coder`, is OpenRouter's way of naming a maker.
    makers = _first([plain, dotted], None) or (_first(at_host[:-1], "openrouter") if not host else None)
    return [entry for entry in (hosts, makers) if entry]


def _first(names: Iterable[str], provider: str | None) -> ModelInfo | None:
    for name in names:
        try:
            entry = get_snapshot().find_provider_model(name, None, provider, None)[1]
        except LookupError:
            continue
        # An entry with no rates is a model that a plan includes, or a router.
        has_rates = getattr(entry.get_prices(datetime.max.replace(tzinfo=UTC)), "input_mtok", None) is not None
        if has_rates and not _is_later_version(name, entry):
            return entry
    return None


def _is_later_version(name: str, entry: ModelInfo) -> bool:
    """Some entries match by prefix, which would price version 4.10 as 4.1, or 5.7 as 5."""
    stem = re.escape(plain_id(entry.id).replace(".", "-"))
    longer = re.match(stem + r"(?<=\d)(\d|-[1-9]\d?($|\D))", plain_id(name).replace(".", "-"))
    return bool(longer) and entry.is_match(name + "9")
