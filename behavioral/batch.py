"""Batch: many variants of one network, described and answered by arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from behavioral.errors import InputError, SimulationError
from behavioral.network import Network
from behavioral.recording import Recording
from behavioral.stimulus import Current, Floats, Stimulus

Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Batch:
    """What differs between members. Every array has one entry per member."""

    values: Mapping[str, Any] = field(default_factory=dict)
    """Knobs or parameters, by ``node.name``."""
    weights: Mapping[int, Any] = field(default_factory=dict)
    """By position in `Network.axons`."""
    delays: Mapping[int, Any] = field(default_factory=dict)
    synapse_values: Mapping[tuple[int, str], Any] = field(default_factory=dict)
    """By (position in `Network.axons`, parameter)."""
    currents: Mapping[str, Any] = field(default_factory=dict)
    """A constant stimulus current into a node, from time 0."""
    noise_scales: Any = None
    """A factor on the sigma of every Noise."""
    noise_seeds: Any = None
    """Members with equal seeds share their draws. By default member k has `noise_seed` + k."""
    mismatch_seeds: Any = None
    stimuli: Sequence[Stimulus] = ()
    """Added to the run's stimulus: one per member, or chosen by `stimulus_index`."""
    stimulus_index: Any = None
    size: int = 0
    """Follows from the arrays; give it only when there are none."""

    def __post_init__(self) -> None:
        sizes = {"size": self.size} if self.size else {}

        def column(label: str, values: Any, kind: type) -> Any:
            array: Any = np.ascontiguousarray(values, dtype=kind)
            if array.ndim != 1 or not np.isfinite(array).all():
                raise InputError(f"batch {label} must be a flat array of finite numbers")
            if (kind is np.int64 or label.startswith(("delays", "noise"))) and (array < 0).any():
                raise InputError(f"batch {label} must be at least 0, got {array.min()}")
            sizes[label] = len(array)
            return array

        for name in ("values", "weights", "delays", "synapse_values", "currents"):
            given = getattr(self, name).items()
            object.__setattr__(self, name, {k: column(f"{name}[{k}]", v, float) for k, v in given})
        if self.stimuli and self.stimulus_index is None:
            object.__setattr__(self, "stimulus_index", np.arange(len(self.stimuli)))
        for name in ("noise_scales", "noise_seeds", "mismatch_seeds", "stimulus_index"):
            if getattr(self, name) is not None:
                kind = float if name == "noise_scales" else np.int64
                object.__setattr__(self, name, column(name, getattr(self, name), kind))
        if len(set(sizes.values())) != 1 or min(sizes.values()) < 1:
            raise InputError(f"a batch needs arrays of one length, at least 1; got {sizes}")
        if self.stimulus_index is not None and self.stimulus_index.max() >= len(self.stimuli):
            raise InputError(f"batch stimulus_index must be below {len(self.stimuli)}")
        object.__setattr__(self, "size", min(sizes.values()))

    def check(self, network: Network) -> None:
        """Raise if the batch names a node, an axon or a value that the network lacks."""
        for key in self.values:
            node = network.node(key.partition(".")[0])
            if not key.partition(".")[2]:
                raise InputError(f"batch values are named 'node.name', got '{node.name}'")
        for index in (*self.weights, *self.delays, *(key[0] for key in self.synapse_values)):
            if not 0 <= index < len(network.axons):
                raise InputError(f"batch names axon {index}; the network has {len(network.axons)}")
        for at, column in (*self.weights.items(), *self.delays.items()):
            axon = network.axons[at]
            if network.node(axon.target).cell and (column != column[0]).any():
                raise InputError(f"batch varies {axon}, but a conductor has no weight or delay")
        self.network_of(0, network)

    def check_stimuli(self, network: Network, shared: Stimulus, dt: float | None = None) -> None:
        """Raise unless the network can take all that any member is given."""
        constant = Stimulus(currents=[Current.constant(name, 0) for name in self.currents])
        for stimulus in (shared, constant, *self.stimuli):
            stimulus.check(network, dt)

    def network_of(self, member: int, network: Network) -> Network:
        """The network with one member's values."""
        if not (self.values or self.weights or self.delays or self.synapse_values):
            return network
        nodes, axons = list(network.nodes), list(network.axons)
        for key, column in self.values.items():
            name, _, value = key.partition(".")
            at = network.node_index[name]
            nodes[at] = replace(nodes[at], values={**nodes[at].values, value: column[member]})
        for at, column in self.weights.items():
            axons[at] = replace(axons[at], weight=float(column[member]))
        for at, column in self.delays.items():
            axons[at] = replace(axons[at], delay=float(column[member]))
        for (at, value), column in self.synapse_values.items():
            axons[at] = replace(axons[at], values={**axons[at].values, value: column[member]})
        return replace(network, nodes=nodes, axons=axons)

    def stimulus_of(self, member: int, shared: Stimulus) -> Stimulus:
        """The shared stimulus with one member's additions."""
        whole = shared + self.stimuli[self.stimulus_index[member]] if self.stimuli else shared
        scale = 1.0 if self.noise_scales is None else self.noise_scales[member]
        constant = [Current.constant(name, amps[member]) for name, amps in self.currents.items()]
        noise = [replace(noise, sigma=noise.sigma * scale) for noise in whole.noise]
        return Stimulus(whole.spikes, [*whole.currents, *constant], noise)

    def seeds(self, noise_seed: int | None) -> Integers:
        """Each member's noise seed."""
        if self.noise_seeds is not None:
            return np.asarray(self.noise_seeds)
        return (noise_seed or 0) + np.arange(self.size)


