"""The groups of all wired nodes as one set of equations, whose parts Brian2's code works out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from behavioral.brian2_engine.dynamics import Dynamics
from behavioral.brian2_engine.event_group import EventGroup
from behavioral.engine.systems import System
from behavioral.model.features import RESOLUTION, ROUGH
from behavioral.model.formula import evaluate_lines
from behavioral.stimulus import Floats

_NUDGE = 1e-3
"""The share of a step over which the slope of a moving input is taken."""


class WiredDynamics:
    """As `Dynamics`, with one column for each member of a batch."""

    def __init__(self, groups: Sequence[EventGroup], systems: Sequence[System]) -> None:
        self.groups, self._systems = list(groups), systems
        self._parts = [Dynamics(group) for group in groups]
        self._members = members = groups[0].population.members
        self.watched = any(part.watched for part in self._parts)
        self.has_features = any(part.has_features for part in self._parts)
        self.memory = self._joined([np.broadcast_to(p.memory, p.shape) for p in self._parts])
        self.shape = self.memory.shape
        self._ends = np.cumsum([part.shape[0] * part.shape[1] // members for part in self._parts])
        self.steady = {
            (group, name): np.zeros(group.population.size)
            for group in groups
            for name in group.model.moving[len(group.model.odes) :]
        }
        """The part of each moving input that changes only at events."""
        place = {n: (g, k * members) for g in groups for k, n in enumerate(g.population.names)}
        pairs: dict[tuple[Any, ...], list[tuple[int, int]]] = defaultdict(list)
        for system in systems:
            for link in system.links:
                (source, start), (target, end) = (place[system.names[k]] for k in link[1::2])
                key = link.rank, source, link.offer, target, link.input
                pairs[key] += [(start + k, end + k) for k in range(members)]
        self._links: list[tuple[Any, ...]] = [
            (*key, *np.array(pairs[key]).T) for key in sorted(pairs, key=lambda k: k[0])
        ]

    def name_of(self, element: int) -> str:
        """The system that holds the fastest variable, for a message."""
        state = self.state()
        speeds = np.nan_to_num(abs(self.slopes(state)) / self.scales(state, state * 0), nan=np.inf)
        names = [n for g in self.groups for _ in g.model.odes for n in g.population.names]
        culprit = names[int(np.argmax(speeds[:, element]))]
        return next(str(system) for system in self._systems if culprit in system.names)

    def couple(self) -> None:
        """Work out every moving input from the present state."""
        for (group, name), steady in self.steady.items():
            group.variables[name][:] = steady
        asked: Any = None
        for rank, source, offer, target, name, starts, ends in self._links:
            if asked != (rank, source):
                source.offer()
                asked = rank, source
            total = target.variables[name]
            total += np.bincount(ends, source.offers[offer][starts], len(total))

    def state(self) -> Floats:
        return self._joined([part.state() for part in self._parts])

    def restore(self, state: Floats) -> None:
        for part, own in self._split(state):
            part.restore(own)
        self.couple()

    def after(self, state: Floats, step: float) -> Floats:
        first = self.slopes(state)
        second = self.slopes(state + step / 2 * first)
        third = self.slopes(state + step / 2 * second)
        return state + step / 6 * (first + 2 * (second + third) + self.slopes(state + step * third))

    def slopes(self, state: Floats) -> Floats:
        self.restore(state)
        return self._joined([group.slopes() for group in self.groups])

    def scales(self, state: Floats, peaks: Floats) -> Floats:
        self.restore(state)
        return self._joined([part.scales(part.state(), own) for part, own in self._split(peaks)])

    def rough(self, start: Floats, end: Floats, scale: Floats, step: float) -> Any:
        early, late, brief = self.slopes(start), self.slopes(end), _NUDGE * step
        # An input that jumps would make every step rough, however short.
        moved = (np.maximum(abs(end - start), step * abs(early)) > RESOLUTION * scale).any(axis=0)
        points = map(self._moving_at, (start, start + brief * early, end - brief * late, end))
        rough = np.zeros(self._members, bool)
        for (part, sizes), first, second, third, last in zip(
            self._split(scale), *points, strict=True
        ):
            if not part.has_features:
                continue
            known = part.group.population.values | part.group.variables | {"_step": step}
            for k, name in enumerate(part.group.model.moving):
                known[f"_start_{name}"] = first[name]
                known[f"_scale_{name}"] = sizes[k] if k < len(sizes) else abs(last[name])
                known[f"_early_{name}"] = (second[name] - first[name]) / brief
                known[f"_late_{name}"] = (last[name] - third[name]) / brief
            found = evaluate_lines(part.roughness, known)[ROUGH]
            rough |= np.reshape(found, (-1, self._members)).any(axis=0)
        return rough & moved

    def margins(self, state: Floats) -> Floats:
        self.restore(state)
        return self._joined([part.margins(part.state()) for part in self._parts if part.watched])

    def _moving_at(self, state: Floats) -> list[Mapping[str, Floats]]:
        self.restore(state)
        return [{x: g.variables[x].copy() for x in g.model.moving} for g in self.groups]

    def _joined(self, parts: Sequence[Floats]) -> Floats:
        return np.concatenate([part.reshape(-1, self._members) for part in parts])

    def _split(self, state: Floats) -> list[tuple[Dynamics, Floats]]:
        pieces = zip(self._parts, np.split(state, self._ends[:-1]), strict=True)
        return [(part, piece.reshape(part.shape)) for part, piece in pieces]
