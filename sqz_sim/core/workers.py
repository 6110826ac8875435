"""Where the work on batches and partitions runs: in this process, or on every core."""

import contextlib
import multiprocessing
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, Protocol, Self, TypeVar

from sqz_sim.core.errors import InputError

T = TypeVar("T")

Progress = Callable[[str, int, int], None]
"""Told the stage, the tasks done and the tasks in all."""
Tasks = Sequence[tuple[Any, ...]]

_CLEAN_UP_S = 1.0


class Held(Protocol):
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
        self._pool: _Pool | None = None
        self.when_idle: Callable[[], object] = lambda: None
        """Work for this process once only a stage's last task is left, so that a core is free."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.close()
            self._pool = None

    def map(self, stage: str, function: Callable[..., T], tasks: Tasks) -> Iterator[T]:
        """Work starts at once; results come as they are asked for."""
        if self.count == 1 or len(tasks) < 2:
            return self._reported(stage, len(tasks), (function(*task) for task in tasks))
        self._pool = self._pool or _Pool(self.count)
        return self._reported(stage, len(tasks), self._pool.map(function, tasks))

    def hold(self, stage: str, function: Callable[..., tuple[Held, T]], tasks: Tasks) -> Iterator[tuple[Held, T]]:
        """Like `map`, but the first half of each result may stay where it was made."""
        return self.map(stage, function, tasks)

    def reach(self, parts: Iterable[Held]) -> list[Held]:
        """What `hold` gave, as an argument that a task will receive as a list of parcels."""
        return [part.result() for part in parts]

    def require_same(self, complaint: str, function: Callable[[], object]) -> None:
        """Refuse to go on if `function` gives another answer on any worker than it does here."""

    def _reported(self, stage: str, total: int, results: Iterable[T]) -> Iterator[T]:
        for done, result in enumerate(results, 1):
            if self._progress:
                self._progress(stage, done, total)
            yield result
            if self._pool and done == total - 1:
                self.when_idle()


class _Pool:
    """Processes with a pipe each, and one task each in flight.

    The standard pools share one pipe for results, and wait for ever if a worker is killed while writing to it.
    """

    def __init__(self, count: int) -> None:
        context: Any = multiprocessing.get_context(_start_method())
        self._idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()
        self._processes = []
        for _ in range(count):
            ours, theirs = context.Pipe()
            self._processes.append(context.Process(target=_serve, args=(theirs,), daemon=True))
            self._processes[-1].start()
            theirs.close()
            self._idle.put(ours)
        self._callers = ThreadPoolExecutor(count)

    def map(self, function: Callable[..., T], tasks: Tasks) -> Iterator[T]:
        return self._callers.map(partial(self._call, function), tasks)

    def _call(self, function: Callable[..., T], task: tuple[Any, ...]) -> Any:
        pipe = self._idle.get()
        try:
            pipe.send((function, task))
            result, error = pipe.recv()
        except (EOFError, OSError):
            # The caller may be waiting for an earlier task, which could take long.
            self._terminate()
            raise InputError(
                "A worker process was killed, perhaps for lack of memory. Run again, with fewer --workers."
            ) from None
        finally:
            self._idle.put(pipe)
        if error:
            raise error
        return result

    def _terminate(self) -> None:
        for process in self._processes:
            process.terminate()

    def close(self) -> None:
        self._callers.shutdown(wait=False, cancel_futures=True)
        self._terminate()
        for process in self._processes:
            process.join(_CLEAN_UP_S)
            process.kill()
            process.join()
        self._callers.shutdown()
        while not self._idle.empty():
            self._idle.get().close()


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _leave)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with contextlib.suppress(EOFError, OSError):
        while True:
            pipe.send(_outcome(pipe.recv_bytes()))


def _leave(*_: object) -> None:
    """Leaving by an exception lets a reader remove its temporary copy of a database."""
    signal.signal(signal.SIGTERM, lambda *_: None)
    sys.exit()


def _outcome(message: bytes) -> tuple[Any, Exception | None]:
    try:
        function, task = pickle.loads(message)
        return function(*task), None
    except Exception as error:
        if not isinstance(error, InputError):
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
        return None, error


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


@contextlib.contextmanager
def using(workers: Workers | int | None) -> Iterator[Workers]:
    """The caller's own workers, which stay open, or new ones. None means every core, where that is safe."""
    if isinstance(workers, Workers):
        yield workers
        return
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= 1024):
        raise InputError(f"workers={workers!r}: not a number of processes. Give one from 1 to 1024.")
    # A spawned worker imports the caller's script again, which runs it again unless it has a `__main__` guard.
    reruns_script = _start_method() != "fork" and hasattr(sys.modules["__main__"], "__file__")
    serial = reruns_script or multiprocessing.current_process().daemon
    with Workers(workers or (1 if serial else None)) as own:
        yield own


def _start_method() -> str:
    """Forking saves each worker its imports, but is safe only on Linux and before any thread has started.

    polars starts threads that Python does not count, and hangs in a process forked after that.
    """
    can_fork = sys.platform == "linux" and threading.active_count() == 1 and "polars" not in sys.modules
    method = os.environ.get("SQUEEZY_SIM_START_METHOD") or "fork"
    if method not in (known := multiprocessing.get_all_start_methods()):
        raise InputError(f"SQUEEZY_SIM_START_METHOD={method}: unknown. Use one of {', '.join(known)}.")
    return "spawn" if method == "fork" and not can_fork else method
