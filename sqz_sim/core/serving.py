"""Where and how a request was served, as `Step.variant` carries it from a reader to the prices."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from sqz_sim.core.datafiles import DATA, read_toml

LOCAL = "local"
UNBILLED = "billed=no"
_STANDARD = {"", "standard", "default", "auto", "on_demand", "unspecified", "none", "null"}


class Serving(NamedTuple):
    """Each field is empty for the usual: the model's maker, at its standard tier and speed, anywhere."""

    host: str = ""
    service_tier: str = ""
    speed: str = ""
    inference_geo: str = ""
    billed: str = ""
    """`no` for a request that the provider does not charge for, such as some refusals."""

    @classmethod
    def of(cls, variant: str) -> "Serving":
        pairs = dict(pair.partition("=")[::2] for pair in variant.split(","))
        # Stores of format 1 name the batch tier so.
        pairs.setdefault("service_tier", pairs.get("processing", ""))
        return cls(*(pairs.get(field, "") for field in cls._fields))


@lru_cache(maxsize=256)
def variant_of(
    host: str | None = None, tier: str | None = None, speed: str | None = None, region: str | None = None
) -> str:
    """Takes whatever a log says. `host` is a provider's name or a URL; only a well-known public name is kept."""
    serving = Serving(known_host(host or ""), _word(tier), _word(speed), "us" * (_word(region) == "us"))
    return ",".join(f"{field}={value}" for field, value in serving._asdict().items() if value)


def known_host(logged: str) -> str:
    """Empty for a gateway or a name of the user's own, which may be private."""
    name = logged.strip().lower()[:2000]
    address = re.match(r"\w+://(?:[^/?#]*@)?([^/?#]*)", name)
    for host, patterns in _hosts().items():
        if re.fullmatch(patterns.get("address" if address else "name", "(?!)"), address[1] if address else name):
            return host
    return ""


@cache
def _hosts() -> dict[str, dict[str, str]]:
    return read_toml(DATA / "hosts.toml", dict[str, dict[str, str]])


def _word(logged: str | None) -> str:
    """Reports name an unknown tier, so anything but a plain word is hidden."""
    word = (logged or "").strip().lower().removeprefix("service_tier_").removeprefix("on_demand_")
    return "" if word in _STANDARD else word if re.fullmatch(r"[a-z][a-z0-9_-]{0,23}", word) else "unknown"
