"""A sweep of busy neurons on a pinned grid, against Brian2 standalone: one thread, CPU time.

Brian2 runs the model's own equations with the same method and step, and with what the sweep does
not vary as constants.
"""

import argparse
from functools import partial
from typing import Any

import numpy as np

from behavioral.batch import Batch
from behavioral.model.papers import PAPER_MODELS
from behavioral.network import Axon, Network, Node
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Floats, Stimulus
from benchmarks.standalone import time_call, time_standalone
from spikesmith.cli.output import note, text_table

DT = 2e-5
INPUT_RATE = 200.0
T_REF = 1e-3
HEADER = (
    "model",
    "numba ns/step",
    "Brian2 ns/step",
    "ratio",
    "compile or load, s",
    "spikes",
    "equal",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=4096)
    parser.add_argument("--duration", type=float, default=1.0, help="seconds")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    random, steps = np.random.default_rng(0), round(options.duration / DT)
    spikes: Any = (1 + np.flatnonzero(random.random(steps - 2) < INPUT_RATE * DT)) * DT
    swept = {
        "c_m": random.uniform(2e-12, 5e-12, options.members),
        "g_l": random.uniform(100e-12, 300e-12, options.members),
    }
    rows = []
    for name, method in ("lif", "exact"), ("slif", "rk4"):
        note(f"timing {name}")
        ours = time_call(partial(_ours, name, swept, spikes, options.duration), options.repeats)
        build = partial(_brian2_network, name, method, swept, spikes)
        peer = time_standalone(build, options.duration, options.repeats)
        rows.append(
            (
                f"{name}, {method}",
                *(f"{t.seconds / steps / options.members * 1e9:.2f}" for t in (ours, peer)),
                f"{peer.seconds / ours.seconds:.1f}x",
                f"{ours.compile_seconds:.1f} / {peer.compile_seconds:.1f}",
                f"{ours.counts.mean():.1f}",
                f"{np.sum(ours.counts == peer.counts)}/{options.members}",
            )
        )
    print(text_table(HEADER, rows))


def _ours(model: str, swept: dict[str, Floats], spikes: Floats, duration: float) -> Any:
    node = Node("n", model=model, values={"t_ref": T_REF})
    network = Network([node], [Axon("in", "n", "syn")], dt=DT)
    batch = Batch(values={f"n.{name}": values for name, values in swept.items()})
    engine = NumbaEngine(threads=1)
    result = engine.run_batch(network, Stimulus({"in": spikes}), duration, batch, keep="counts")
    return result.count("n")


def _brian2_network(
    name: str, method: str, swept: dict[str, Floats], spikes: Floats
) -> tuple[Any, Any]:
    import brian2 as b2

    model, clock = PAPER_MODELS[name], b2.Clock(DT * b2.second)
    lines = model.declarations
    units = {"farad": b2.farad, "siemens": b2.siemens, "volt": b2.volt, "amp": b2.amp}
    units |= {"second": b2.second, "coulomb": b2.coulomb}
    shared = {**model.defaults, "i_in": 0.0}
    constants = {p: value * units[lines[p].unit] for p, value in shared.items() if p not in swept}
    equations = ["fired : integer", *(f"{p} : {lines[p].unit} (constant)" for p in swept)]
    for x in model.odes:
        flag = "(unless refractory)" if lines[x].unless_refractory else ""
        equations.append(f"d{x}/dt = {lines[x].text} : {lines[x].unit} {flag}")
    neurons = b2.NeuronGroup(
        len(swept["c_m"]),
        "\n".join(equations),
        threshold=model.threshold,
        reset=f"{model.reset}; fired += 1",
        refractory=(T_REF + DT) * b2.second,
        method=method,
        namespace=constants,
        clock=clock,
    )
    neurons.v = constants["v_rest"]
    for parameter, values in swept.items():
        setattr(neurons, parameter, values * units[lines[parameter].unit])
    # Brian2 stamps a step with its start, and by default delivers after the threshold.
    source = b2.SpikeGeneratorGroup(
        1, np.zeros(len(spikes), int), (spikes - DT) * b2.second, clock=clock, when="start"
    )
    synapses = b2.Synapses(
        source, neurons, on_pre=model.on_spike["syn"], namespace=constants | {"w": 1}, clock=clock
    )
    synapses.connect()
    synapses.pre.when = "before_thresholds"
    return b2.Network(neurons, source, synapses), neurons
