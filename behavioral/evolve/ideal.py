"""The ideal neuron: it sums what arrives, never leaks, and has axons with a weight and a delay."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np

from behavioral.evolve.genome import Genome
from behavioral.model import Model
from behavioral.network import Axon, Network, Node

INTERVAL = 0.1
REFRACTORY = 0.01
THRESHOLD = 0.2  # potentials are fractions of a full action potential
FLOOR = -0.2


@cache
def ideal_model() -> Model:
    """The neuron in the form that every equation engine runs."""
    return Model(
        "summing",
        """
        dv/dt = 0/second : 1 (unless refractory)
        v_threshold : 1 (constant)
        v_floor : 1 (constant)
        t_refractory : second (constant)
        """,
        on_spike={"syn": "v = clip(v + w, v_floor, inf)"},
        threshold="v >= v_threshold",
        reset="v = 0",
        refractory="t_refractory",
        defaults={"v_threshold": THRESHOLD, "v_floor": FLOOR, "t_refractory": REFRACTORY},
        advance={"v": "v"},
        next_crossing="inf*second",
    )


class IdealPhysics(NamedTuple):
    """Selects the ideal kernel."""

    self_loops: bool = False


@dataclass(frozen=True)
class Ideal:
    """The substrate of ideal neurons. `dt` pins the networks that it builds to a time grid."""

    dt: float | None = None

    name: ClassVar[str] = "ideal"
    interval: ClassVar[float] = INTERVAL
    goal: ClassVar[float] = 1.0
    evaluations: ClassVar[int] = 5_000_000

    def physics(self, rng: np.random.Generator | None) -> IdealPhysics:
        return IdealPhysics()

    def judge(self) -> None:
        return None

    def network(self, genome: Genome) -> Network:
        layout, names = genome.layout, genome.layout.names
        inputs = [f"bit{index}" for index in range(layout.inputs)]
        # A grid's refractory period includes its last step, and ours does not.
        values = {"t_refractory": REFRACTORY - self.dt} if self.dt else {}
        model = ideal_model()
        axons = [Axon(bit, name, "syn") for bit, name in zip(inputs, names, strict=False)]
        axons += [
            Axon(names[source], names[target], "syn", weight, length * INTERVAL)
            for source, target, weight, length in genome.axons
        ]
        return Network(
            [Node(names[index], model=model.name, values=values) for index in genome.used_neurons],
            axons,
            inputs=inputs,
            outputs=layout.output_names,
            dt=self.dt,
            models={model.name: model},
        )
