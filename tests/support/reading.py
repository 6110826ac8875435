"""Short ways to look at the trace that a reader gave."""

from sqz_sim.analyses.load.files import Unit, read_batch
from sqz_sim.analyses.replay import replay
from sqz_sim.readers.files import Reading
from sqz_sim.trace import Kind, PrefixChange, Trace

_BILLED = ["input_tokens", "cache_read_tokens", "cache_write_short_tokens", "cache_write_long_tokens", "output_tokens"]


def read_together(paths, named=True):
    return read_batch([Unit(tuple(paths), named, 0)], Reading())


def read_file(path, named=True):
    return read_together([path], named)


def bill(trace):
    """Each request's uncached input, reads, short writes, long writes and output."""
    return trace.requests[_BILLED].tolist()


def recorded(path):
    """The bill of a file or folder, with what its totals state."""
    return replay(path, cache=["off"], layers=["none"], prices=["recorded"], workers=1).recorded


def totals(trace):
    return [int(trace.requests[name].sum()) for name in _BILLED]


def results(trace):
    return trace.blocks[trace.blocks["kind"] == Kind.TOOL_RESULT]


def changes(trace):
    return [PrefixChange(change).name for change in trace.requests["history_change"]]


def prompt(trace, request):
    """The kind and bytes of each block that the log shows in one request's prompt."""
    blocks = trace.blocks[(trace.blocks["first"] <= request) & (request < trace.blocks["end"])]
    return [(Kind(kind).name, size) for kind, size in blocks[["kind", "bytes"]].tolist() if size]


def read_corpus(folder, reader):
    trace = Trace.concat([read_file(path) for path in sorted(folder.glob("*/*"))])
    assert {trace.name(source) for source in trace.files["source"]} == {reader}
    assert not trace.files["skipped_lines"].any()
    assert len(set(trace.requests["key"])) == len(trace.requests)
    return trace
