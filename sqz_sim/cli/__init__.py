"""The `squeezy-sim` command, and the ways in which it ends. Little is imported before Ctrl-C can be caught."""

import _thread
import atexit
import gc
import io
import os
import sys

_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
_RETRY_S = 0.01
# Imports make many objects and no garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def script() -> None:
    """`main`, as a whole process. One that succeeds does not wait for Python to free its objects one by one."""
    may_skip = False
    # Registered first, it runs last.
    atexit.register(lambda: may_skip and os._exit(0))
    try:
        main()
    except SystemExit as end:
        # Users' code may have left a file for Python to close.
        may_skip = not (end.code or getattr(sys.modules.get("sqz_sim.core.plugins"), "LOADED", None))
        raise


def main() -> None:
    # Python gives None for a stream that was closed, as by `2>&-`.
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: PTH123, SIM115
    try:
        _run_to_an_exit_code()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def _run_to_an_exit_code() -> None:
    import signal
    import threading

    from sqz_sim.core.errors import InputError

    # Nothing here multiplies large matrices, and starting BLAS threads is a good part of numpy's import time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Our tables are small enough that streaming them only takes more time and memory.
    os.environ.setdefault("POLARS_ENGINE_AFFINITY", "in-memory")
    interrupts: list[int] = []

    def interrupt(number: int, _: object) -> None:
        interrupts.append(number)
        raise KeyboardInterrupt

    def unraisable(lost: "sys.UnraisableHookArgs") -> None:
        """Python cannot raise from a finaliser or a fork hook. It would print the Ctrl-C and carry on."""
        if isinstance(lost.exc_value, KeyboardInterrupt):
            threading.Timer(_RETRY_S, _thread.interrupt_main).start()
        else:
            hook(lost)

    handler, hook = signal.getsignal(signal.SIGINT), sys.unraisablehook
    try:
        sys.unraisablehook = unraisable
        if handler is signal.default_int_handler:
            signal.signal(signal.SIGINT, interrupt)
        _run()
    except BaseException as error:
        # An extension module that is interrupted while it loads raises an error of its own instead.
        if interrupts:
            sys.exit(_INTERRUPTED)
        # typer turns a closed pipe into exit code 1, which here means that a threshold was passed.
        if isinstance(error, BrokenPipeError) or isinstance(error.__context__, BrokenPipeError):
            _discard_output()
            sys.exit(_PIPE_CLOSED)
        if isinstance(error, InputError):
            _refuse(str(error))
        if isinstance(error, MemoryError):
            _refuse("out of memory. Give fewer transcripts at a time, or use fewer --workers.")
        if isinstance(error, OSError):
            _discard_output()
            _refuse(f"{error.filename or 'input or output'}: {error.strerror or error}.")
        raise
    finally:
        signal.signal(signal.SIGINT, handler)
        sys.unraisablehook = hook


def _run() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from sqz_sim.cli.commands import only

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        only("".join(sys.argv[1:2]))()
    finally:
        # Python would otherwise walk every object that the imports made, several times, as it exits.
        gc.freeze()
        if sys.stdout:
            sys.stdout.flush()


def _refuse(message: str) -> None:
    printable = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in message)
    print(f"squeezy-sim: {printable}", file=sys.stderr)
    sys.exit(_BAD_INPUT)


def _discard_output() -> None:
    """Python would try to write what is left once more as it exits, and complain."""
    sys.stdout = io.StringIO()
