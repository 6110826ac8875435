"""Which input each file belongs to: a PATH that was given, or a store that was found in one."""

import os
from collections.abc import Sequence
from pathlib import Path

from sqz_sim.analyses.load.files import Unit
from sqz_sim.analyses.load.shards import Shard, StoredShard


def input_names(
    roots: Sequence[Path],
    units: Sequence[Unit],
    stored: Sequence[StoredShard],
    logged: Sequence[Shard],
    show_paths: bool,
) -> list[dict[int, str]]:
    """For each shard, by a file's digest. Without `show_paths`, inputs are numbered as given, and stores by name."""
    stores = list(dict.fromkeys(each.store.absolute() for each in stored))
    with_logs, inputs = {unit.root for unit in units}, dict[Path, Path]()
    for number, root in enumerate(roots):
        inside = {
            store: root / store.relative_to(root.absolute())
            for store in stores
            if store.is_relative_to(root.absolute())
        }
        inputs |= ({root.absolute(): root} if number in with_logs or not inside else {}) | inside
    names = {
        path: os.fsencode(given).decode(errors="replace") if show_paths else f"input {number}"
        for number, (path, given) in enumerate(inputs.items(), 1)
    }
    of_roots = [names.get(root.absolute(), "") for root in roots]
    of_logs = (of_roots[unit.root] for unit in units for _ in unit.paths)
    found = [
        dict.fromkeys(each.shard.outline.files["path"].tolist(), names.get(each.store.absolute(), ""))
        for each in stored
    ]
    return found + [dict(zip(shard.outline.files["path"].tolist(), of_logs, strict=False)) for shard in logged]
