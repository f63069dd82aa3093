"""fastspice beside ngspice, its growth with the size of a circuit, and the cost of its tables."""

import os
import resource
import subprocess
import sys
import tempfile

import numpy as np

from behavioral.calibration import default_calibration
from behavioral.engine import Engine
from behavioral.network import Axon, Network, Node
from behavioral.recording import Recording
from behavioral.stimulus import Current, Stimulus
from benchmarks.cosim import cpu_seconds
from circuits.fastspice import FastspiceEngine
from circuits.ngspice_engine import NgspiceEngine
from spikesmith.cli.output import text_table
from wur.design import design_receiver

HEADER = "job", "MOSFETs", "spikes", "ngspice", "fastspice", "ratio", "last spike", "energy"
_SIZES = (5, 55, 555)
_FIRST_RUN = """
import time
import spikesmith as ss
from benchmarks.cosim import cpu_seconds

network = ss.design_receiver(0, 1e-3).network
for label, corner in (("compiling and tables", "tt"), ("tables at another corner", "ss")):
    cpu, wall = cpu_seconds(), time.monotonic()
    ss.make_engine("fastspice", conditions=ss.Conditions(corner)).run(network, None, 1e-3)
    print(f"{label}: {cpu_seconds() - cpu:.1f} s of CPU, {time.monotonic() - wall:.1f} s in all")
"""

Job = tuple[Network, Stimulus, float]


def line(cells: int) -> Job:
    """Delay cells of 0.2 to 0.4 ms in a row, through which ten spikes travel."""
    sized, times = default_calibration().timing_knobs, np.random.default_rng(0).uniform(2, 4, cells)
    nodes = [Node(f"d{k}", "delay", values=sized("delay", t * 1e-4)) for k, t in enumerate(times)]
    axons = [Axon(f"d{k - 1}" if k else "in", f"d{k}", "start") for k in range(cells)]
    stimulus = Stimulus({"in": 1e-4 + np.arange(10) * 1e-3})
    return Network(nodes, axons, outputs=[nodes[-1].name]), stimulus, 1e-2 + cells * 4e-4


def jobs() -> dict[str, Job]:
    neuron = Network([Node("n", "neuron")], inputs=(), outputs=["n"])
    receiver = design_receiver(0, 1e-3)
    return {
        "one delay cell": line(1),
        "one neuron": (neuron, Stimulus(currents=[Current.constant("n", 1e-10)]), 20e-3),
        "a receiver's packet": (receiver.network, receiver.stimulus(1e-4), receiver.duration),
    }


def timed(kind: type[Engine], job: Job) -> tuple[Recording, float]:
    """The whole call, set-up included, once workers, tables and kernels are loaded."""
    kind().run(job[0], None, 1e-6)
    start = cpu_seconds()
    recording = kind().run(*job)
    return recording, cpu_seconds() - start


def main() -> None:
    rows = []
    for name, job in jobs().items():
        (ours, fast), (theirs, slow) = timed(FastspiceEngine, job), timed(NgspiceEngine, job)
        assert ours.energy and theirs.energy
        errors = ours.output_spikes[-1] / theirs.output_spikes[-1], ours.energy / theirs.energy
        size = NgspiceEngine().circuit(job[0]).transistor_count
        counts = " of ".join(str(sum(run.counts.values())) for run in (ours, theirs))
        times = f"{slow:.2f} s", f"{fast:.3f} s", f"{slow / fast:.0f}x"
        rows.append([name, size, counts, *times, *(f"{error - 1:+.2%}" for error in errors)])
    print(text_table(HEADER, rows), end="\n\n")

    rows = []
    for cells in _SIZES:
        job = line(cells)
        recording, seconds = timed(FastspiceEngine, job)
        spikes = sum(recording.counts.values())
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        size = FastspiceEngine().circuit(job[0]).transistor_count
        each = f"{seconds / spikes * 1e3:.2f} ms"
        rows.append([size, spikes, f"{seconds:.2f} s", each, f"{peak:.0f} MB"])
    print(text_table(("MOSFETs", "spikes", "CPU", "a spike", "peak memory"), rows), flush=True)

    print("\nThe receiver's first run, with an empty cache:", flush=True)
    with tempfile.TemporaryDirectory() as empty:
        environment = {**os.environ, "SPIKESMITH_CACHE": empty}
        subprocess.run([sys.executable, "-c", _FIRST_RUN], env=environment, check=True)
