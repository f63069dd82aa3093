"""Where parallel work runs: here, on all cores, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from typing import Any

from behavioral.errors import InputError

_CONNECT_TIMEOUT = 10


class InlineExecutor(Executor):
    """Runs each call as it is submitted, in this process."""

    workers = 1

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class LocalExecutor(Executor):
    """Worker processes that need no ``__main__`` guard, and are replaced if one of them dies."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._pool = self._new_pool()

    def _new_pool(self) -> Any:
        from loky import ProcessPoolExecutor

        one_thread = dict.fromkeys(("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        return ProcessPoolExecutor(self.workers, initializer=_serve_the_caller, env=one_thread)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        try:
            return self._pool.submit(function, *args, **kwargs)
        except BrokenExecutor:
            self._pool.shutdown(kill_workers=True)
            self._pool = self._new_pool()
            return self._pool.submit(function, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures`, running calls are killed too."""
        self._pool.shutdown(wait=wait, kill_workers=cancel_futures)


def _serve_the_caller() -> None:
    """Leave Ctrl-C to the caller, which stops its workers; and end if the caller is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    caller = os.getppid()

    def watch() -> None:
        while os.getppid() == caller:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def open_executor(scheduler: str | None = None, workers: int | None = None) -> Iterator[Executor]:
    """A Dask cluster's executor, or `workers` local processes: by default one for each core.

    One worker means this process. However the block ends, no work is left running.
    """
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, got {workers}")
    if scheduler is not None:
        with _connect(scheduler) as client:
            yield client.get_executor(pure=False)
        return
    from loky import cpu_count

    workers = workers or cpu_count()
    executor = InlineExecutor() if workers == 1 else LocalExecutor(workers)
    try:
        yield executor
    except BaseException:
        executor.shutdown(cancel_futures=True)
        raise
    executor.shutdown()


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'spikesmith[dask]'") from None
    try:
        return Client(scheduler, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler {scheduler}: {error}") from None