@dataclass(frozen=True, eq=False)
class BatchRecording:
    """The results of a batch, as arrays whose first axis is the member."""

    stop: float
    nodes: tuple[str, ...]
    outputs: tuple[str, ...]
    counts: Integers
    """Spikes per (member, node). A failed member has those up to its failure."""
    failures: Mapping[int, str] = field(default_factory=dict)
    """Why each failed member failed."""
    kept: tuple[str, ...] = ()
    """The nodes whose spike times were kept."""
    spike_members: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    spike_nodes: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    spike_times: Floats = field(default_factory=lambda: np.empty(0))
    """One entry per kept spike, grouped by rising member; each node's times rise."""
    times: Floats = field(default_factory=lambda: np.empty(0))
    traces: Mapping[str, Floats] = field(default_factory=dict)
    final: Mapping[str, Floats] = field(default_factory=dict)
    energy: Floats | None = None
    units: Mapping[str, str] = field(default_factory=dict)

    @property
    def ok(self) -> NDArray[np.bool_]:
        """Which members ran to the end."""
        return ~np.isin(np.arange(len(self)), list(self.failures))

    def count(self, node: str) -> Integers:
        """Each member's number of spikes at one node."""
        if node not in self.nodes:
            raise InputError(f"the network has no node {node!r:.60}")
        return self.counts[:, self.nodes.index(node)]

    def spikes_of(self, node: str) -> tuple[Integers, Floats]:
        """The member and the time of every spike of one node."""
        if node not in self.kept:
            raise InputError(f"the spike times of {node!r:.60} were not kept: use keep='all'")
        chosen = self.spike_nodes == self.nodes.index(node)
        return self.spike_members[chosen], self.spike_times[chosen]

    def __len__(self) -> int:
        return len(self.counts)

    def __iter__(self) -> Iterator[Recording]:
        return (self[member] for member in range(len(self)))

    def __getitem__(self, member: int) -> Recording:
        member = range(len(self))[member]
        if member in self.failures:
            raise SimulationError(f"member {member} failed: {self.failures[member]}")
        own = slice(*np.searchsorted(self.spike_members, [member, member + 1]))
        trains = split_by_node(self.spike_nodes[own], self.spike_times[own], len(self.nodes))
        by_name = dict(zip(self.nodes, trains, strict=True))
        return Recording(
            stop=self.stop,
            outputs=self.outputs,
            spikes={name: by_name[name] for name in self.kept},
            counts=dict(zip(self.nodes, self.counts[member].tolist(), strict=True)),
            times=self.times,
            traces={name: values[member] for name, values in self.traces.items()},
            final={name: float(values[member]) for name, values in self.final.items()},
            energy=None if self.energy is None else float(self.energy[member]),
            units=self.units,
        )

    @classmethod
    def gather(
        cls, network: Network, stop: float, results: Sequence[Recording | str]
    ) -> "BatchRecording":
        """Collect single runs; a string is the reason why that member failed."""
        nodes = tuple(network.node_index)
        done = {k: result for k, result in enumerate(results) if isinstance(result, Recording)}
        sample = next(iter(done.values()), Recording(stop, {}))
        counts = np.zeros((len(results), len(nodes)), np.int64)
        traces = {key: np.full((len(results), len(sample.times)), np.nan) for key in sample.traces}
        final = {key: np.full(len(results), np.nan) for key in sample.final}
        energy = None if sample.energy is None else np.full(len(results), np.nan)
        trains = [(0, 0, np.empty(0))]
        for member, result in done.items():
            counts[member] = [result.counts.get(name, 0) for name in nodes]
            trains += [(member, network.node_index[n], t) for n, t in result.spikes.items()]
            for key, rows in traces.items():
                rows[member] = np.interp(sample.times, result.times, result.traces[key])
            for key, column in final.items():
                column[member] = result.final[key]
            if energy is not None:
                energy[member] = result.energy
        members, positions, times = zip(*trains, strict=True)
        lengths = [len(train) for train in times]
        return cls(
            stop=stop,
            nodes=nodes,
            outputs=tuple(network.outputs),
            counts=counts,
            failures={k: result for k, result in enumerate(results) if isinstance(result, str)},
            kept=tuple(sample.spikes),
            spike_members=np.repeat(members, lengths),
            spike_nodes=np.repeat(positions, lengths),
            spike_times=np.concatenate(times),
            times=sample.times,
            traces=traces,
            final=final,
            energy=energy,
        )


def split_by_node(nodes: Integers, times: Floats, node_count: int) -> list[Floats]:
    """One array of times per node, each in its original order."""
    ordered = times[np.argsort(nodes, kind="stable")]
    ends = np.cumsum(np.bincount(nodes, minlength=node_count)).tolist()
    return [ordered[start:end] for start, end in zip([0, *ends], ends, strict=False)]
