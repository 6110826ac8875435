"""The standard pool of processes, started where polars cannot hang and stopped without waiting for its tasks."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from types import ModuleType
from typing import Any, TypeVar

from sqz_sim.core.errors import InputError

T = TypeVar("T")
Tasks = Sequence[tuple[Any, ...]]

_PATIENCE_S = 1.0
_KILLED = "A worker process was killed, perhaps for lack of memory. Run again, with fewer --workers."


class Pool(ProcessPoolExecutor):
    def __init__(self, count: int) -> None:
        super().__init__(count, multiprocessing.get_context(start_method()), _start_worker)

    def run(self, function: Callable[..., T], tasks: Tasks) -> Iterator[T]:
        # A spawned worker would run the caller's script again, which is safe only if it has a `__main__` guard.
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            with _ctrl_c_held_back():
                return self._results([self.submit(_run_task, function, task) for task in tasks])
        except BrokenExecutor:
            raise InputError(_KILLED) from None
        finally:
            sys.modules["__main__"] = script

    def _results(self, futures: list[Future[T]]) -> Iterator[T]:
        while futures:
            # The pool itself would wait for ever for the rest of a result whose worker was killed while sending it.
            done = wait(futures[:1], _PATIENCE_S).done
            if done and not isinstance(futures[0].exception(), BrokenExecutor):
                yield futures.pop(0).result()
            elif done or not all(process.is_alive() for process in self._processes.values()):
                raise InputError(_KILLED)

    def stop(self) -> None:
        processes = list(self._processes.values())
        for process in processes:
            process.terminate()
        for process in processes:
            process.join(_PATIENCE_S)
            process.kill()
        # With every writer gone, the pool stops waiting for half a result.
        self._result_queue._writer.close()  # type: ignore[attr-defined]
        self.shutdown(cancel_futures=True)


def start_method() -> str:
    """Forking saves each worker its imports, but is safe only on Linux and before any thread has started.

    polars starts threads that Python does not count, and hangs in a process forked after that.
    """
    can_fork = sys.platform == "linux" and threading.active_count() == 1 and "polars" not in sys.modules
    method = os.environ.get("SQUEEZY_SIM_START_METHOD") or "fork"
    if method not in (known := sorted({"fork", *multiprocessing.get_all_start_methods()})):
        raise InputError(f"SQUEEZY_SIM_START_METHOD={method}: unknown. Use one of {', '.join(known)}.")
    return "spawn" if method == "fork" and not can_fork else method


@contextlib.contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """A worker inherits the blocked signal, so that it prints no traceback before it can ignore it."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker() -> None:
    # Standard output may hold a report, and a user's layer may print.
    sys.stdout = sys.stderr
    # There is a worker for each core already.
    os.environ["POLARS_MAX_THREADS"] = "1"
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _run_task(function: Callable[..., T], task: tuple[Any, ...]) -> T:
    """A task that is stopped leaves by an exception, so that a reader can remove its temporary copy of a database."""
    try:
        signal.signal(signal.SIGTERM, _leave)
        return function(*task)
    except SystemExit:
        os._exit(1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _leave(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit()
