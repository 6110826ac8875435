"""What an id in a log is worth."""

import re

_SCRUBBED = re.compile(
    r"redacted|scrubbed|anonymi[sz]ed|removed|masked|hidden|filtered|\*\*|x{6}|^[<\[].*[>\]]$|^[a-z_-]*[0-]{12,}$", re.I
)
_RANDOM = re.compile(r"(?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[a-zA-Z\d]{16}|[\da-f]{8}(?:-[\da-f]{4}){3}")


def is_scrubbed(name: str | None) -> bool:
    """Secret scrubbers take ids for keys, and put one word in place of them all."""
    return bool(name and _SCRUBBED.search(name))


def unless_scrubbed(name: str | None) -> str:
    return "" if name is None or is_scrubbed(name) else name


def looks_random(name: str) -> bool:
    """As a provider's id does, and a gateway's counter or constant does not."""
    return bool(_RANDOM.search(name))
