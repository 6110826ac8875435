"""What to call the two sides of a comparison or a diff."""

import os
from pathlib import PurePath

_IN_ORDER = ("before", "after")


def side_names(base: object, head: object, *, whole_paths: bool = False) -> tuple[str, str]:
    """A mode's name, or a file's without its folder, which is private. Anything else goes by its place."""

    def named(side: object, place: str) -> str:
        if not isinstance(side, str | os.PathLike):
            return place
        return os.fsencode(side if whole_paths else PurePath(side).name).decode(errors="replace").replace("`", "'")

    first, second = map(named, (base, head), _IN_ORDER)
    return (first, second) if first != second else (f"{first} ({_IN_ORDER[0]})", f"{second} ({_IN_ORDER[1]})")
