"""How a job ends: by an uncaught exception, by MPI.Finalize, or at the interpreter's exit."""

import atexit
import contextlib
import functools
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from mpi4py import MPI

from . import _core

_is_finalizing = False


def _abort(kind: type[BaseException]) -> None:
    """Ends the ranks that might wait for this one, if there are any."""
    is_interactive = hasattr(sys, "ps1") or sys.flags.inspect
    is_running = MPI.Is_initialized() and not MPI.Is_finalized() and not _is_finalizing
    if is_interactive or not is_running or MPI.COMM_WORLD.size == 1:
        return
    with contextlib.suppress(Exception):
        rank = MPI.COMM_WORLD.rank
        message = f"transom: ending the job, as rank {rank} has raised {kind.__name__}"
        print(message, file=sys.stderr, flush=True)
        sys.stdout.flush()
    time.sleep(0.05)  # MPICH's launcher may end the job before it has passed the text on
    MPI.COMM_WORLD.Abort(128 + signal.SIGINT if issubclass(kind, KeyboardInterrupt) else 1)


class _AbortingHook:
    """Stands for `sys.excepthook` or `threading.excepthook`. It prints as they did, and aborts."""

    def __init__(self, previous: Callable[..., object]) -> None:
        self._previous = previous

    def __call__(self, *arguments: Any) -> None:
        kind, error, traceback = (arguments if len(arguments) == 3 else arguments[0])[:3]
        try:
            self._previous(*arguments)
        except BaseException:
            sys.__excepthook__(kind, error, traceback)
        if not issubclass(kind, SystemExit):  # which only ends its thread
            _abort(kind)


def abort_on_uncaught_exceptions() -> None:
    """Wraps the hooks, unless that has been done and nobody has replaced them since."""
    if not isinstance(sys.excepthook, _AbortingHook):
        sys.excepthook = _AbortingHook(sys.excepthook)
    if not isinstance(threading.excepthook, _AbortingHook):
        threading.excepthook = _AbortingHook(threading.excepthook)


def _begin_finalize(*ignored: object) -> None:
    global _is_finalizing
    _is_finalizing = True
    _core.stop_other_threads(False)


@functools.cache
def watch_for_finalize() -> None:
    """Call it once an area exists. MPI then calls this back before it lets the areas be freed."""
    key = MPI.Comm.Create_keyval(delete_fn=_begin_finalize)
    MPI.COMM_SELF.Set_attr(key, None)

    if MPI.get_vendor()[0] != "Open MPI":
        # MPICH 4 drops its locks before it calls anything back, so threads must have left by then.
        finalize = MPI.Finalize

        @functools.wraps(finalize)
        def stop_and_finalize() -> None:
            _begin_finalize()
            _core.prepare_finalize()
            finalize()

        MPI.Finalize = stop_and_finalize


def watch_for_exit() -> None:
    """A daemon thread must not come back from a wait to find the interpreter gone."""
    atexit.register(_core.prepare_finalize)
    atexit.register(_core.stop_other_threads, True)
