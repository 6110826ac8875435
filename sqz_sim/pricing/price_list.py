"""Imports genai-prices, which is slow, only when a price is looked up and only as far as that takes."""

import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec

_PACKAGE = "genai_prices"


@cache
def load_price_list() -> None:
    """The package's `__init__` is left for whoever else imports it: half of its time goes on an HTTP client."""
    if _PACKAGE not in sys.modules and (spec := find_spec(_PACKAGE)):
        sys.modules[_PACKAGE] = module_from_spec(spec)
        try:
            for part in ("data_snapshot", "data", "data_units"):
                import_module(f"{_PACKAGE}.{part}")
        finally:
            del sys.modules[_PACKAGE]


@cache
def price_source() -> str:
    from importlib.metadata import version

    return f"genai-prices {version(_PACKAGE)}"
