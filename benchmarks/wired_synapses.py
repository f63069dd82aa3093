"""Synapses whose current moves between spikes, against Brian2 standalone: one thread, CPU time.

Each is a DPI-like filter whose output transistor saturates against the membrane. Brian2 has them
as clock-driven Synapses with a summed current, and takes Euler steps, which are its cheapest.
"""

import argparse
from functools import partial
from typing import Any

import numpy as np

from behavioral.model import Model
from behavioral.network import Axon, Network, Node, Wire
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Floats, Stimulus
from benchmarks.standalone import time_call, time_standalone
from spikesmith.cli.output import note, text_table

DT = 1e-5
SYNAPSES = 256
FILTER = "dx/dt = -x/(2*ms) : 1"
JUMP = "x += 1/(1 + x)"
CURRENT = "gain*x*(1 - exp((v_post - 0.4*volt)/(50*mV)))"
MEMBRANE = "dv/dt = (mem_current - 0.1*nS*v)/(0.5*pF) : volt\nmem_current : amp"
THRESHOLD, RESET = "v > 0.3*volt", "v = 0*volt"
MODELS = {
    "synapse": Model(
        "synapse",
        f"{FILTER}\nv_post : volt\ngain : amp (constant)",
        inputs=("v_post",),
        on_spike={"start": JUMP},
        outputs={"current": CURRENT},
    ),
    "neuron": Model("neuron", MEMBRANE, ("mem_current",), threshold=THRESHOLD, reset=RESET),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=2.0, help="seconds")
    parser.add_argument("--no-peer", action="store_true", help="leave Brian2 out")
    options = parser.parse_args()
    rows: list[tuple[str, ...]] = []
    for fan_in, rate in (4, 1.0), (SYNAPSES, 10.0):
        note(f"timing {fan_in} synapses on each neuron")
        job = fan_in, _trains(SYNAPSES, rate, options.duration)
        timings = {
            label: time_call(_ours(*job, options.duration, dt, tolerance), 1)
            for label, dt, tolerance in (
                ("numba, events", None, 1e-8),
                ("numba, events at 1e-5", None, 1e-5),
                ("numba, grid", DT, 1e-8),
            )
        }
        if not options.no_peer:
            timings["Brian2"] = time_standalone(partial(_peer, *job), options.duration, 2)
        slowest = timings.get("Brian2", timings["numba, events"]).seconds
        rows += [
            (
                f"{fan_in} at {rate:g} Hz",
                label,
                f"{t.seconds:.3f}",
                f"{slowest / t.seconds:.1f}x",
                f"{t.counts.sum():.0f}",
                f"{t.compile_seconds:.1f}",
            )
            for label, t in timings.items()
        ]
    print(text_table(("synapses a neuron", "engine", "s", "ratio", "spikes", "compile, s"), rows))
    rows = []
    for count in (4, 16, 64, 256, 1024, 4096):
        seconds = time_call(
            _ours(count, _trains(count, 1000 / count, 0.2), 0.2, None, 1e-8), 1
        ).seconds
        rows.append((f"{count}", f"{seconds * 1e3:.1f}", f"{seconds / count * 1e6:.0f}"))
    print(text_table(("synapses sharing 200 spikes", "ms", "µs a synapse"), rows))


def _trains(count: int, rate: float, duration: float) -> list[Floats]:
    random, steps = np.random.default_rng(0), round(duration / DT)
    sizes = random.poisson(rate * duration, count)
    return [np.unique(random.integers(1, steps, size)) * DT for size in sizes]


def _gain(fan_in: int) -> float:
    return 4e-10 / fan_in**0.7


def _ours(
    fan_in: int, trains: list[Floats], duration: float, dt: float | None, tolerance: float
) -> Any:
    each, neurons = range(len(trains)), [f"n{k}" for k in range(len(trains) // fan_in)]
    network = Network(
        [Node(name, model="neuron") for name in neurons]
        + [Node(f"s{k}", model="synapse", values={"gain": _gain(fan_in)}) for k in each],
        [Axon(f"in{k}", f"s{k}", "start") for k in each],
        [Wire(f"s{k}", neurons[k // fan_in], "mem") for k in each],
        inputs=[f"in{k}" for k in each],
        dt=dt,
        models=MODELS,
    )
    stimulus = Stimulus({f"in{k}": trains[k] for k in each})

    def run() -> Any:
        counts = (
            NumbaEngine(tolerance=tolerance).run(network, stimulus, duration, keep="counts").counts
        )
        return np.array([counts[name] for name in neurons])

    return run


def _peer(fan_in: int, trains: list[Floats]) -> tuple[Any, Any]:
    import brian2 as b2

    clock, each = b2.Clock(DT * b2.second), np.arange(len(trains))
    shared = {"method": "euler", "clock": clock, "namespace": {"gain": _gain(fan_in) * b2.amp}}
    neurons = b2.NeuronGroup(
        len(trains) // fan_in,
        f"{MEMBRANE}\nfired : integer",
        threshold=THRESHOLD,
        reset=f"{RESET}; fired += 1",
        **shared,
    )
    senders, times = each.repeat([len(train) for train in trains]), np.concatenate(trains)
    source = b2.SpikeGeneratorGroup(len(trains), senders, (times - DT) * b2.second, clock=clock)
    equations = f"{FILTER} (clock-driven)\nmem_current_post = {CURRENT} : amp (summed)"
    synapses = b2.Synapses(source, neurons, equations, on_pre=JUMP, **shared)
    synapses.connect(i=each, j=each // fan_in)
    return b2.Network(neurons, source, synapses), neurons
