"""A network as ordinary clock-driven Brian2 objects."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from behavioral.batch import Batch
from behavioral.brian2_engine import text
from behavioral.brian2_engine.library import array_of, brian2, seeded, sum_after_resets
from behavioral.brian2_engine.pathways import InputSpikes, axon_synapses
from behavioral.brian2_engine.placement import Placement
from behavioral.brian2_engine.population import Population, spread
from behavioral.brian2_engine.text import OWN, brian_name
from behavioral.engine.drive import Drive, stimuli_by_members
from behavioral.engine.instances import Instances
from behavioral.engine.time_grid import MIDDLE, nearest_steps
from behavioral.model.expression import evaluate
from behavioral.network.levels import wired_levels
from behavioral.stimulus import Stimulus


class _Bundle(NamedTuple):
    """Wires that one Synapses object can carry."""

    source: Population
    target: Population
    level: str
    input: str
    rank: int = -1
    """That of a moving level's link."""


class BrianObjects(Placement):
    """The Brian2 objects of a network on a time grid.

    Run `network` with ``namespace={}``, after adding monitors and objects of your own;
    ``objects[name]`` is a node's subgroup. Brian2 stamps a spike with the start of the step in
    which the threshold was met: its time at the axon is one step and the node's latency later.
    """

    def __init__(
        self,
        instances: Instances,
        stimulus: Stimulus,
        batch: Batch,
        dt: float,
        noise_seed: int | None,
        closed_forms: bool,
        spare_lanes: int = 0,
        steps_wired: bool = True,
    ) -> None:
        super().__init__(instances, seeded(batch.seeds(noise_seed)), dt, closed_forms)
        wires, self._steps_wired = self._bundle_wires(), steps_wired
        self.steady_terms: dict[tuple[Population, str], list[str]] = defaultdict(list)
        """The variables that add up to each input, but for those that move between events."""
        self.moving_sums: list[Any] = []
        """The updates of those that do, in order."""
        self._at_rest = {p: {n: np.zeros(p.size) for n in p.model.inputs} for p in self.populations}
        self.groups = {each: self._group(each, list(wires)) for each in self.populations}
        self.network = brian2.Network(*self.groups.values())
        for number, (bundle, pairs) in enumerate(wires.items()):
            self.network.add(self._wire(number, bundle, pairs))
        self._batch, self._drive = batch, Drive(batch, noise_seed, dt)
        self.inputs = InputSpikes(self, stimuli_by_members(stimulus, batch), spare_lanes)
        self.network.add(*self.inputs.generators, *axon_synapses(self, self.inputs))
        self._follower: Any = None
        self.give(stimulus, 0)

    def __getitem__(self, node: str) -> Any:
        self.instances.network.node(node)
        elements = self.elements(node)
        return self.groups[self.place[node][0]][elements[0] : elements[-1] + 1]

    def give(self, stimulus: Stimulus, steps_done: int) -> None:
        """Add a stimulus, as `Run.advance` does."""
        self.inputs.give(stimuli_by_members(stimulus, self._batch), steps_done)
        self._drive.give(stimulus, steps_done * self.dt)
        self._next_change = 0.0
        self._set_currents(steps_done)
        # Only a changing current needs Python at each step, which standalone mode cannot run.
        if self._next_change < np.inf and self._follower is None:
            self._follower = brian2.NetworkOperation(self._follow, clock=self.clock, when="start")
            self.network.add(self._follower)

    def _follow(self) -> None:
        self._set_currents(int(array_of(self.clock, "timestep")[0]))

    def _set_currents(self, steps_done: int) -> None:
        middle = (steps_done + MIDDLE) * self.dt
        if middle < self._next_change:
            return
        currents, self._next_change = self._drive.at(middle), self._drive.next_change(middle)
        for population in {self.place[name][0] for name in currents}:
            amps = spread([currents.get(n, 0.0) for n in population.names], population.members)
            array_of(self.groups[population], f"{OWN}drive")[:] = amps

    def _bundle_wires(self) -> dict[_Bundle, list[tuple[str, str]]]:
        bundles = defaultdict(list)
        for wire in self.instances.network.wires:
            source, target = self.place[wire.source][0], self.place[wire.target][0]
            for output, name in wired_levels(source.model, target.model, wire.port):
                bundle = _Bundle(source, target, source.model.outputs[output], name)
                bundles[bundle].append((wire.source, wire.target))
        for names, models, links in self.instances.systems:
            for rank, start, offer, end, name in links:
                source, target = self.place[names[start]][0], self.place[names[end]][0]
                bundle = _Bundle(source, target, models[start].offers[offer], name, rank)
                bundles[bundle].append((names[start], names[end]))
        return dict(sorted(bundles.items(), key=lambda item: item[0].rank))

    def _group(self, population: Population, bundles: list[_Bundle]) -> Any:
        model = population.model
        # Brian2 lets only one Synapses object sum into a variable, so each gets a term.
        own = {
            f"{OWN}wire_{k}": each for k, each in enumerate(bundles) if each.target is population
        }
        terms = [(bundle.input, term) for term, bundle in own.items()]
        terms += [(model.current_input, f"{OWN}drive")] if model.current_input else []
        for name, term in terms:
            if term not in own or own[term].rank < 0:
                self.steady_terms[population, name].append(term)
        sums = {name: " + ".join(t for n, t in terms if n == name) for name, _ in terms}
        equations = text.equations_text(model, sums=sums)
        equations += "".join(f"{term} : {text.unit_of(model, name)}\n" for name, term in terms)
        threshold = model.threshold and text.condition_text(model.threshold)
        if model.is_wired or text.takes_runge_kutta(model, self.closed_forms):
            equations += f"{text.CROSSED} : 1\n"
            threshold = threshold and f"({threshold}) or {text.CROSSED} > 0.5"
        refractory = f"{OWN}pause"
        if model.refractory_condition:
            refractory = text.condition_text(model.refractory_condition)
        method = text.state_updater(model, "dt", self.closed_forms)
        group = brian2.NeuronGroup(
            population.size,
            equations + f"{OWN}pause : second (constant)",
            method=method if self._steps_wired or not model.is_wired else lambda *_, **__: "",
            threshold=threshold or None,
            reset=text.statements_text(model.reset) if model.threshold else None,
            refractory=refractory if model.refractory and model.threshold else False,
            clock=self.clock,
            namespace=text.NAMESPACE,
            name=f"nodes_{model.name}*",
        )
        population.assign_to(group)
        if model.on_event:
            rule = text.statements_text(model.on_event, guarded=text.held_in(model))
            group.run_regularly(rule, when="before_groups")
        if not model.is_wired and text.takes_runge_kutta(model, self.closed_forms):
            self.integrated.append((population, group, brian_name))
        # Brian2 counts the spike's own step as refractory; here the pause follows it.
        pause = (nearest_steps(population.evaluate(model.refractory_time), self.dt) + 1) * self.dt
        setattr(group, f"{OWN}pause_", pause)
        return group

    def _wire(self, number: int, bundle: _Bundle, pairs: list[tuple[str, str]]) -> Any:
        source, target, level, name, rank = bundle
        term = f"{OWN}wire_{number}"
        right = text.expression_text(source.model.expand(level), lambda n: f"{brian_name(n)}_pre")
        wires = brian2.Synapses(
            self.groups[source],
            self.groups[target],
            f"{term}_post = {right} : {text.unit_of(target.model, name)} (summed)",
            clock=self.clock,
            namespace=text.NAMESPACE,
            name="wires*",
        )
        starts, ends = (
            np.concatenate([self.elements(node) for node in side])
            for side in zip(*pairs, strict=True)
        )
        wires.connect(i=starts, j=ends)
        # Levels change last, so that spikes see them as they were before their step.
        update = sum_after_resets(wires, f"{term}_post", rank)
        self.moving_sums += [update] * (rank >= 0)
        levels = evaluate(source.model.expand(level), source.values | self._at_rest[source])
        at_rest = np.bincount(ends, np.broadcast_to(levels, source.size)[starts], target.size)
        self._at_rest[target][name] += at_rest
        setattr(self.groups[target], f"{term}_", at_rest)
        return wires
