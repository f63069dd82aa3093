"""Timing a hand-written Brian2 network on its `cpp_standalone` device, on one thread."""

import resource
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Timing:
    """CPU seconds, and the spike counts that show that the same thing was simulated."""

    seconds: float
    counts: Any
    compile_seconds: float = 0.0


def time_standalone(build: Callable[[], tuple[Any, Any]], duration: float, repeats: int) -> Timing:
    """`build` returns a Brian2 network and the group whose variable `fired` counts."""
    import brian2

    brian2.set_device("cpp_standalone", build_on_run=False)
    # By default `make` starts a compiler for every file at once.
    brian2.prefs.devices.cpp_standalone.extra_make_args_unix = ["-j1"]
    try:
        network, counted = build()
        network.run(duration * brian2.second, namespace={})
        with tempfile.TemporaryDirectory() as folder:
            before = _children_seconds()
            brian2.device.build(directory=folder, run=False, with_output=False)
            compile_seconds, seconds = _children_seconds() - before, []
            for _ in range(repeats):
                before = _children_seconds()
                brian2.device.run(with_output=False)
                # Its own figure is the loop alone, but is wall time: take whichever is kinder.
                seconds.append(min(_children_seconds() - before, brian2.device._last_run_time))
            return Timing(min(seconds), np.array(counted.fired[:]), compile_seconds)
    finally:
        brian2.device.reinit()
        brian2.set_device("runtime")


def time_call(call: Callable[[], Any], repeats: int) -> Timing:
    """The whole of a call, set-up included; the first call's excess is its compile time."""
    seconds = []
    for _ in range(repeats + 1):
        before = time.process_time()
        counts = call()
        seconds.append(time.process_time() - before)
    return Timing(min(seconds), counts, seconds[0] - min(seconds))


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
