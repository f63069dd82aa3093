"""Running whole decks, one at a time or many in parallel."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import TypeVar

from behavioral.progress import Progress, no_progress
from circuits.ngspice.checks import check_deck
from circuits.ngspice.messages import Simulate
from circuits.ngspice.waveforms import Waveforms
from circuits.ngspice.worker import Worker, cancel_thread_on

Item = TypeVar("Item")
Result = TypeVar("Result")

TIME_LIMIT = 3600.0
"""Seconds of wall-clock time that one run may take unless the caller says otherwise."""


def simulate(deck: str, *, time_limit: float = TIME_LIMIT) -> Waveforms:
    """Run a deck with one ``.op``, ``.dc``, ``.tran``, ``.ac`` or ``.noise``, under a title line.

    Tolerances that the deck does not set are those of `TOLERANCES`. A run that fails, stops
    early, crashes or passes its time limit raises `SpiceError`, and the next run is unaffected.
    """
    checked = check_deck(deck)
    worker = Worker.acquire()
    answer = worker.request(Simulate(checked.text, checked.stop_time), time_limit)
    worker.release()
    return Waveforms(answer.vectors)


def simulate_many(
    decks: Sequence[str],
    *,
    time_limit: float = TIME_LIMIT,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> list[Waveforms]:
    """Run decks on all cores, and return their waveforms in order."""
    return map_runs(
        lambda deck: simulate(deck, time_limit=time_limit),
        decks,
        workers=workers,
        progress=progress,
    )


def map_runs(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    progress: Progress = no_progress,
    label: str = "ngspice",
) -> list[Result]:
    """Call a function that runs ngspice on every item, on all cores, keeping the order.

    The calls are threads that wait on worker processes, so `function` may be any closure. The
    first exception, or Ctrl-C, stops every run; catch errors inside `function` to keep going.
    """
    with start_runs(function, items, workers=workers) as futures:
        progress(label, 0, len(futures))
        for done, future in enumerate(as_completed(futures), start=1):
            future.result()
            progress(label, done, len(futures))
    return [future.result() for future in futures]


@contextmanager
def start_runs(
    function: Callable[[Item], Result], items: Sequence[Item], *, workers: int | None = None
) -> Iterator[list[Future[Result]]]:
    """As `map_runs`, but in the background. Leaving the block stops what has not finished."""
    from loky import cpu_count

    cancelled = threading.Event()
    with ThreadPoolExecutor(
        workers or cpu_count(), initializer=cancel_thread_on, initargs=(cancelled,)
    ) as threads:
        try:
            yield [threads.submit(function, item) for item in items]
        finally:
            cancelled.set()
            threads.shutdown(cancel_futures=True)


def ngspice_version() -> int:
    """The major version of the library that runs would use."""
    worker = Worker.acquire()
    worker.release()
    return worker.version
