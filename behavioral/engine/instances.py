"""Instances: a network with its cells turned into models, ready for an equation engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from behavioral.batch import Batch
from behavioral.engine.base import Engine, RunOptions
from behavioral.engine.systems import System, with_systems
from behavioral.errors import InputError
from behavioral.model import Model
from behavioral.network import Network
from behavioral.stimulus import Floats


@dataclass(frozen=True, eq=False)
class Instances:
    """`size` variants of a network of models. The mappings hold only what varies."""

    network: Network
    size: int = 1
    device_noise: bool = False
    values: Mapping[str, Floats] = field(default_factory=dict)
    weights: Mapping[int, Floats] = field(default_factory=dict)
    delays: Mapping[int, Floats] = field(default_factory=dict)
    synapse_values: Mapping[tuple[int, str], Floats] = field(default_factory=dict)
    systems: tuple[System, ...] = ()

    @classmethod
    def of(
        cls, engine: Engine, network: Network, options: RunOptions, batch: Batch | None = None
    ) -> "Instances":
        """Apply the engine's calibration and conditions, the run's options and the batch."""
        values = dict(batch.values) if batch else {}
        if any(node.cell for node in network.nodes):
            network, values = _without_cells(engine, network, options, batch)
        for key in options.record:
            node, _, variable = key.partition(".")
            declared = network.model_of(node).declarations
            if variable not in declared:
                raise InputError(f"cannot record {key!r:.80}: '{node}' has {', '.join(declared)}")
        network, systems = with_systems(network)
        if batch is None:
            return cls(network, 1, options.device_noise, systems=systems)
        axons = batch.weights, batch.delays, batch.synapse_values
        return cls(network, batch.size, options.device_noise, values, *axons, systems)

    @property
    def state_names(self) -> list[str]:
        """The ``node.variable`` of every node's state, in the network's order."""
        network = self.network
        return [f"{n}.{state}" for n in network.node_index for state in network.model_of(n).states]

    def shared_values(self, model: Model, values: Mapping[str, float]) -> dict[str, float]:
        """Every parameter of a node or a synapse that has these values, before the batch's."""
        whole = {**model.defaults, **values}
        if self.device_noise and "noise" in whole:
            whole["noise"] = 1.0
        return whole

    def node_value(self, node: str, parameter: str) -> float | Floats:
        """A node's parameter: one float, or one per member."""
        shared = self.shared_values(self.network.model_of(node), self.network.node(node).values)
        return self.values.get(f"{node}.{parameter}", shared[parameter])

    def synapse_value(self, axon: int, parameter: str) -> float | Floats:
        """A parameter of the synapse on an axon: one float, or one per member."""
        own = self.network.axons[axon]
        shared = self.shared_values(self.network.models[own.synapse or ""], own.values)
        return self.synapse_values.get((axon, parameter), shared[parameter])


def _without_cells(
    engine: Engine, network: Network, options: RunOptions, batch: Batch | None
) -> tuple[Network, dict[str, Floats]]:
    from behavioral.calibration import parameter_arrays, to_models

    setting = engine.calibration, engine.conditions
    if batch is None:
        return to_models(network, *setting, options.mismatch_seed), {}
    knobs = {k: v for k, v in batch.values.items() if network.node(k.partition(".")[0]).cell}
    values = {key: column for key, column in batch.values.items() if key not in knobs}
    seeds = batch.mismatch_seeds
    if seeds is None and knobs and options.mismatch_seed is not None:
        seeds = np.full(batch.size, options.mismatch_seed)
    # Member 0 supplies the knobs that only the batch gives.
    network = replace(batch, synapse_values={}).network_of(0, network)
    if knobs or seeds is not None:
        for key, column in parameter_arrays(network, *setting, knobs, seeds).items():
            values[key] = np.ascontiguousarray(np.broadcast_to(column, batch.size), dtype=float)
    return to_models(network, *setting, options.mismatch_seed if seeds is None else None), values
