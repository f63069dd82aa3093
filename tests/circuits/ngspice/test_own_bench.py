"""A network's PySpice subcircuit, in a bench that knows nothing of Spikesmith."""

import json
import subprocess
import sys

import pytest

import spikesmith as ss

pytestmark = pytest.mark.ngspice

# PySpice keeps one ngspice for the whole process, so the bench has its own.
BENCH = """
import json
import numpy as np
from PySpice.Spice.Netlist import Circuit
import spikesmith as ss

network = ss.design_window(1e-3, 1.7e-3)
bench = Circuit("two chips")
for chip in (1, 2):
    bench.subcircuit(ss.make_engine("ngspice").subcircuit(network, f"chip{chip}", chip))
    bench.X(chip, f"chip{chip}", "spikes", f"out{chip}", f"supply{chip}")
    bench.V(chip, f"supply{chip}", 0, 0.9)
bench.PulseVoltageSource("in", "spikes", 0, 0, 0.9, 4.8e-6, 1.3e-3, 0.9999e-3, 2e-7, 2e-7)
simulator = bench.simulator(temperature=27)
waves = simulator.transient(step_time=4e-6, end_time=3.5e-3, max_time=7e-5)
time = np.array(waves.time)
print(json.dumps([
    [
        time[1:][np.diff((np.array(waves[f"out{chip}"]) > 0.45) * 1) > 0].tolist(),
        -0.9 * float(np.trapezoid(np.array(waves.branches[f"v{chip}"]), time)),
    ]
    for chip in (1, 2)
]))
"""


def test_two_chips_in_one_pyspice_bench_do_what_the_engine_does():
    done = subprocess.run(
        [sys.executable, "-c", BENCH], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    network, pair = ss.design_window(1e-3, 1.7e-3), ss.Stimulus({"in": [1e-3, 2.3e-3]})
    chips = json.loads(done.stdout.splitlines()[-1])
    assert any(spikes for spikes, _ in chips)
    for seed, (spikes, energy) in enumerate(chips, start=1):
        expected = ss.make_engine("ngspice").run(network, pair, 3.5e-3, mismatch_seed=seed)
        assert spikes == pytest.approx(expected.output_spikes, abs=5e-6)
        assert energy == pytest.approx(expected.energy, rel=0.01, abs=0)
