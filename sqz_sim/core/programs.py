"""Runs a user's program on texts: without a shell, with a time limit, in parallel, and once for each distinct text."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, NamedTuple

from xxhash import xxh3_128_hexdigest

from sqz_sim.core.plugins import Program

MAX_GROWTH_BYTES = 16 * 2**20
_POLL_S = 0.005
_MESSAGE_BYTES = 200


class ProgramError(Exception):
    """The cause and the fix, to follow the name of whoever ran it."""


class Sharing(NamedTuple):
    """How one batch of logs shares the machine with the others."""

    threads: int = 1
    folder: Path | None = None
    """Where batches leave outputs for one another, until the last is read."""


class Runner:
    def __init__(self, sharing: Sharing) -> None:
        self._sharing = sharing
        self._outputs: dict[tuple[Program, str], str | ProgramError] = {}
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopped = threading.Event()

    def run(self, program: Program, timeout_s: float, texts: Iterable[str]) -> Callable[[str], str]:
        """Gives each text's output. It stops at the first failure, which is raised when that text is asked for."""
        new = [text for text in dict.fromkeys(texts) if (program, text) not in self._outputs]
        with ThreadPoolExecutor(self._sharing.threads) as pool:
            try:
                outputs = pool.map(lambda text: self._shared(program, timeout_s, text.encode()), new)
                for text in new:
                    try:
                        self._outputs[program, text] = next(outputs).decode(errors="replace")
                    except ProgramError as error:
                        self._outputs[program, text] = error
                        self._stop(pool)
                        break
            except BaseException:
                self._stop(pool)
                raise

        def output_of(text: str) -> str:
            if isinstance(found := self._outputs[program, text], ProgramError):
                raise found
            return found

        return output_of

    def _stop(self, pool: ThreadPoolExecutor) -> None:
        pool.shutdown(wait=False, cancel_futures=True)
        self._stopped.set()
        for process in list(self._running):
            _kill(process)

    def _shared(self, program: Program, timeout_s: float, data: bytes) -> bytes:
        """Whoever makes the claim runs the program. After a failure the claim is free again."""
        if self._sharing.folder is None:
            return self._output(program, timeout_s, data)
        done = self._sharing.folder / xxh3_128_hexdigest(ascii(program).encode() + data)
        claim, draft = done.with_suffix(".claim"), done.with_suffix(".draft")
        while not (done.exists() or self._stopped.is_set()):
            try:
                claim.touch(exist_ok=False)
            except FileExistsError:
                self._stopped.wait(_POLL_S)
                continue
            try:
                draft.write_bytes(self._output(program, timeout_s, data))
            except BaseException:
                claim.unlink()
                raise
            draft.rename(done)
        return done.read_bytes()

    def _output(self, program: Program, timeout_s: float, data: bytes) -> bytes:
        # With one pipe, neither side can wait for the other.
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as said:
            given.write(data)
            given.seek(0)
            try:
                process = subprocess.Popen(
                    program.words, stdin=given, stdout=subprocess.PIPE, stderr=said, cwd=program.folder,
                    start_new_session=True,
                )  # fmt: skip
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", error)
                raise ProgramError(f"cannot start `{program.words[0]}`: {cause}. Check its `command`.") from None
            output = self._awaited(process, timeout_s, len(data) + MAX_GROWTH_BYTES)
            if process.returncode:
                raise ProgramError(
                    f"failed with exit code {process.returncode}{_last_line(said)}. Make it exit with 0."
                )
        return output

    def _awaited(self, process: subprocess.Popen[bytes], timeout_s: float, most_bytes: int) -> bytes:
        assert process.stdout
        late = threading.Event()

        def end() -> None:
            late.set()
            _kill(process)

        timer = threading.Timer(timeout_s, end)
        self._running.add(process)
        with process:
            timer.start()
            output = b"" if self._stopped.is_set() else process.stdout.read(most_bytes + 1)
            if len(output) > most_bytes or self._stopped.is_set():
                _kill(process)
        timer.cancel()
        self._running.discard(process)
        if late.is_set():
            raise ProgramError(f"took over {timeout_s:g} s on one result. Raise its `timeout_s`, or correct it.")
        if len(output) > most_bytes:
            raise ProgramError(f"added over {MAX_GROWTH_BYTES >> 20} MB to one result. Correct it.")
        return output


def _last_line(said: IO[bytes]) -> str:
    said.seek(max(0, said.seek(0, os.SEEK_END) - _MESSAGE_BYTES))
    lines = said.read().decode(errors="replace").strip().splitlines()
    return f": {lines[-1].rstrip('.')}" if lines else ""


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With whatever it started, which could otherwise hold its output open."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
