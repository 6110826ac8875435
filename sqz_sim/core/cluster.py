"""The same tasks on a Dask cluster. Traces stay on its workers; only outlines and totals come back."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

from sqz_sim.core.errors import InputError
from sqz_sim.core.processes import Tasks
from sqz_sim.core.workers import Handle, Progress, Workers

T = TypeVar("T")

CONNECT_S = 5
FIRST_WORKER_S = 60


class Cluster(Workers):
    """Pass it as `workers`. It connects to a scheduler that is already running, and listens on nothing."""

    remote = True

    def __init__(self, address: str, progress: Progress | None = None) -> None:
        super().__init__(progress=progress)
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs Dask. Install it with: pip install 'squeezy-sim[dask]'") from None
        self._address = address
        self._dask: Any = distributed
        unreachable = InputError(f"--scheduler {address}: no Dask scheduler answers. Give it as tcp://HOST:PORT.")
        # Given no address, Dask would start a cluster of its own, with a dashboard.
        if not address.strip():
            raise unreachable
        try:
            self._client = self._dask.Client(address, timeout=CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError):
            raise unreachable from None
        with contextlib.ExitStack() as on_error:
            on_error.push(self)
            self._check_workers()
            on_error.pop_all()

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def _check_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, FIRST_WORKER_S)
        except TimeoutError:
            raise InputError(
                f"--scheduler {self._address}: it has no workers. Start some with `dask worker`."
            ) from None
        complaint = f"does not have squeezy-sim {version('squeezy-sim')}. Install it on every worker."
        self.require_same(complaint, partial(version, "squeezy-sim"))

    def require_same(self, complaint: str, function: Callable[[], object]) -> None:
        with self._explained():
            answers = self._client.run(function, on_error="return")
        here = function()
        for worker, answer in answers.items():
            # One that has just died fails with a closed connection, and will be given no work.
            if answer != here and not isinstance(answer, OSError):
                raise InputError(f"The Dask worker {worker} {complaint}")

    def map(self, stage: str, function: Callable[..., T], tasks: Tasks) -> Iterator[T]:
        return self._reported(stage, len(tasks), self._results(self._submit(function, tasks)))

    def hold(self, stage: str, function: Callable[..., tuple[Handle, T]], tasks: Tasks) -> Iterator[tuple[Handle, T]]:
        made = self._submit(function, tasks)
        summaries = self._results(self._submit(_summary, [(future,) for future in made]))
        held = (
            (self._client.submit(_unchanged, future, checksum, pure=False), summary)
            for future, (checksum, summary) in zip(made, summaries, strict=True)
        )
        return self._reported(stage, len(tasks), held)

    def reach(self, handles: Iterable[Handle]) -> list[Handle]:
        return list(handles)

    def _submit(self, function: Callable[..., Any], tasks: Tasks) -> list[Any]:
        with self._explained():
            return [self._client.submit(function, *task, pure=False) for task in tasks]

    def _results(self, futures: list[Any]) -> Iterator[Any]:
        futures.reverse()
        with self._explained():
            while futures:
                yield futures.pop().result()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._dask.KilledWorker:
            raise InputError(
                f"--scheduler {self._address}: one task kept killing its worker. Give the workers more memory."
            ) from None
        except (CancelledError, self._dask.comm.CommClosedError, self._dask.client.ClosedClientError):
            raise InputError(f"--scheduler {self._address}: the connection was lost. Run again.") from None


def _summary(made: tuple[Any, T]) -> tuple[str, T]:
    return made[0].checksum(), made[1]


def _unchanged(made: tuple[Any, object], checksum: str) -> object:
    """Dask reads a file again when its worker is lost, and by then it may no longer match its outline."""
    if made[0].checksum() != checksum:
        raise InputError("A Dask worker was lost, and a log that it had read has changed since. Run again.")
    return made[0]
