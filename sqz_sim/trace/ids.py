"""What an id in a log is worth."""

import re

_SCRUBBERS_WORD = re.compile(r"redacted|scrubbed|anonymi[sz]ed|removed|masked|hidden|filtered|\*\*|xxxxxx")
_BLANK = re.compile(r"[<\[].*[>\]]|[a-z_-]*[0-]{12,}")
_RANDOM = re.compile(r"(?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[a-zA-Z\d]{16}|[\da-f]{8}(?:-[\da-f]{4}){3}")


def is_scrubbed(name: str | None) -> bool:
    """Secret scrubbers take ids for keys, and put one word in place of them all."""
    if not name:
        return False
    name = name.lower()
    # Every request's ids are checked, and few hold any of these parts of the words.
    may_hold_word = "ed" in name or "dd" in name or "**" in name or "xxx" in name
    return bool((may_hold_word and _SCRUBBERS_WORD.search(name)) or (name[-1] in ">]0-" and _BLANK.fullmatch(name)))


def unless_scrubbed(name: str | None) -> str:
    return "" if name is None or is_scrubbed(name) else name


def looks_random(name: str) -> bool:
    """As a provider's id does, and a gateway's counter or constant does not."""
    return bool(_RANDOM.search(name))
