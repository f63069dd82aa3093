"""All the nodes and synapses of a run with no grid, at one common time."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from behavioral.brian2_engine.dynamics import Dynamics
from behavioral.brian2_engine.event_group import EventGroup
from behavioral.brian2_engine.library import brian2, read
from behavioral.brian2_engine.population import node_populations, synapse_population
from behavioral.brian2_engine.step_control import StalledError, StepControl
from behavioral.brian2_engine.text import brian_name
from behavioral.brian2_engine.wired_dynamics import WiredDynamics
from behavioral.engine.instances import Instances
from behavioral.errors import SimulationError
from behavioral.model import NEVER
from behavioral.network.levels import wired_levels

_Place = tuple[EventGroup, int]


class EventNodes:
    """Steps the groups together, and carries spikes and levels into them."""

    def __init__(
        self, instances: Instances, random: Any, tolerance: float, closed_forms: bool
    ) -> None:
        self._network = network = instances.network
        self.now = 0.0
        clock = brian2.Clock(brian2.second)
        self._groups = [
            EventGroup(each, closed_forms, clock) for each in node_populations(instances, random)
        ]
        self._place = {n: (g, k) for g in self._groups for k, n in enumerate(g.population.names)}
        self._synapse: dict[int, _Place] = {}
        for name in dict.fromkeys(axon.synapse for axon in network.axons if axon.synapse):
            axons = [at for at, axon in enumerate(network.axons) if axon.synapse == name]
            group = EventGroup(synapse_population(instances, axons, random), closed_forms, clock)
            self._groups.append(group)
            self._synapse |= {at: (group, k) for k, at in enumerate(axons)}
        wired = [group for group in self._groups if group.model.is_wired]
        alone = [Dynamics(g) for g in self._groups if not (g.closed or g.model.is_wired)]
        self._wired = WiredDynamics(wired, instances.systems) if wired else None
        self._steppers = [StepControl(d, tolerance) for d in (*alone, self._wired) if d]
        self._controls = {g: each for each in self._steppers for g in each.dynamics.groups}
        self._system_of = {self._place[n]: s.names for s in instances.systems for n in s.names}
        self._drives = {g: np.zeros(g.population.size) for g in self._groups}
        self._wires = self._bundle_wires()
        self._touched: dict[EventGroup, list[int]] = defaultdict(list)
        self._levels_changed = True
        self._couple()
        for group in self._groups:
            group.settle(range(group.population.size))
            group.survey()
            self._touch(group, range(group.population.size))
        self.publish()

    def read(self, key: str) -> float:
        """The present value of a ``node.variable``."""
        node, _, variable = key.partition(".")
        group, element = self._place[node]
        return float(read(group.group, brian_name(variable))[element])

    def set_currents(self, currents: Mapping[str, float]) -> None:
        """Change stimulus currents, with effect from the next `publish`."""
        for name, amps in currents.items():
            group, element = self._place[name]
            self._drives[group][element] = amps
        self._levels_changed = True

    def step_towards(self, stop: float) -> None:
        """Take one step, which ends at `stop` or at the first thing to happen before it."""
        for group in self._groups:
            stop = min(stop, group.crossing.min(), group.free_at.min())
        step = longest = stop - self.now
        for control in self._steppers:
            try:
                step = control.plan(step)
            except StalledError as stalled:
                who = control.dynamics.name_of(stalled.element)
                raise SimulationError.diverged(who, self.now) from None
        self.now = float(stop if step == longest else min(self.now + step, stop))
        for control in self._steppers:
            control.take(step)
        for group in self._groups:
            if group in self._controls:
                self._touched[group] += []
            elif group.model.odes:
                group.integrate(step)
            if (freed := np.flatnonzero(group.free_at <= self.now)).size:
                group.free[freed], group.free_at[freed] = True, np.inf
                self._touch(group, freed.tolist())

    def deliver(self, axons: Sequence[int]) -> None:
        """Apply the spikes that arrive now. An element takes one in each pass."""
        passes: dict[int, list[int]] = defaultdict(list)
        seen: Counter[str] = Counter()
        for at in axons:
            target = self._network.axons[at].target
            passes[seen[target]].append(at)
            seen[target] += 1
        for chosen in passes.values():
            batches: dict[tuple[EventGroup, str], list[int]] = defaultdict(list)
            for at in chosen:
                axon = self._network.axons[at]
                group, element = self._place[axon.target]
                group.weight[element] = self._weight_of(at)
                batches[group, axon.port].append(element)
            for (group, port), elements in batches.items():
                group.apply(f"port_{port}", np.array(elements))
                self._touch(group, elements)

    def fire(self) -> list[tuple[str, float]]:
        """Reset every node whose threshold is met; return their names and latencies."""
        self._look()
        fired = []
        for group in self._groups:
            if (due := np.flatnonzero(group.crossing <= self.now)).size:
                group.apply("fire", due)
                pausing = due[group.pause[due] > 0]
                group.free[pausing], group.free_at[pausing] = False, self.now + group.pause[pausing]
                self._touch(group, due.tolist())
                fired += [(group.population.names[k], float(group.latency[k])) for k in due]
        return fired

    def publish(self) -> bool:
        """Give the inputs their new levels; return whether any changed."""
        if not self._levels_changed:
            return False
        changed = False
        for (group, name), terms in self._wires.items():
            total = self._drives[group] * (name == group.model.current_input)
            for (source, output), (starts, ends) in terms.items():
                total = total + np.bincount(ends, source.levels[output][starts], len(total))
            steady = (self._wired.steady if self._wired else {}).get(
                (group, name), group.variables[name]
            )
            if (different := np.flatnonzero(total != steady)).size:
                steady[:] = total
                self._touch(group, different.tolist())
                changed = True
        self._levels_changed = False
        return changed

    def _bundle_wires(self) -> dict[tuple[EventGroup, str], dict[tuple[EventGroup, str], Any]]:
        """For each input of each group, the elements that each output of each group joins."""
        pairs: dict[Any, Any] = {(g, n): {} for g in self._groups for n in g.model.inputs}
        for wire in self._network.wires:
            (source, start), (target, end) = self._place[wire.source], self._place[wire.target]
            for output, name in wired_levels(source.model, target.model, wire.port):
                pairs[target, name].setdefault((source, output), []).append((start, end))
        return {key: {k: np.array(v).T for k, v in terms.items()} for key, terms in pairs.items()}

    def _weight_of(self, axon: int) -> float:
        if axon not in self._synapse:
            return self._network.axons[axon].weight
        group, element = self._synapse[axon]
        group.weight[element] = self._network.axons[axon].weight
        group.apply(f"port_{next(iter(group.model.on_spike))}", np.array([element]))
        self._touch(group, [element])
        return float(group.weight[element])

    def _touch(self, group: EventGroup, elements: Sequence[int]) -> None:
        self._touched[group] += elements
        self._levels_changed |= bool(group.levels)
        if group in self._controls:
            self._controls[group].moving[0 if group.model.is_wired else list(elements)] = True

    def _couple(self) -> None:
        if self._wired:
            self._wired.couple()

    def _settle_systems(self) -> None:
        """An event at one member of a system is an event at all of them."""
        wired = [(g, k) for g, own in self._touched.items() if g.model.is_wired for k in own]
        for names in {id(self._system_of[at]): self._system_of[at] for at in wired}.values():
            for group, element in map(self._place.__getitem__, names):
                self._touched[group].append(element)
        if wired:
            self._couple()

    def _look(self) -> None:
        """Find the next crossing of the elements that something has happened to."""
        self._settle_systems()
        for group, elements in self._touched.items():
            group.settle(elements)
        if any(g.model.is_wired and g.model.on_event and own for g, own in self._touched.items()):
            self._couple()
        for group, elements in self._touched.items():
            group.survey()
            if (freed := ~group.free & (group.released > 0)).any():
                group.free[freed] = True
                self._touch(group, np.flatnonzero(freed).tolist())
                group.settle(elements)
                group.survey()
            for name in group.model.odes:
                if not (finite := np.isfinite(group.variables[name])).all():
                    culprit = group.population.names[int(np.argmin(finite))]
                    raise SimulationError.diverged(f"node '{culprit}'", self.now)
            wait = np.where(group.met, 0.0, np.inf)
            if group.watched and group.closed:
                coming = (group.wait > -1e-15) & (group.wait < NEVER)
                wait = np.minimum(wait, np.where(coming, np.maximum(group.wait, 0), np.inf))
            chosen = elements if group.closed else slice(None)
            group.crossing[chosen] = np.where(group.free, self.now + wait, np.inf)[chosen]
        self._touched.clear()
