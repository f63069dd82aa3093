"""Numba against Brian2 on seeded random networks.

Brian2 is told to integrate the equations, so the closed forms are on trial too.
"""

import numpy as np
import pytest

from behavioral.brian2_engine import Brian2Engine
from behavioral.calibration import default_calibration
from behavioral.network import Axon, Network, Node, Wire
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Current, Stimulus
from behavioral.xor.models import EXPONENTIAL_LIF, TSODYKS

MS = 1e-3


def random_models(random, dt):
    kinds = {"lif": (0.3, 1.6), "slif": (0.3, 1.0), "psc": (20.0, 250.0)}
    nodes = [
        Node(f"{kind}{k}", model=kind, values={"t_ref": random.uniform(0.5, 3) * MS})
        for kind in kinds
        for k in range(3)
    ]
    axons = []
    for source in ["in"] * 9 + [node.name for node in nodes] * 2:
        target = nodes[random.integers(len(nodes))]
        # A clipped sum depends on the order of simultaneous arrivals unless they share a sign.
        sign = -1 if target.model != "slif" and random.random() < 0.25 else 1
        weight, delay = sign * random.uniform(*kinds[target.model]), random.uniform(0.2, 3) * MS
        synapse = "tsodyks" if target.model == "psc" and random.random() < 0.5 else None
        axons.append(Axon(source, target.name, "syn", weight, delay, synapse))
    network = Network(nodes, axons, dt=dt, models={"psc": EXPONENTIAL_LIF, "tsodyks": TSODYKS})
    currents = [
        Current(node.name, np.sort(random.uniform(0, 30 * MS, 2)), random.uniform(0, 1, 2) * size)
        for node, size in zip(nodes, [1e-12] * 6 + [30e-12] * 3, strict=True)
    ]
    times = np.cumsum(random.uniform(0.5, 5, 10)) * MS
    return network, Stimulus({"in": times}, currents)


def random_cells(random):
    def timed(name, cell, **knobs):
        timing = default_calibration().timing_knobs(cell, random.uniform(0.15, 0.9) * MS)
        return Node(name, cell, values=timing | knobs)

    timers = [timed(f"timer{k}", "timer") for k in range(5)]
    synapses = [timed(f"up{k}", "excitatory", weight=random.uniform(2, 6)) for k in range(2)]
    synapses.append(timed("down", "inhibitory", weight=random.uniform(1, 3)))
    spiking = [timed("wait", "delay"), *(Node(f"gate{k}", "gate") for k in range(5))]
    others = [Node("leak", "leak", values={"weight": 1.0}), Node("out", "neuron")]
    axons, wires = [], [Wire(node.name, "out", "mem") for node in [*synapses, others[0]]]
    for number, node in enumerate([*spiking, *timers, *synapses]):
        sources = ["a", "b", "a", "b", *(earlier.name for earlier in spiking[:number])]
        port = "probe" if node.cell == "gate" else "start"
        axons.append(Axon(str(random.choice(sources)), node.name, port))
        if node.cell == "gate":
            allow, veto = random.choice(len(timers), 2, replace=False)
            wires += [
                Wire(f"timer{allow}", node.name, "allow"),
                Wire(f"timer{veto}", node.name, "veto"),
            ]
    network = Network([*timers, *synapses, *spiking, *others], axons, wires, ("a", "b"))
    return network, Stimulus({name: np.cumsum(random.uniform(0.05, 1.2, 8)) * MS for name in "ab"})


def assert_agree(reference, network, stimulus, duration, probe, seconds):
    options = {"record": [probe], "sample_interval": duration / 20}
    expected = reference.run(network, stimulus, duration, **options)
    found = NumbaEngine().run(network, stimulus, duration, **options)
    assert sum(expected.counts.values()) >= 10
    for name, times in expected.spikes.items():
        assert found.spikes[name] == pytest.approx(times, abs=seconds), name
    assert found.traces[probe] == pytest.approx(expected.traces[probe], abs=1e-5)


@pytest.mark.parametrize("dt", [None, 0.1 * MS], ids=["events", "grid"])
@pytest.mark.parametrize("seed", range(3))
def test_random_networks_of_models(seed, dt):
    network, stimulus = random_models(np.random.default_rng(seed), dt)
    reference = Brian2Engine(closed_forms=False, tolerance=1e-8)
    assert_agree(reference, network, stimulus, 40 * MS, "slif0.v", 1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_random_networks_of_cells(seed):
    network, stimulus = random_cells(np.random.default_rng(seed))
    reference = Brian2Engine(closed_forms=seed > 0)
    assert_agree(reference, network, stimulus, 8 * MS, "out.v", 1e-8)
