"""Resident memory of the caller and its ngspice worker over 5,000 transistor runs."""

import time

import psutil

from behavioral.executors import InlineExecutor
from behavioral.network import Network, Node
from behavioral.sweep import sweep
from circuits.ngspice_engine import NgspiceEngine
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress

_RUNS = 5000
_BUFFER = Network([Node("cell", "buffer")], inputs=())


def static_power(seed: int) -> dict[str, float | None]:
    return {"energy": NgspiceEngine().run(_BUFFER, None, 1e-3, mismatch_seed=seed).energy}


def main() -> None:
    caller, rows = psutil.Process(), []

    def sample(label: str, done: float, total: float) -> None:
        show_progress(label, done, total)
        if done in (100, 1000, 3000, _RUNS):
            (worker,) = caller.children()
            sizes = (f"{process.memory_info().rss / 1e6:.1f} MB" for process in (caller, worker))
            seconds = time.process_time() + sum(worker.cpu_times()[:2])
            rows.append([done, *sizes, f"{seconds:.0f} s"])

    result = sweep(static_power, {"seed": range(_RUNS)}, executor=InlineExecutor(), progress=sample)
    show_progress.clear()
    print(text_table(["runs", "caller", "ngspice", "CPU"], rows))
    print(f"{len(result.failures)} failed")
