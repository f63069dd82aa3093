"""Placement: which Brian2 group holds each node, and where."""

from typing import Any

import numpy as np

from behavioral.batch import Integers
from behavioral.brian2_engine.library import brian2
from behavioral.brian2_engine.population import Population, node_populations
from behavioral.engine.instances import Instances
from behavioral.jit.source import Rename


class Placement:
    """The populations of a network on a grid, whose groups its axons join."""

    def __init__(self, instances: Instances, random: Any, dt: float, closed_forms: bool) -> None:
        self.instances, self.random = instances, random
        self.dt, self.closed_forms = dt, closed_forms
        self.clock = brian2.Clock(dt * brian2.second)
        self.populations = node_populations(instances, random)
        self.place = {n: (p, at) for p in self.populations for at, n in enumerate(p.names)}
        self.groups: dict[Population, Any] = {}
        self.integrated: list[tuple[Population, Any, Rename]] = []
        """The nodes and synapses that step by RK4: their group, and how it names a variable."""

    def elements(self, node: str) -> Integers:
        """Where a node's members lie in its group."""
        return self.place[node][1] * self.instances.size + np.arange(self.instances.size)
