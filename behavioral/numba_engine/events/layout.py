"""A network of models as the kernel's tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from behavioral.engine import RunOptions
from behavioral.engine.instances import Instances
from behavioral.network.levels import wired_levels
from behavioral.numba_engine.events import tables
from behavioral.numba_engine.events.programs import integrator_address, program_of
from behavioral.numba_engine.systems.plan import plan_of

_Output = tuple[int, str]
"""A node's position, and the name of a slot in its row that others read."""
_DRIVE = "the drive"


class Layout:
    """The tables of one network. Nodes come first, then synapses with state, systems and inputs."""

    def __init__(self, instances: Instances, options: RunOptions, tolerance: float) -> None:
        self.instances = instances
        self.network = network = instances.network
        self.synapses = [at for at, axon in enumerate(network.axons) if axon.synapse]
        owners = [(node.model, node.values) for node in network.nodes]
        owners += [(network.axons[at].synapse, network.axons[at].values) for at in self.synapses]
        compiled = {name: program_of(network.models[name or ""]) for name in dict(owners)}
        self.programs = [compiled[name] for name, _ in owners]
        first_input = len(owners) + len(instances.systems)
        self.index = {name: first_input + at for at, name in enumerate(network.inputs)}
        self.index |= network.node_index
        self.axon_place: dict[int, int] = {}

        self._links: list[int] = []
        self._nodes = np.zeros(first_input + len(network.inputs), tables.NODE)
        self._nodes["kept"][[self.index[name] for name in options.kept(network)]] = 1
        values = self._lay_out_rows([values for _, values in owners], tolerance)
        net_terms, input_nets = self._find_nets()
        axons, bundles = self._lay_out_axons(input_nets)
        self.arrays: dict[str, NDArray[Any]] = {
            "nodes": self._nodes,
            "values": values,
            "axons": np.array(axons, tables.AXON),
            "bundles": np.array(bundles, tables.BUNDLE),
            "levels": self._lay_out_levels(net_terms),
            "nets": self._lay_out_nets(net_terms, input_nets, axons),
            "links": np.array(self._links, np.int64),
        }

    def slot(self, key: str) -> tuple[int, int]:
        """The node and the place in its row of a ``node.variable``."""
        node, _, variable = key.partition(".")
        return self.index[node], self.programs[self.index[node]].slots[variable]

    def name_of(self, index: int) -> str:
        """A node, a synapse or a system, for a message."""
        if index >= len(self.programs):
            return str(self.instances.systems[index - len(self.programs)])
        nodes = self.network.nodes
        if index < len(nodes):
            return f"node '{nodes[index].name}'"
        return f"the synapse on {self.network.axons[self.synapses[index - len(nodes)]]}"

    def _link(self, indices: Iterable[int]) -> tuple[int, int]:
        first = len(self._links)
        self._links += indices
        return first, len(self._links)

    def _set(self, fields: str, rows: Sequence[tuple[int, ...]]) -> None:
        for field, column in zip(fields.split(), np.array(rows).T, strict=True):
            self._nodes[field][: len(rows)] = column

    def _lay_out_rows(self, given: list[Mapping[str, float]], tolerance: float) -> NDArray[Any]:
        values, starts = self._lay_out_systems(tolerance)
        rows = []
        for index, (program, own) in enumerate(zip(self.programs, given, strict=True)):
            model, slots = program.model, program.slots
            start, size = starts.get(index, len(values)), len(slots)
            alone = program.closed or model.is_wired
            if not model.is_wired:
                values += [0.0] * size + ([] if alone else program.work_area(tolerance))
                size = len(values) - start
            for name, value in self.instances.shared_values(model, own).items():
                values[start + slots[name]] = value
            rows.append(
                (
                    program.address if alone else integrator_address(),
                    *(start, size, len(model.states), len(model.inputs)),
                    *(start + slots["the latency"], start + len(slots), program.passive),
                    start + slots[_DRIVE] if model.current_input else -1,
                )
            )
        self._set("function row size states inputs timing work pulls drive", rows)
        # A node is observed at the start of the scratch, and each system in a place of its own.
        largest = max(row[2] for row in rows)
        self._nodes["copy"] += largest
        self.scratch_size = largest + sum(len(plan.block) for plan in self._plans)
        return np.array(values)

    def _lay_out_systems(self, tolerance: float) -> tuple[list[float], dict[int, int]]:
        """The systems' memory, and where in it the row of each member starts."""
        values: list[float] = []
        starts: dict[int, int] = {}
        self._plans = [plan_of(s.models, s.links, tolerance) for s in self.instances.systems]
        for number, plan in enumerate(self._plans):
            members = [self.index[name] for name in self.instances.systems[number].names]
            index, row = len(self.programs) + number, len(values) + 1
            values += plan.block
            starts |= {member: row + at for member, at in zip(members, plan.rows, strict=True)}
            self._nodes["system"][members] = index
            models = {member: self.programs[member].model for member in members}
            attentive = self._link(k for k, m in models.items() if m.threshold or m.on_event)
            fields = ["function", "row", "size", "work", "copy", "first_member", "end_member"]
            places = row, len(plan.block) - 1, row + plan.order, row
            self._nodes[fields][index] = (integrator_address(), *places, *attentive)
        return values, starts

    def _find_nets(self) -> tuple[list[tuple[_Output, ...]], list[dict[str, int]]]:
        """The terms of each net, and for each node the net of each input."""
        terms: dict[tuple[int, str], list[_Output]] = defaultdict(list)
        for wire in self.network.wires:
            source, target = self.index[wire.source], self.index[wire.target]
            models = self.programs[source].model, self.programs[target].model
            for output, name in wired_levels(*models, wire.port):
                terms[target, name].append((source, f"output {output}"))
        nets: dict[tuple[_Output, ...], int] = {}
        input_nets = []
        for index, program in enumerate(self.programs):
            if program.model.current_input:
                terms[index, program.model.current_input].append((index, _DRIVE))
            sums = {name: tuple(terms[index, name]) for name in program.model.inputs}
            input_nets.append({name: nets.setdefault(s, len(nets)) for name, s in sums.items()})
        self._set("first_input", [self._link(own.values())[:1] for own in input_nets])
        return list(nets), input_nets

    def _lay_out_axons(self, input_nets: list[dict[str, int]]) -> tuple[list[Any], list[Any]]:
        network, varied = self.network, self.instances.delays
        synapse_node = {at: len(network.nodes) + k for k, at in enumerate(self.synapses)}
        keys = [
            (self.index[axon.source], axon.delay, at if at in varied else -1)
            for at, axon in enumerate(network.axons)
        ]
        axons: list[Any] = []
        bundles: list[Any] = []
        sources = []
        order = sorted(range(len(keys)), key=keys.__getitem__)
        for (source, delay, _), group in groupby(order, keys.__getitem__):
            members = list(group)
            for first in range(0, len(members), tables.AXONS_PER_BUNDLE):
                part = members[first : first + tables.AXONS_PER_BUNDLE]
                for bit, at in enumerate(part):
                    axon = network.axons[at]
                    target = self.index[axon.target]
                    program = self.programs[target]
                    guard = None if axon.synapse else program.guards[axon.port]
                    self.axon_place[at] = len(axons)
                    axons.append(
                        (
                            *(target, program.ops[axon.port], synapse_node.get(at, -1)),
                            input_nets[target][guard] if guard else -1,
                            *(len(bundles), 1 << bit, axon.weight),
                        )
                    )
                bundles.append((len(axons) - len(part), len(axons), 0, delay))
                sources.append(source)
        ends = np.searchsorted(sources, np.arange(len(self._nodes) + 1))
        self._nodes["first_bundle"], self._nodes["end_bundle"] = ends[:-1], ends[1:]
        return axons, bundles

    def _lay_out_levels(self, net_terms: list[tuple[_Output, ...]]) -> NDArray[Any]:
        readers: dict[_Output, list[int]] = defaultdict(list)
        for net, terms in enumerate(net_terms):
            for output in terms:
                readers[output].append(net)
        outputs = sorted(readers)
        self._level_index = {output: at for at, output in enumerate(outputs)}
        ends = np.searchsorted([node for node, _ in outputs], np.arange(len(self._nodes) + 1))
        self._nodes["first_level"], self._nodes["end_level"] = ends[:-1], ends[1:]
        rows = self._nodes["row"].tolist()
        levels = [
            (rows[node] + self.programs[node].slots[name], *self._link(readers[node, name]), 0.0)
            for node, name in outputs
        ]
        return np.array(levels, tables.LEVEL)

    def _lay_out_nets(
        self, net_terms: list[tuple[_Output, ...]], input_nets: list[dict[str, int]], axons: Any
    ) -> NDArray[Any]:
        listeners: list[list[int]] = [[] for _ in net_terms]
        for index, nets in enumerate(input_nets):
            for net in () if self.programs[index].passive else nets.values():
                listeners[net].append(index)
        by_net: list[list[int]] = [[] for _ in net_terms]
        by_node: list[list[int]] = [[] for _ in self.programs]
        for place, (target, _, _, guard, *_) in enumerate(axons):
            if guard >= 0:
                by_net[guard].append(place)
                by_node[target].append(place)
        self._set("first_guarded end_guarded", [self._link(guarded) for guarded in by_node])
        rows = [
            (
                *self._link(map(self._level_index.__getitem__, terms)),
                *self._link(nodes),
                *self._link(guarded),
                0.0,
            )
            for terms, nodes, guarded in zip(net_terms, listeners, by_net, strict=True)
        ]
        return np.array(rows, tables.NET)
