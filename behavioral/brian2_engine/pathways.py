"""Axons and input spikes as clock-driven Brian2 objects."""

from collections import defaultdict
from typing import Any

import numpy as np

from behavioral.batch import Integers
from behavioral.brian2_engine import text
from behavioral.brian2_engine.library import brian2
from behavioral.brian2_engine.placement import Placement
from behavioral.brian2_engine.population import spread, synapse_population
from behavioral.brian2_engine.text import OWN, brian_name
from behavioral.engine.time_grid import nearest_steps
from behavioral.errors import UnsupportedError
from behavioral.model import Model
from behavioral.stimulus import Stimulus


class InputSpikes:
    """One generator neuron per input axon and member, which fires in the step of arrival.

    A Brian2 neuron fires once a step at most, so each has as many `lanes` as spikes coincide.
    """

    def __init__(
        self, objects: Placement, stimuli: list[tuple[Stimulus, Integers]], spare_lanes: int
    ) -> None:
        self._objects = objects
        network = objects.instances.network
        axons = [at for at, axon in enumerate(network.axons) if axon.source in network.inputs]
        self.first = {at: k * objects.instances.size for k, at in enumerate(axons)}
        self._waiting = np.empty((2, 0), np.int64)
        self.lanes = int(_ranks(self._arrivals(stimuli, 0)).max(initial=0)) + 1 + spare_lanes
        self.generators = []
        if axons:
            size = len(axons) * objects.instances.size * self.lanes
            self.generators.append(
                brian2.SpikeGeneratorGroup(
                    size, [], [] * brian2.second, clock=objects.clock, when="start", name="inputs*"
                )
            )

    def give(self, stimuli: list[tuple[Stimulus, Integers]], steps_done: int) -> None:
        """Add spikes to those that have not arrived yet."""
        later = self._waiting[:, self._waiting[1] > steps_done]
        self._waiting = np.hstack([later, self._arrivals(stimuli, steps_done)])
        neurons, steps = self._waiting
        lanes = _ranks(self._waiting)
        if lanes.max(initial=0) >= self.lanes:
            raise UnsupportedError(
                f"brian2 was started for at most {self.lanes} spikes per input and step: "
                "give the densest stimulus first, or use a smaller dt"
            )
        for generator in self.generators:
            times = (steps - 1) * self._objects.dt * brian2.second
            generator.set_spikes(neurons * self.lanes + lanes, times)

    def _arrivals(self, stimuli: list[tuple[Stimulus, Integers]], steps_done: int) -> Integers:
        """The neuron (before lanes) and the step of every arrival, as two rows."""
        instances, dt = self._objects.instances, self._objects.dt
        parts = [np.empty((2, 0), np.int64)]
        for at, first in self.first.items():
            axon = instances.network.axons[at]
            delays = nearest_steps(
                spread([instances.delays.get(at, axon.delay)], instances.size), dt
            )
            for stimulus, members in stimuli:
                stamps = nearest_steps(stimulus.spikes.get(axon.source, np.empty(0)), dt)
                steps = np.maximum(delays[members, None] + stamps, steps_done + 1)
                parts.append(np.stack([np.repeat(first + members, len(stamps)), steps.ravel()]))
        return np.hstack(parts)


def _ranks(arrivals: Integers) -> Integers:
    """For each arrival, how many equal ones precede it."""
    _, kind, counts = np.unique(arrivals, axis=1, return_inverse=True, return_counts=True)
    ranks = np.empty(arrivals.shape[1], np.int64)
    order = np.argsort(kind.ravel(), kind="stable")
    ranks[order] = np.arange(len(ranks)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks


def axon_synapses(objects: Placement, inputs: InputSpikes) -> list[Any]:
    """One Synapses object for each kind of axon."""
    kinds = defaultdict(list)
    for at, axon in enumerate(objects.instances.network.axons):
        source = objects.place[axon.source][0] if axon.source in objects.place else None
        kinds[source, objects.place[axon.target][0], axon.port, axon.synapse].append(at)
    return [_synapses(objects, inputs, axons) for axons in kinds.values()]


def _synapses(objects: Placement, inputs: InputSpikes, chosen: list[int]) -> Any:
    instances, size = objects.instances, objects.instances.size
    axons = {at: instances.network.axons[at] for at in chosen}
    first = axons[chosen[0]]
    external = first.source not in objects.place
    target = objects.place[first.target][0]
    model = instances.network.models[first.synapse] if first.synapse else None
    lanes = inputs.lanes if external else 1
    if model and lanes > 1:
        raise UnsupportedError(
            f"on a grid, brian2 cannot give {first}, which has state, two spikes in one step"
        )
    equations, rule = _synapse_text(model, target.model, first.port, objects.closed_forms)
    synapses = brian2.Synapses(
        inputs.generators[0] if external else objects.groups[objects.place[first.source][0]],
        objects.groups[target],
        equations,
        on_pre=rule,
        method="rk4",
        clock=objects.clock,
        namespace=text.NAMESPACE,
        name=f"axons_{first.port}*",
    )
    # Brian2's default, between threshold and reset, loses what arrives in the step of a spike.
    synapses.pre.when = "before_thresholds"
    ends = np.concatenate([objects.elements(axon.target) for axon in axons.values()])
    if external:
        starts = np.concatenate([inputs.first[at] + np.arange(size) for at in axons])
        synapses.connect(
            i=(starts[:, None] * lanes + np.arange(lanes)).ravel(), j=ends.repeat(lanes)
        )
    else:
        source = objects.place[first.source][0]
        starts = np.concatenate([objects.elements(axon.source) for axon in axons.values()])
        synapses.connect(i=starts, j=ends)
        delays = spread([instances.delays.get(at, axon.delay) for at, axon in axons.items()], size)
        steps = nearest_steps(source.evaluate(source.model.latency)[starts], objects.dt)
        # The pathway runs before the threshold, so it meets each spike one step late.
        synapses.delay_ = np.maximum(steps + nearest_steps(delays, objects.dt) - 1, 0) * objects.dt
    weights = spread([instances.weights.get(at, axon.weight) for at, axon in axons.items()], size)
    setattr(synapses, f"{OWN}weight_", weights.repeat(lanes).astype(float))
    if model:
        population = synapse_population(instances, chosen, objects.random)
        population.assign_to(synapses, _on_axon)
        if model.odes and not (objects.closed_forms and model.advance):
            objects.integrated.append((population, synapses, _on_axon))
    return synapses


def _on_axon(name: str) -> str:
    return f"{OWN}w" if name == "w" else f"{OWN}axon_{name}_0"


def _synapse_text(
    model: Model | None, target: Model, port: str, closed_forms: bool
) -> tuple[str, str]:
    def on_target(name: str) -> str:
        local = f"{OWN}w" if name == "w" else f"{OWN}local_{name}_0"
        return f"{brian_name(name)}_post" if name in target.declarations else local

    equations, rule = f"{OWN}weight : 1 (constant)\n", [f"{OWN}w = {OWN}weight"]
    if model:
        jumps = closed_forms and bool(model.advance)
        equations += text.equations_text(model, _on_axon, ode_flag="" if jumps else "clock-driven")
        if jumps:
            equations += f"{OWN}last : second\n"
            rule.append(f"{OWN}elapsed = t + dt - {OWN}last")
            rule += [text.advance_text(model, f"{OWN}elapsed", _on_axon), f"{OWN}last = t + dt"]
        rule += [text.statements_text(own, _on_axon) for own in model.on_spike.values()]
    return equations, "\n".join([*rule, text.statements_text(target.on_spike[port], on_target)])
