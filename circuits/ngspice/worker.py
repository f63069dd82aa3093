"""Worker processes as their caller sees them.

ngspice allows one instance per process, and bad input can crash it or spoil every later run. Each
worker is a fresh interpreter, so callers need no ``__main__`` guard and may themselves be daemons,
as Dask's workers are.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from circuits.errors import SpiceError
from circuits.ngspice.library import PATH_VARIABLE, find_library
from circuits.ngspice.messages import Advance, Reached, Simulate

_START_TIME_LIMIT = 120.0
_STOP_TIME_LIMIT = 2.0
_POLL_INTERVAL = 0.1

_idle: list["Worker"] = []
_idle_lock = threading.Lock()
_this_thread = threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def cancel_thread_on(event: threading.Event) -> None:
    """Make this thread's runs stop when `event` is set; only the main thread sees Ctrl-C."""
    _this_thread.cancelled = event


def check_cancelled() -> None:
    """Raise if the batch that this thread works for has been stopped."""
    if (cancelled := getattr(_this_thread, "cancelled", None)) and cancelled.is_set():
        raise CancelledError


class Worker:
    """One ngspice process. Any error ends it; `release` keeps a healthy one for the next run."""

    def __init__(self) -> None:
        self._chosen_library = _library_choice()
        library = find_library()
        self._connection, theirs = Pipe()
        search_path = [Path(__file__).parents[2], *(Path(entry).resolve() for entry in sys.path)]
        # Both sides remove it, because either may be killed.
        self.folder = tempfile.mkdtemp(prefix="spikesmith-")
        arguments = [str(theirs.fileno()), library, self.folder]
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-Pm", "circuits.ngspice.serve", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env=os.environ
                | {
                    "PYTHONPATH": os.pathsep.join(map(str, search_path)),
                    "OPENBLAS_NUM_THREADS": "1",
                },
            )
        self.stop = weakref.finalize(
            self, _stop, self.process, self._connection, self.folder, os.getpid()
        )
        self.version: int = self.request(None, _START_TIME_LIMIT)

    @classmethod
    def acquire(cls) -> "Worker":
        """An idle worker, or a new one."""
        with _idle_lock:
            while _idle:
                worker = _idle.pop()
                if worker.process.poll() is None and worker._chosen_library == _library_choice():
                    return worker
        return cls()

    def release(self) -> None:
        with _idle_lock:
            _idle.append(self)

    def request(
        self,
        order: Simulate | Advance | None,
        time_limit: float,
        on_progress: Callable[[float], None] | None = None,
    ) -> Any:
        """Send an order and wait, for at most `time_limit` seconds, for its answer."""
        deadline = time.monotonic() + time_limit
        try:
            if order is not None:
                self._connection.send(order)
            while isinstance(answer := self._receive(deadline, time_limit), Reached):
                if on_progress is not None:
                    on_progress(answer.time)
            if isinstance(answer, SpiceError):
                raise answer
            return answer
        except (EOFError, ConnectionError):
            status = self.process.wait()
            self.stop()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise SpiceError(f"ngspice crashed ({cause})") from None
        except BaseException:
            self.stop()
            raise

    def _receive(self, deadline: float, time_limit: float) -> Any:
        while time.monotonic() < deadline:
            check_cancelled()
            if self._connection.poll(_POLL_INTERVAL):
                return self._connection.recv()
        raise SpiceError(f"ngspice passed its time limit of {time_limit:g} s")


def _library_choice() -> str | None:
    return os.environ.get(PATH_VARIABLE)


def _stop(
    process: "subprocess.Popen[bytes]", connection: Connection, folder: str, owner: int
) -> None:
    if os.getpid() == owner:
        with process:
            try:
                process.communicate(b"stop", timeout=_STOP_TIME_LIMIT)
            except subprocess.TimeoutExpired:
                process.kill()
        shutil.rmtree(folder, ignore_errors=True)
    connection.close()
