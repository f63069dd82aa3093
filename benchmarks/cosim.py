"""Co-simulation with a tenth of the cells in ngspice, against all of them, in a feedback loop."""

import time

import numpy as np
import psutil

from behavioral.calibration import default_calibration
from behavioral.engine import Engine
from behavioral.network import Axon, Network, Node, Wire
from behavioral.recording import Recording
from behavioral.stimulus import Current, Stimulus
from circuits.cosim import CosimEngine
from circuits.ngspice_engine import NgspiceEngine
from spikesmith.cli.output import text_table

_STAGES = 10
_DURATION = 25e-3
HEADER = "cells in ngspice", "CPU", "speed-up", "spikes", "largest time error"


def ring() -> Network:
    """Each stage is a neuron, a delay and the synapse that excites the next stage's neuron."""
    sized = default_calibration().timing_knobs
    nodes, axons, wires = [], [], []
    for k in range(_STAGES):
        nodes += [
            Node(f"n{k}", "neuron", values={"capacitance": 100e-15}),
            Node(f"d{k}", "delay", values=sized("delay", 0.8e-3 + 30e-6 * k)),
            Node(f"e{k}", "excitatory", values=sized("excitatory", 200e-6) | {"weight": 5}),
            Node(f"l{k}", "leak", values={"weight": 1}),
        ]
        axons += [Axon(f"n{k}", f"d{k}", "start"), Axon(f"d{k}", f"e{(k + 1) % _STAGES}", "start")]
        wires += [Wire(f"e{k}", f"n{k}", "mem"), Wire(f"l{k}", f"n{k}", "mem")]
    return Network(nodes, axons, wires, inputs=(), outputs=["n0"])


def cpu_seconds() -> float:
    """Of this process and of its ngspice workers, which outlive a run."""
    workers = (child.cpu_times() for child in psutil.Process().children())
    return time.process_time() + sum(used.user + used.system for used in workers)


def timed(engine: Engine, network: Network) -> tuple[Recording, float]:
    kick = Stimulus(currents=[Current.constant("n0", 1e-9, 10e-6, 70e-6)])
    engine.run(network, None, 1e-6)  # starts the worker and compiles the kernel
    start = cpu_seconds()
    recording = engine.run(network, kick, _DURATION)
    return recording, cpu_seconds() - start


def main() -> None:
    network = ring()
    truth, slow = timed(NgspiceEngine(), network)
    axons = [name for name in network.node_index if name[0] in "nd"]
    rows = [["all 40", f"{slow:.2f} s", "1", sum(truth.counts[name] for name in axons), ""]]
    for chosen in (["n3", "e3", "l3", "d3"], ["d1", "d3", "d6", "d8"]):
        mixed, fast = timed(CosimEngine(transistors=chosen), network)
        error = "counts differ"
        if all(mixed.counts[name] == truth.counts[name] for name in axons):
            worst = max(np.abs(mixed.spikes[n] - truth.spikes[n]).max() for n in axons)
            error = f"{worst * 1e6:.0f} µs, {worst / _DURATION:.2%} of the run"
        count = sum(mixed.counts[name] for name in axons)
        rows.append([" ".join(chosen), f"{fast:.2f} s", f"{slow / fast:.0f}", count, error])
    print(f"{NgspiceEngine().circuit(network).transistor_count} MOSFETs, {_DURATION * 1e3:g} ms")
    print(text_table(HEADER, rows))
