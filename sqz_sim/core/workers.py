"""Where the work on batches and partitions runs: in this process, or on every core."""

import contextlib
import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from threading import Thread
from typing import Any, Protocol, Self, TypeVar

from sqz_sim.core.errors import InputError
from sqz_sim.core.processes import Pool, Tasks, start_method

T = TypeVar("T")

Progress = Callable[[str, int, int], None]
"""Told the stage, the tasks done and the tasks in all."""


class Handle(Protocol):
    """A trace wherever it is kept: a parcel in this process, or the future of one on a cluster."""

    def result(self) -> Any: ...


class Workers:
    """Runs tasks and gives their results in order. Processes start only when there is more than one task."""

    remote = False
    """Whether tasks may run on other machines."""

    def __init__(self, count: int | None = None, progress: Progress | None = None) -> None:
        self.count = (
            count or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1
        )
        self._progress = progress
        self._pool: Pool | None = None
        self.is_warm = False
        """Whether even a lone task goes to another process."""
        self._threads: list[Thread] = []
        self.when_idle: Callable[[], object] = lambda: None
        """Work for this process once only a stage's last task is left, so that a core is free."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.stop()
        self._pool, self.is_warm = None, False
        while self._threads:
            self._threads.pop().join()

    def map(self, stage: str, function: Callable[..., T], tasks: Tasks) -> Iterator[T]:
        """Work starts at once; results come as they are asked for."""
        if self.count == 1 or len(tasks) < (1 if self.is_warm else 2):
            return self._reported(stage, len(tasks), (function(*task) for task in tasks))
        self._pool = self._pool or Pool(self.count)
        return self._reported(stage, len(tasks), self._pool.run(function, tasks))

    @contextlib.contextmanager
    def disposable(self) -> Iterator[None]:
        """Even a lone task runs in another process, and the processes end afterwards. Only that frees all memory."""
        self.is_warm = True
        try:
            yield
        finally:
            self.__exit__()

    def warm_up(self, *modules: str) -> None:
        """Has the processes import these while this one works.

        They are started only if they can still be forked, since spawning them takes longer than a small task.
        """
        if self.count > 1 and not self.remote and (self._pool or start_method() == "fork"):
            self._pool, self.is_warm = self._pool or Pool(self.count), True
            self._pool.run(_import, [modules] * self.count)

    def meanwhile(self, work: Callable[[], object]) -> None:
        """On a thread, for what is mostly done outside Python, such as writing. It is finished when these close."""
        self._threads.append(Thread(target=work))
        self._threads[-1].start()

    def hold(self, stage: str, function: Callable[..., tuple[Handle, T]], tasks: Tasks) -> Iterator[tuple[Handle, T]]:
        """Like `map`, but the first half of each result may stay where it was made."""
        return self.map(stage, function, tasks)

    def reach(self, handles: Iterable[Handle]) -> list[Handle]:
        """What `hold` gave, as an argument that a task will receive as a list of parcels."""
        return [handle.result() for handle in handles]

    def require_same(self, complaint: str, function: Callable[[], object]) -> None:
        """Refuse to go on if `function` gives another answer on any worker than it does here."""

    def _reported(self, stage: str, total: int, results: Iterator[T]) -> Iterator[T]:
        for done in range(1, total + 1):
            if self._pool and done == total:
                self.when_idle()
            result = next(results)
            if self._progress:
                self._progress(stage, done, total)
            yield result


def _import(*modules: str) -> None:
    for module in modules:
        import_module(module)


@contextlib.contextmanager
def using(workers: Workers | int | None) -> Iterator[Workers]:
    """The caller's own workers, which stay open, or new ones. None means every core."""
    if isinstance(workers, Workers):
        yield workers
        return
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= 1024):
        raise InputError(f"workers={workers!r}: not a number of processes. Give one from 1 to 1024.")
    # A daemon process may not start others.
    with Workers(workers or (1 if multiprocessing.current_process().daemon else None)) as own:
        yield own
