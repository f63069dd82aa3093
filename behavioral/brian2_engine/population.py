"""Population: all the instances of one model, which become one Brian2 group."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from behavioral.brian2_engine.text import brian_name
from behavioral.engine.instances import Instances
from behavioral.errors import SimulationError
from behavioral.jit.source import Rename
from behavioral.model import Model
from behavioral.model.expression import evaluate
from behavioral.stimulus import Floats


@dataclass(frozen=True, eq=False)
class Population:
    """Element ``position*members + member`` is that member's copy of ``names[position]``."""

    model: Model
    names: tuple[str, ...]
    members: int
    values: dict[str, Floats]
    """Parameters and initial state."""

    @classmethod
    def of(
        cls, model: Model, given: dict[str, dict[str, Any]], members: int, random: Any
    ) -> "Population":
        """From each instance's parameters, which are floats or one value per member."""
        values = {p: spread([own[p] for own in given.values()], members) for p in model.parameters}
        population = cls(model, tuple(given), members, values)
        noise = {"randn": lambda: random.standard_normal(population.size)}
        for name in model.states:
            start = evaluate(model.expand(model.initial.get(name, "0")), values | noise)
            values[name] = start + np.zeros(population.size)
        for text in (model.latency, model.refractory_time):
            if not (valid := population.evaluate(text) >= 0).all():
                culprit = population.names[int(np.argmin(valid)) // members]
                raise SimulationError.bad_timing(f"node '{culprit}'")
        return population

    @property
    def size(self) -> int:
        """The number of elements."""
        return len(self.names) * self.members

    def evaluate(self, text: str | None) -> Floats:
        """An expression of parameters and initial state, per element; 0 for None."""
        return np.zeros(self.size) + evaluate(self.model.expand(text or "0"), self.values)

    def assign_to(self, group: Any, rename: Rename = brian_name) -> None:
        """Write the parameters and the initial state into a Brian2 group."""
        for name, values in self.values.items():
            setattr(group, f"{rename(name)}_", values)


def node_populations(instances: Instances, random: Any) -> list[Population]:
    """The network's nodes, by model."""
    network = instances.network
    by_model: dict[Model, dict[str, Any]] = defaultdict(dict)
    for name in network.node_index:
        model = network.model_of(name)
        by_model[model][name] = {p: instances.node_value(name, p) for p in model.parameters}
    return [Population.of(m, given, instances.size, random) for m, given in by_model.items()]


def synapse_population(instances: Instances, axons: Sequence[int], random: Any) -> Population:
    """The synapses on these axons, which must share a model."""
    network = instances.network
    model = network.models[network.axons[axons[0]].synapse or ""]
    given = {
        f"{network.axons[at]} (number {at})": {
            name: instances.synapse_value(at, name) for name in model.parameters
        }
        for at in axons
    }
    return Population.of(model, given, instances.size, random)


def spread(values: Sequence[Any], members: int) -> Any:
    """Floats, or arrays with one value per member, as one array in the order of the elements."""
    return np.concatenate([np.broadcast_to(value, members) for value in values])
