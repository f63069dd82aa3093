"""Where a network lies in a block's memory, and what that memory holds at the start."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from behavioral.batch import Integers
from behavioral.engine import RunOptions
from behavioral.engine.instances import Instances
from behavioral.engine.time_grid import nearest_steps
from behavioral.errors import SimulationError
from behavioral.jit.streams import NODE_STREAM, SYNAPSE_STREAM, stream_keys
from behavioral.model import Model
from behavioral.model.expression import evaluate, names_in
from behavioral.network.levels import wired_levels
from behavioral.numba_engine.grid import tables as t
from behavioral.numba_engine.grid.kernel import kernel_for
from behavioral.numba_engine.grid.model_code import ModelCode
from behavioral.numba_engine.grid.system_places import SystemPlaces
from behavioral.stimulus import Floats

_ELEMENTS_IN_CACHE = 5 * t.TILE
_LEAST_LANES = 8


class Layout:
    """The kernel's tables for one network. Nodes are numbered model by model."""

    def __init__(self, instances: Instances, options: RunOptions) -> None:
        self.instances, self.network = instances, instances.network
        network = self.network
        assert network.dt is not None
        self.dt = network.dt
        self.lanes = _lanes(len(network.nodes), instances.size)
        self._nodes_of = _grouped((node.model, node.name) for node in network.nodes)
        self._axons_of = _grouped((axon.synapse, k) for k, axon in enumerate(network.axons))
        synapses = [name for name in self._axons_of if name]
        self.kernel = kernel_for(
            tuple(network.models[name] for name in self._nodes_of),
            tuple(network.models[name] for name in synapses),
        )
        self._synapse_codes = dict(zip(synapses, self.kernel.synapses, strict=True))
        self.names = [name for names in self._nodes_of.values() for name in names]
        self.index = {name: k for k, name in enumerate(self.names)}
        self.size = len(self.kernel.preamble) + -len(self.kernel.preamble) % t.HEADER
        self.nodes = np.zeros(len(self.names), t.NODES)
        self.nodes["kept"][[self.index[name] for name in options.kept(network)]] = 1
        tiles, axons, (links, readers) = self._place_nodes(), self._place_axons(), self._link()
        self.probed = sorted({(n, x) for key in options.record for n, x in self._needs(key)})
        self._systems = SystemPlaces(
            instances.systems, self._locate, self.probed, self.lanes, self.size
        )
        self.size = self._systems.end + -self._systems.end % t.HEADER
        probes = np.array([self.address(*probe) for probe in self.probed], np.int64)
        self.states = {key: self.address(*key.split(".")) for key in instances.state_names}
        self.structure = tiles, self.nodes, axons, links, readers, probes, self.lanes
        self.most_per_step = (len(axons) + len(self.nodes)) * self.lanes

    def code_of(self, node: str) -> ModelCode:
        return self.kernel.nodes[self.nodes["model"][self.index[node]]]

    def _locate(self, node: str) -> tuple[int, ModelCode]:
        return int(self.nodes["at"][self.index[node]]), self.code_of(node)

    def address(self, node: str, row: str) -> int:
        at, code = self._locate(node)
        return at + code.offset(row)

    def start(self, members: Integers, seeds: Integers) -> Floats:
        """The memory of blocks whose lanes are `members`."""
        memory = aligned_zeros(len(members) // self.lanes * self.size).reshape(-1, self.size)
        memory[:, : len(self.kernel.preamble)] = self.kernel.preamble
        memory[:, t.DT] = self.dt
        memory[:, np.add.outer(self.structure[0]["at"], t.HELD_UNTIL + np.arange(t.TILE))] = np.inf
        self._systems.start(memory)
        self._start_nodes(memory, members, seeds)
        self._start_axons(memory, members, seeds)
        return memory

    def store(self, memory: Floats, at: Integers, rows: Mapping[int, Any], stride: int = 1) -> None:
        """Write rows, each of a shape that broadcasts to (len(at), members)."""
        places = np.add.outer(at, stride * np.arange(self.lanes))
        for offset, values in rows.items():
            if np.ndim(values) and np.shape(values)[-1] > 1:
                values = values.reshape(-1, len(memory), self.lanes).swapaxes(0, 1)
            memory[:, places + offset] = values

    def load(self, memory: Floats, at: Sequence[int] | Integers, stride: int = 1) -> Floats:
        """The values at addresses, as (members, len(at))."""
        places = np.add.outer(stride * np.arange(self.lanes), np.asarray(at, np.int64))
        return memory[:, places].reshape(len(memory) * self.lanes, len(at))

    def failures(self, memory: Floats) -> dict[int, str]:
        """The members in which the substeps of a node or a synapse failed, and why."""
        found = []
        for code, names in zip(self.kernel.nodes, self._nodes_of.values(), strict=True):
            if code.has_substeps:
                steps = self.load(memory, [self.address(name, "_failed_at") for name in names])
                found += [(steps[m, k], m, self._who(names[k])) for m, k in np.argwhere(steps)]
        for synapse, code in self._synapse_codes.items():
            if code.is_checked:
                axons = [self.network.axons[k] for k in self._axons_of[synapse]]
                at = self._axon_at[self._axons_of[synapse]] + code.offset("_failed_at")
                steps = self.load(memory, at, code.size)
                found += [
                    (steps[m, k], m, f"the synapse on {axons[k]}") for m, k in np.argwhere(steps)
                ]
        return {
            int(member): str(SimulationError.diverged(who, (step - 1) * self.dt))
            for step, member, who in sorted(found, reverse=True)
        }

    def _who(self, node: str) -> str:
        return next((str(s) for s in self.instances.systems if node in s.names), f"node '{node}'")

    def _start_nodes(self, memory: Floats, members: Integers, seeds: Integers) -> None:
        for code, names in zip(self.kernel.nodes, self._nodes_of.values(), strict=True):
            model = code.model
            values = {
                p: _table([self.instances.node_value(name, p) for name in names], members)
                for p in model.parameters
            }
            positions = [[self.network.node_index[name]] for name in names]
            keys = stream_keys(seeds, NODE_STREAM, positions)
            rows = code.starting_rows(values, keys, self.dt) | {
                t.HELD_UNTIL: 0.0,
                t.REFRACTORY_STEPS: self._steps(model, model.refractory_time, values),
                t.LATENCY_STEPS: self._steps(model, model.latency, values),
            }
            self.store(memory, self.nodes["at"][[self.index[name] for name in names]], rows)

    def _start_axons(self, memory: Floats, members: Integers, seeds: Integers) -> None:
        given, axons = self.instances, self.network.axons
        for synapse, chosen in self._axons_of.items():
            delays = _table([given.delays.get(k, axons[k].delay) for k in chosen], members)
            rows: dict[int, Any] = {
                t.WEIGHT: _table([given.weights.get(k, axons[k].weight) for k in chosen], members),
                t.DELAY_STEPS: nearest_steps(delays, self.dt),
            }
            if code := self._synapse_codes.get(synapse):
                values = {
                    p: _table([given.synapse_value(k, p) for k in chosen], members)
                    for p in code.model.parameters
                }
                keys = stream_keys(seeds, SYNAPSE_STREAM, np.c_[chosen])
                rows |= code.starting_rows(values, keys, self.dt)
            self.store(memory, self._axon_at[chosen], rows, self._width(synapse))

    def _steps(self, model: Model, duration: str | None, values: Mapping[str, Any]) -> Any:
        seconds = evaluate(model.expand(duration), values) if duration else 0.0
        if not np.all(seconds >= 0):
            raise SimulationError.bad_timing(f"a node of model '{model.name}'")
        return nearest_steps(seconds, self.dt)

    def _place_nodes(self) -> Any:
        tiles: list[tuple[int, ...]] = []
        per_tile = t.TILE // self.lanes
        for number, names in enumerate(self._nodes_of.values()):
            code, first = self.kernel.nodes[number], self.index[names[0]]
            model, own = code.model, self.nodes[first : first + len(names)]
            tile, place = np.divmod(np.arange(len(names)), per_tile)
            own["tile"], own["bit"] = len(tiles) + tile, place * self.lanes
            own["at"] = self.size + tile * code.size + own["bit"]
            own["model"], own["input_count"] = number, len(model.inputs)
            own["inputs"] = code.offset(model.inputs[0]) if model.inputs else 0
            own["current"] = code.offset(model.current_input) if model.current_input else 0
            for node in range(first, first + len(names), per_tile):
                alike = self._are_alike(model, names[node - first : node - first + per_tile])
                tiles.append(
                    (self.size, number, node, len(model.odes) * (not model.is_wired), alike)
                )
                self.size += code.size
        return np.array(tiles, t.TILES)

    def _are_alike(self, model: Model, names: Sequence[str]) -> bool:
        values = ([self.instances.node_value(name, p) for name in names] for p in model.parameters)
        return all(not any(map(np.ndim, row)) and len(set(row)) == 1 for row in values)

    def _place_axons(self) -> Any:
        axons, synapses = self.network.axons, list(self._synapse_codes)
        self._axon_at = np.zeros(len(axons), np.int64)
        self.axon_ranges: dict[str, tuple[int, int]] = {}
        table: list[tuple[int, ...]] = []
        for source, chosen in _grouped((axon.source, k) for k, axon in enumerate(axons)).items():
            self.axon_ranges[source] = len(table), len(table) + len(chosen)
            if source in self.index:
                ranges = self.nodes[["first_axon", "end_axon"]]
                ranges[self.index[source]] = self.axon_ranges[source]
            for k in chosen:
                axon, target = axons[k], self.index[axons[k].target]
                port = self.kernel.ports.index((self.nodes["model"][target], axon.port))
                synapse = synapses.index(axon.synapse) if axon.synapse else -1
                table.append((self.size, self._width(axon.synapse), target, port, synapse))
                self._axon_at[k] = self.size
                self.size += self._width(axon.synapse) * self.lanes
        return np.array(table, t.AXONS)

    def _width(self, synapse: str | None) -> int:
        return self._synapse_codes[synapse].size if synapse else t.SYNAPSE_VARIABLES

    def _link(self) -> tuple[Any, Integers]:
        network = self.network
        links: list[tuple[int, int]] = []
        readers: list[int] = []
        for target, wires in _grouped((wire.target, wire) for wire in network.wires).items():
            first = len(links)
            for wire in wires:
                models = network.model_of(wire.source), network.model_of(target)
                links += [
                    (self.address(wire.source, f"_level_{output}"), self.address(target, name))
                    for output, name in wired_levels(*models, wire.port)
                ]
            self.nodes[["first_link", "end_link"]][self.index[target]] = first, len(links)
        for source, targets in _grouped((w.source, w.target) for w in network.wires).items():
            fields = self.nodes[["has_levels", "first_reader", "end_reader"]]
            fields[self.index[source]] = 1, len(readers), len(readers) + len(targets)
            readers += [self.index[target] for target in targets]
        return np.array(links, t.LINKS), np.array(readers, np.int64)

    def _needs(self, key: str) -> list[tuple[str, str]]:
        """The rows from which a trace is computed."""
        node, _, variable = key.partition(".")
        rows = names_in(self.network.model_of(node).expand(variable))
        rows |= {f"_moving_{name}" for name in rows.intersection(self.code_of(node).moving_inputs)}
        return [(node, row) for row in rows]


def aligned_zeros(size: int) -> Floats:
    """Zeros that start on a cache line: a vector that straddles two loads at half the speed."""
    spare = np.zeros(size + 8)
    first = -spare.ctypes.data % 64 // 8
    return spare[first : first + size]


def _lanes(node_count: int, members: int) -> int:
    lanes = t.TILE
    while lanes >= 2 * members or (
        lanes > _LEAST_LANES and lanes * node_count > _ELEMENTS_IN_CACHE
    ):
        lanes //= 2
    return lanes


def _grouped(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    groups: dict[Any, list[Any]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def _table(values: Sequence[Any], members: Integers) -> Floats:
    """One row per value, with one column, or one per member if any value varies."""
    if all(np.ndim(value) == 0 for value in values):
        return np.array(values, float)[:, None]
    return np.array([v[members] if np.ndim(v) else np.full(len(members), v) for v in values])
