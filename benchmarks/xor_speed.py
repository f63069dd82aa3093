"""The XOR grid on our engine, NEST and Brian2 standalone: float64, one thread, CPU time.

Every circuit draws its own noise on all three. NEST comes from `pip install nest-simulator`.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Floats, Noise
from behavioral.xor.circuit import Circuit
from behavioral.xor.task import EDGES, INPUTS, NEURONS, grid_inputs
from benchmarks.standalone import Timing, time_call, time_standalone
from spikesmith.cli.output import note, text_table

HEADER = (
    "case",
    "simulator",
    "ns/neuron-step",
    "time/ours",
    "compile or load, s",
    "mean count",
    "equal",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grid", type=int, default=51)
    parser.add_argument("--duration", type=float, default=2.0, help="seconds")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--nest-python", default=sys.executable, help="a Python that has NEST")
    options = parser.parse_args()
    circuit, inputs = Circuit(duration=options.duration), grid_inputs(options.grid)
    neuron_steps = len(NEURONS) * len(inputs) * circuit.duration / circuit.dt
    rows = []
    for case, sigma in ("no noise", 0.0), ("10 pA of noise", 10e-12):
        note(f"timing with {case}")
        noise = [Noise(INPUTS, sigma)] if sigma else []
        run = partial(circuit.trial().counts, inputs, NumbaEngine(threads=1), noise)
        ours = time_call(run, options.repeats)
        build = partial(_brian2_network, circuit, inputs, sigma)
        brian2 = time_standalone(build, circuit.duration, options.repeats)
        timings = {
            "numba": ours,
            "Brian2 standalone": replace(brian2, counts=brian2.counts[-len(inputs) :]),
            "NEST": _time_nest(options, inputs, sigma),
        }
        rows += [
            (
                case,
                name,
                f"{timing.seconds / neuron_steps * 1e9:.2f}",
                f"{timing.seconds / ours.seconds:.1f}x",
                f"{timing.compile_seconds:.1f}",
                f"{timing.counts.mean():.2f}",
                "" if sigma else f"{np.sum(timing.counts == ours.counts)}/{len(inputs)}",
            )
            for name, timing in timings.items()
            if timing
        ]
    print(text_table(HEADER, rows))


def _time_nest(options: argparse.Namespace, inputs: Floats, sigma: float) -> Timing | None:
    job = {"inputs": inputs.tolist(), "sigma_pa": sigma * 1e12, "repeats": options.repeats}
    done = subprocess.run(
        [options.nest_python, Path(__file__).with_name("xor_nest.py")],
        input=json.dumps(job | {"duration_ms": options.duration * 1e3}),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        note(f"NEST is left out (see --nest-python): {done.stderr.strip().splitlines()[-1:]}")
        return None
    result = json.loads(done.stdout.splitlines()[-1])
    return Timing(result["seconds"], np.array(result["counts"]))


def _brian2_network(circuit: Circuit, inputs: Floats, sigma: float) -> tuple[Any, Any]:
    """As a Brian2 user would write it for speed: one group, and shared values as constants."""
    import brian2 as b2

    size, second = len(inputs), b2.second
    times = ("tau_m", "tau_syn", "tau_psc", "tau_rec", "tau_fac")
    constants = {name: getattr(circuit, name) * second for name in times}
    constants |= {"c_m": circuit.c_m, "sigma": sigma, "step": circuit.use_step}
    clock = b2.Clock(circuit.dt * second)
    neurons = b2.NeuronGroup(
        len(NEURONS) * size,
        f"""dv/dt = -v/tau_m + (syn + drive{" + kick" if sigma else ""})/(c_m*second)
            : 1 (unless refractory)
        dsyn/dt = -syn/tau_syn : 1
        drive : 1 (constant)
        kick : 1
        fired : integer""",
        threshold=f"v >= {circuit.v_th}",
        reset=f"v = {circuit.v_reset}; fired += 1",
        refractory=(circuit.t_ref + circuit.dt) * second,
        method="exact",
        namespace=constants,
        clock=clock,
    )
    drive = np.add.outer(circuit.base_current + np.array(circuit.biases), np.zeros(size))
    drive[:2] += circuit.input_gain * inputs.T
    neurons.drive = drive.ravel()
    synapses = b2.Synapses(
        neurons,
        neurons,
        "y : 1\nz : 1\nu : 1\nw : 1 (constant)\nlast : second",
        # Brian2's own event-driven solution overflows after a long silence.
        on_pre="""fast = exp((last - t)/tau_psc)
        slow = exp((last - t)/tau_rec)
        z = z*slow + y*(slow - fast)*tau_rec/(tau_rec - tau_psc)
        u *= exp((last - t)/tau_fac)
        u += step*(1 - u)
        used = u*(1 - y*fast - z)
        y = y*fast + used
        last = t
        syn_post += w*used""",
        delay=circuit.delay * second,
        namespace=constants,
        clock=clock,
    )
    sources, targets = (
        np.concatenate([NEURONS.index(name) * size + np.arange(size) for name in names])
        for names in zip(*EDGES, strict=True)
    )
    synapses.connect(i=sources, j=targets)
    synapses.w = np.repeat(circuit.weights, size) * circuit.weight_gain
    network = b2.Network(neurons, synapses)
    if sigma:
        network.add(neurons[: 2 * size].run_regularly("kick = sigma*randn()", clock=clock))
    return network, neurons
