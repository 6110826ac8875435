"""Lays a file's tree of steps out as threads, and packs their rows for a trace."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count

from msgspec.structs import astuple

from sqz_sim.core.errors import TooLargeError
from sqz_sim.trace import Kind, PackedRows, digest
from sqz_sim.trace.builder.blocks import Labels, block_rows
from sqz_sim.trace.builder.conversation import Item, Origin, Step, Total
from sqz_sim.trace.builder.links import find_links
from sqz_sim.trace.builder.sizes import sizer_for
from sqz_sim.trace.builder.thread import ThreadBuilder
from sqz_sim.trace.builder.unmetered import requests_among
from sqz_sim.trace.schema import FORMAT_VERSION, RequestRow, ThreadRow, TotalRow, pack

# Each fork copies its history, so thousands of long ones would take quadratic time and memory.
MAX_COPIED_REQUESTS = 300_000
_COPIES_A_REQUEST = 10


class _Digests(dict[str, int]):
    def __missing__(self, name: str) -> int:
        self[name] = found = digest(name)
        return found


def build_threads(records: Iterable[Step | Total], source: str, path: int, show_paths: bool) -> list[PackedRows]:
    """Steps come parents first. Paths, projects and branches keep their names only with `show_paths`."""
    public = _Digests()
    private = public if show_paths else _Digests()
    records = list(records)
    totals = [record for record in records if isinstance(record, Total)]
    steps = requests_among([record for record in records if isinstance(record, Step)], totals)
    numbered = {}
    for number, thread in _lay_out(steps, lambda step: ThreadBuilder(step.origin, public, private)):
        origin = thread.origin
        row = ThreadRow(
            path=path,
            kind=origin.kind,
            source=public[source],
            agent=public[origin.agent],
            version=public[origin.version],
            session=public[origin.session],
            subagent=digest(origin.subagent),
            project=private[origin.project],
            defers_tools=origin.defers_tools,
            shows=origin.shows,
            format_version=FORMAT_VERSION,
        )
        numbered[number] = _pack(thread, row, public, private)
    packed = [numbered[number] for number in range(len(numbered))]
    if rows := [_total_row(total, path, source, public, private) for total in totals if _states_any(total)]:
        packed.append(PackedRows({"totals": pack("totals", rows)}))
    if packed:
        packed[0] = packed[0]._replace(names={number: name for name, number in public.items()})
    return packed


def _states_any(total: Total) -> bool:
    return total.usage.prompt + total.usage.output + total.searches > 0


def _total_row(total: Total, path: int, source: str, public: Labels, private: Labels) -> TotalRow:
    uncached, read, write_short, write_long, output = astuple(total.usage)
    return TotalRow(
        path=path,
        source=public[source],
        session=public[total.origin.session],
        project=private[total.origin.project],
        branch=private[total.branch],
        counter=public[total.counter],
        run=digest(total.run),
        time_ms=total.time_ms or 0,
        model=public[sizer_for(total.model).model],
        variant=public[total.variant],
        input_tokens=uncached,
        cache_read_tokens=read,
        cache_write_short_tokens=write_short,
        cache_write_long_tokens=write_long,
        output_tokens=output,
        searches=total.searches,
        complete=total.is_complete,
    )


def _lay_out(steps: list[Step], new_thread: Callable[[Step], ThreadBuilder]) -> Iterator[tuple[int, ThreadBuilder]]:
    """Each thread with its number, as soon as its conversation ends: it takes far more memory until it is packed."""
    last_steps = {step.origin: step for step in steps}
    unfinished: dict[Origin, list[tuple[int, ThreadBuilder]]] = defaultdict(list)
    homes: dict[Origin, dict[Step | None, ThreadBuilder]] = defaultdict(dict)
    numbers, copied = count(), 0
    for placed, step in enumerate(steps):
        home = homes[step.origin]
        thread = home.get(step.parent)
        if thread is None or step.parent not in thread.lineage:
            # A fork gets a thread of its own, which starts with copies of its ancestors. Copies are not billed.
            unfinished[step.origin].append((next(numbers), thread := new_thread(step)))
            copied += len(ancestors := _ancestors(step))
            if copied > max(MAX_COPIED_REQUESTS, _COPIES_A_REQUEST * placed):
                raise TooLargeError(f"its forks repeat over {MAX_COPIED_REQUESTS:,} requests. Split it by session.")
            for ancestor in ancestors:
                thread.add(ancestor, sizer_for(ancestor.model))
        thread.add(step, sizer_for(step.model))
        home[step] = thread
        if step is last_steps[step.origin]:
            del homes[step.origin]
            yield from unfinished.pop(step.origin)


def _ancestors(step: Step) -> list[Step]:
    found = []
    while step.parent and not step.compacted:
        step = step.parent
        found.append(step)
    return found[::-1]


def _pack(thread: ThreadBuilder, row: ThreadRow, public: Labels, private: Labels) -> PackedRows:
    thread.finish()
    _mend_times(thread.requests)
    blocks = thread.opening.blocks + thread.history.blocks
    rows = {
        "threads": pack("threads", [row]),
        "requests": pack("requests", thread.requests),
        "tools": pack("tools", thread.opening.tools),
        # Linking notes each read's lines, so it comes before the blocks.
        "links": find_links(enumerate(blocks), thread.compactions, end=len(thread.requests)),
        "blocks": pack("blocks", block_rows(blocks, public, private)),
    }
    # The agent tells its model the working folder, whether or not the log shows that.
    opening = Item(Kind.SYSTEM, content=[thread.origin.project, thread.opening.shown.system])
    items = [opening] * len(thread.opening.blocks) + [block.item for block in thread.history.blocks]
    return PackedRows(rows, items=items)


def _mend_times(requests: list[RequestRow]) -> None:
    times = [request.time_ms for request in requests]
    if times[0] and times == sorted(times):
        return
    # A request with no time is taken to follow the one before at once.
    times[0] = next(filter(None, times), 0)
    for at in range(1, len(times)):
        times[at] = times[at] or times[at - 1]
    for request, before, own, after in zip(requests, [0, *times[:-1]], times, [*times[1:], 0], strict=True):
        # One time that steps back, where the next is right again, would look like a pause.
        request.time_ms = before if own < before <= after else own
