"""The size of a tool's definition, and of the one line that stands for it in a menu."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_intdigest

# A menu line is a name, the kind of access it needs, and the first line of the description.
_MENU_FRAMING_BYTES = 27
# No built-in tool of the captured agents has a longer one. Past this, a description has simply no line breaks.
_LONGEST_MENU_BYTES = 825


class Definition(Struct, frozen=True, gc=False):
    name: str
    size: int
    menu_size: int
    digest: int


def definition(name: str, description: str, schema: Any) -> Definition:
    """`schema` is the tool's whole entry in the request, without any cache marker."""
    data = msgspec.json.encode(schema)
    menu = _MENU_FRAMING_BYTES + len((name + description.strip().partition("\n")[0]).encode())
    return Definition(name, len(data), min(menu, _LONGEST_MENU_BYTES), xxh3_64_intdigest(data))


def definition_of(tool: dict[str, Any], full_name: Callable[[str], str] = str) -> Definition:
    """From an entry in the shape of any API. The provider's own tools may have only a type."""
    inner = next((tool[key] for key in ("function", "custom") if isinstance(tool.get(key), dict)), tool)
    schema = {key: value for key, value in tool.items() if key != "cache_control"}
    name = full_name(str(inner.get("name") or tool.get("type") or ""))
    return definition(name, str(inner.get("description") or ""), schema)
