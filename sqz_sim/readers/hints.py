"""What to tell someone whose logs hold too little to replay."""

import numpy as np

from sqz_sim.readers.registry import readers
from sqz_sim.trace.index import Index


def hints(index: Index) -> list[str]:
    """Which file to give for a replay, for each format in which some session has only totals."""
    rows = index.unitemised
    alone = ~np.isin(rows["session"], index.threads["session"]) & ~np.isin(rows["path"], index.threads["path"])
    sources = {index.names[source] for source in rows["source"][alone].tolist()}
    return [reader.hint for reader in readers() if reader.hint and reader.name in sources] if sources else []
