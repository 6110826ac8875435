"""Imports genai-prices, which is slow, only when a price is looked up and only as far as that takes."""

import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

_PACKAGE = "genai_prices"


@cache
def load_price_list() -> None:
    """The package's `__init__` waits until someone asks for a name in it: half of its time goes on an HTTP client."""
    if _PACKAGE not in sys.modules and (spec := find_spec(_PACKAGE)) and (loader := spec.loader):
        sys.modules[_PACKAGE] = package = module_from_spec(spec)

        def finish(name: str) -> Any:
            del package.__getattr__
            loader.exec_module(package)
            return getattr(package, name)

        for part in ("data_snapshot", "data", "data_units"):
            import_module(f"{_PACKAGE}.{part}")
        vars(package)["__getattr__"] = finish


@cache
def price_source() -> str:
    from importlib.metadata import version

    return f"genai-prices {version(_PACKAGE)}"
