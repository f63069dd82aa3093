"""The circuits and spike trains on which a calibration is scored. No fit ever sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from behavioral.calibration import Calibration
from behavioral.cells.cell import Cell
from behavioral.ist import design_slif, design_window
from behavioral.network import Axon, Network, Node
from behavioral.stimulus import Floats, Stimulus

_REST = 7
"""Centres between pairs: long enough for every membrane and timer to settle."""


@dataclass(frozen=True)
class Case:
    """A network and its stimulus: pairs that fire no neuron, then a random train."""

    name: str
    network: Network
    centre: float
    spikes: Floats
    quiet_until: float
    has_window: bool = True

    @property
    def stimulus(self) -> Stimulus:
        return Stimulus({"in": self.spikes})

    @property
    def duration(self) -> float:
        return float(self.spikes[-1]) + 3 * self.centre


def filter_case(kind: str, centre: float, calibration: Calibration, seed: int, length: int) -> Case:
    """A "slif" or "window" filter with random edges about `centre`."""
    generator = np.random.default_rng(seed)
    half = np.sqrt(generator.uniform(1.5, 2.2))
    design = design_slif if kind == "slif" else design_window
    network = design(centre / half, centre * half, calibration)
    return _case(kind, network, centre, (0.35, 2.6), generator, length, spread=4)


def chain_case(
    fan_out: int, centre: float, calibration: Calibration, seed: int, length: int
) -> Case:
    """A window, a SLIF and a window in series, each axon loaded up to `fan_out` ports."""
    stages = [
        design_window(0.7 * centre, 1.35 * centre, calibration),
        design_slif(0.75 * centre, 1.3 * centre, calibration),
        design_window(1.5 * centre, 3.3 * centre, calibration),
    ]
    chain = side_by_side(stages)
    sources = {"in_1": chain.outputs[0], "in_2": chain.outputs[1], "in_0": "in"}
    axons = [replace(axon, source=sources[axon.source]) for axon in chain.axons]
    nodes = list(chain.nodes)
    for output in chain.outputs:
        for index in range(sum(axon.source == output for axon in axons), fan_out):
            nodes.append(Node(f"{output}_load{index}", "buffer"))
            axons.append(Axon(output, nodes[-1].name, "start"))
    network = Network(nodes, axons, chain.wires, outputs=chain.outputs)
    generator = np.random.default_rng(seed)
    case = _case(f"chain, fan-out {fan_out}", network, centre, (1,), generator, length, spread=1.5)
    return replace(case, has_window=False)


def random_knobs(cell: Cell, generator: np.random.Generator) -> dict[str, float]:
    """Values anywhere in the knobs' ranges, and so between the points of the grid."""
    return {
        name: float(knob.min * (knob.max / knob.min) ** generator.random())
        for name, knob in cell.knobs.items()
    }


def side_by_side(networks: Sequence[Network]) -> Network:
    """One network holding all of these; the names of the k-th, inputs too, end in ``_k``."""
    parts = list(enumerate(networks))
    return Network(
        nodes=[replace(node, name=f"{node.name}_{k}") for k, part in parts for node in part.nodes],
        axons=[
            replace(axon, source=f"{axon.source}_{k}", target=f"{axon.target}_{k}")
            for k, part in parts
            for axon in part.axons
        ],
        wires=[
            replace(wire, source=f"{wire.source}_{k}", target=f"{wire.target}_{k}")
            for k, part in parts
            for wire in part.wires
        ],
        inputs=[f"{name}_{k}" for k, part in parts for name in part.inputs],
        outputs=[f"{name}_{k}" for k, part in parts for name in part.outputs],
    )


def _case(
    name: str,
    network: Network,
    centre: float,
    quiet_pairs: Sequence[float],
    generator: np.random.Generator,
    length: int,
    spread: float,
) -> Case:
    prelude = [0.5]
    for interval in quiet_pairs:
        prelude += [interval * generator.uniform(0.9, 1.1), _REST]
    train = spread ** generator.uniform(-1, 1, length - 1)
    times = centre * np.cumsum([*prelude, *train])
    quiet_until = times[len(prelude) - 1] - (_REST - 2.5) * centre
    return Case(name, network, centre, times, float(quiet_until))
