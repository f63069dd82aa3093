"""Calling a function at every point of a grid: in parallel, cached, and past failures."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import closing, nullcontext
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np

from behavioral.errors import InputError, SpikesmithError
from behavioral.executors import open_executor
from behavioral.files import PathLike
from behavioral.jit.cache import cache_folder
from behavioral.progress import Progress, no_progress
from behavioral.sweep.cache import SweepCache
from behavioral.sweep.result import FAILURE, SweepResult

MAX_POINTS = 2_000_000
_CLUSTER_WORKERS = 256
"""How many workers to keep busy on an executor that does not say how many it has."""

Point = dict[str, Any]
Outcome = dict[str, Any] | str
"""A point's values, or the reason why it failed."""


def sweep(
    function: Callable[..., Mapping[str, Any]],
    axes: Mapping[str, Iterable[Any]],
    *,
    executor: Executor | None = None,
    cache: bool | PathLike = False,
    key: str | None = None,
    progress: Progress = no_progress,
    label: str = "sweep",
) -> SweepResult:
    """Call ``function(**point)`` for every combination of the axes, by default on all cores.

    The function returns a mapping of numbers, strings and flat arrays. A point that raises, or
    kills its worker, is recorded as a failure and tried again by the next sweep.

    With `cache` (True, or a folder) each finished point is stored at once, so an interrupted sweep
    resumes. The cache follows the function's code, arguments and global data, but not files or
    other modules; a `key` replaces all that with your own statement of what the answer depends on.
    """
    grid = _checked_axes(axes)
    size = math.prod(map(len, grid.values()))
    store = None
    if cache:
        folder = cache_folder() / "sweeps" if cache is True else Path(cache)
        store = SweepCache(folder, function if key is None else key)
    outcomes: dict[int, Outcome] = {}

    def record(index: int, outcome: Outcome) -> None:
        outcomes[index] = outcome
        progress(label, len(outcomes), size)

    def unfinished() -> Iterator[tuple[int, Point]]:
        for index, values in enumerate(product(*grid.values())):
            point = dict(zip(grid, values, strict=True))
            if store is not None and (known := store.get(point)) is not None:
                record(index, known)
            else:
                yield index, point

    progress(label, 0, size)
    with (
        open_executor() if executor is None else nullcontext(executor) as workers,
        closing(_run(partial(_call, function), unfinished(), workers)) as finished,
    ):
        for index, point, outcome in finished:
            if store is not None and not isinstance(outcome, str):
                store.put(point, outcome)
            record(index, outcome)
    return SweepResult.gather(grid, [outcomes[index] for index in range(size)])


def _checked_axes(axes: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    grid = {}
    for name, given in axes.items():
        values = [given] if isinstance(given, str) else list(islice(given, MAX_POINTS + 1))
        grid[name] = values = [v.item() if isinstance(v, np.generic) else v for v in values]
        if not name.isidentifier() or name == FAILURE:
            raise InputError(f"{name!r:.60} cannot name an axis")
        if not any(all(isinstance(v, kind) for v in values) for kind in (str, int | float)):
            raise InputError(f"axis {name} must hold only numbers or only strings")
        if not values or len(set(values)) < len(values):
            raise InputError(f"axis {name} needs at least one value, and none twice")
    if not grid or math.prod(map(len, grid.values())) > MAX_POINTS:
        raise InputError(f"a sweep needs at least one axis, and at most {MAX_POINTS:,} points")
    return grid


def _call(function: Callable[..., Mapping[str, Any]], point: Point) -> Outcome:
    """Runs on the worker, and returns only plain data."""
    try:
        values = function(**point)
        if not isinstance(values, Mapping):
            raise InputError(f"the function must return a mapping, got {type(values).__name__}")
        arrays = {str(name): np.asarray(value) for name, value in values.items()}
        for name, array in arrays.items():
            if name in point or name == FAILURE:
                raise InputError(f"the result name '{name}' is already in use")
            if array.dtype.kind not in "biufU" or array.ndim > (array.dtype.kind != "U"):
                raise InputError(f"'{name}' must be a number, a string or a flat array of numbers")
        return {name: array.tolist() for name, array in arrays.items()}
    except Exception as error:
        return _reason(error)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, SpikesmithError) else f"{type(error).__name__}: {error}"


def _run(
    call: Callable[[Point], Outcome], points: Iterator[tuple[int, Point]], executor: Executor
) -> Generator[tuple[int, Point, Outcome], None, None]:
    """Keep a bounded number of points in flight, so that memory does not grow with the sweep."""
    limit = 2 * getattr(executor, "workers", _CLUSTER_WORKERS) - 1
    running: dict[Future[Outcome], tuple[int, Point]] = {}
    suspects: list[tuple[int, Point]] = []
    try:
        while True:
            for index, point in islice(points, limit - len(running)):
                running[executor.submit(call, point)] = index, point
            # A dead worker fails every point in flight. Run alone, only the guilty one fails again.
            alone = not running
            if alone and not suspects:
                return
            if alone:
                index, point = suspects.pop()
                running[executor.submit(call, point)] = index, point
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index, point = running.pop(future)
                try:
                    outcome = future.result()
                except BrokenExecutor:
                    if not alone:
                        suspects.append((index, point))
                        continue
                    outcome = "its worker process died"
                except Exception as error:
                    outcome = _reason(error)
                yield index, point, outcome
    finally:
        for future in running:
            future.cancel()
