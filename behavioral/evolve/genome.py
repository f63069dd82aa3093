"""Genome: the neurons and axons that a search varies."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from behavioral.errors import InputError

SOURCE, TARGET, WEIGHT, LENGTH = range(4)
Axons = NDArray[np.float64]
"""One row per axon: source, target, weight in [-1, 1] and length in [0, 1] intervals."""

MAX_CHANNELS = 16
MAX_HIDDEN = 200


@dataclass(frozen=True)
class Layout:
    """Neurons are numbered inputs first, then outputs, then hidden ones."""

    inputs: int = 3
    outputs: int = 3
    hidden: int = 16

    def __post_init__(self) -> None:
        for name, low, high in (
            ("inputs", 1, MAX_CHANNELS),
            ("outputs", 1, MAX_CHANNELS),
            ("hidden", 0, MAX_HIDDEN),
        ):
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must be from {low} to {high}, got {getattr(self, name)}")

    @property
    def neurons(self) -> int:
        return self.inputs + self.outputs + self.hidden

    @property
    def names(self) -> list[str]:
        groups = (("in", self.inputs), ("out", self.outputs), ("hidden", self.hidden))
        return [f"{prefix}{index}" for prefix, count in groups for index in range(count)]

    @property
    def input_names(self) -> list[str]:
        return self.names[: self.inputs]

    @property
    def output_names(self) -> list[str]:
        return self.names[self.inputs : self.inputs + self.outputs]


@dataclass(frozen=True)
class Genome:
    """A layout and its axons, as (source, target, weight, length)."""

    layout: Layout
    axons: tuple[tuple[int, int, float, float], ...] = ()

    def __post_init__(self) -> None:
        neurons = range(self.layout.neurons)
        for axon in self.axons:
            source, target, weight, length = axon
            if source not in neurons or target not in neurons:
                raise InputError(f"axon {axon} must join neurons 0 to {len(neurons) - 1}")
            if not (-1 <= weight <= 1 and 0 <= length <= 1):
                raise InputError(f"axon {axon} needs a weight in [-1, 1] and a length in [0, 1]")
        if len({axon[:2] for axon in self.axons}) < len(self.axons):
            raise InputError("two axons join the same neurons in the same direction")

    @classmethod
    def from_array(cls, layout: Layout, axons: Axons) -> "Genome":
        rows = axons.tolist()
        return cls(layout, tuple((int(s), int(t), weight, length) for s, t, weight, length in rows))

    @property
    def array(self) -> Axons:
        return np.array(self.axons, dtype=np.float64).reshape(-1, 4)

    @property
    def used_neurons(self) -> list[int]:
        """The inputs, the outputs, and the hidden neurons that have an axon."""
        fixed = range(self.layout.inputs + self.layout.outputs)
        return sorted({*fixed, *(end for axon in self.axons for end in axon[:2])})

    @property
    def hidden_used(self) -> int:
        return len(self.used_neurons) - self.layout.inputs - self.layout.outputs
