"""What the event kernel costs per spike, per silent hour and per start: one thread, CPU time."""

import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from behavioral.ist import design_window
from behavioral.network import Network
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Floats, Stimulus
from benchmarks.standalone import time_call
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress
from wur.design import design_receiver
from wur.learning.chain import Chain, Step

SHORT, LONG, BITS = 350e-6, 1050e-6, 25
ENGINE = NumbaEngine(threads=1)


def main() -> None:
    rows = []
    for number, measure in enumerate(studies := (_chain, _hours, _set_up, _command_line)):
        show_progress("event kernel", number, len(studies))
        rows += measure()
    show_progress.clear()
    print(text_table(("job", "CPU time", "that is"), rows))


def _intervals(bits: Floats) -> Floats:
    """Pulse and gap of each bit of pulse-width frames, with a pause after each frame."""
    widths = np.where(bits, LONG, SHORT)
    intervals = np.stack([widths, SHORT + LONG - widths], axis=-1).reshape(len(bits), -1)
    intervals[:, -1] = 10e-3
    return intervals


def _chain() -> list[tuple[str, ...]]:
    random = np.random.default_rng(0)
    frames = random.integers(0, 2, (120_000, BITS)).astype(float)
    frames[::4] = frames[0]
    steps = [
        Step(("fall", "rise")[number % 2], 0.7 * interval, 1.4 * interval, usual=interval)
        for number, interval in enumerate(_intervals(frames[:1])[0, :-1])
    ]
    network, _ = Chain(steps, quiet_before=3e-3).build(("rise", "fall"))
    intervals = _intervals(frames).ravel() * random.normal(1, 0.02, frames.size * 2)
    edges = np.cumsum(intervals) - intervals
    stimulus = Stimulus({"rise": edges[::2], "fall": edges[1::2]})
    timing = time_call(lambda: _wakes(network, stimulus, edges[-1] + 1), 1)
    job = f"{len(edges):,} edges through {len(steps)} stages ({timing.counts:,} wakes)"
    return [(job, f"{timing.seconds:.2f} s", f"{timing.seconds / len(edges) * 1e9:.0f} ns an edge")]


def _hours() -> list[tuple[str, ...]]:
    network = design_receiver(0, 1e-3).network
    rows: list[tuple[str, ...]] = []
    for hours, rate in (10, 15.0), (1000, 0.15):
        times = np.cumsum(np.random.default_rng(0).exponential(1 / rate, int(hours * 3600 * rate)))
        stimulus = Stimulus({"rise": times})
        seconds = time_call(partial(_wakes, network, stimulus, times[-1]), 1).seconds
        job = f"{hours} h of a {len(network.nodes)}-cell receiver at {rate:g} spikes/s"
        rows.append((job, f"{seconds:.2f} s", f"{seconds / len(times) * 1e6:.1f} us a spike"))
    return rows


def _set_up() -> list[tuple[str, ...]]:
    network = design_receiver(0, 1e-3).network
    seconds = time_call(lambda: ENGINE.start(network), 50).seconds
    each = f"{seconds / len(network.nodes) * 1e6:.0f} us a cell"
    return [("starting that receiver", f"{seconds * 1e3:.2f} ms", each)]


def _command_line() -> list[tuple[str, ...]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        design_window(200e-6, 400e-6).save(folder / "filter.json")
        (folder / "spikes.csv").write_text("time_s\n0.0001\n0.0004\n")
        run = ["run", "filter.json", "--spikes", "spikes.csv", "--duration", "1ms"]
        jobs = {"spikesmith run, first on a machine": run, "spikesmith run, warm": run}
        rows: list[tuple[str, ...]] = []
        for job, arguments in (jobs | {"spikesmith --help": ["--help"]}).items():
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run(
                [Path(sys.executable).with_name("spikesmith"), *arguments],
                cwd=folder,
                env=os.environ | {"SPIKESMITH_CACHE": name},
                check=True,
                capture_output=True,
            )
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            rows.append((job, f"{seconds:.2f} s", "the whole process"))
        return rows


def _wakes(network: Network, stimulus: Stimulus, duration: float) -> int:
    return len(ENGINE.run(network, stimulus, duration, keep="outputs").output_spikes)
