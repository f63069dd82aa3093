"""The analog XOR task: how inputs enter a network, and how its answer is scored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from behavioral.batch import Batch, BatchRecording, Integers
from behavioral.engine import Engine, Options
from behavioral.errors import InputError, SimulationError
from behavioral.network import Network
from behavioral.stimulus import Floats, Noise, Stimulus

NEURONS = ("n1", "n2", "n3", "n4", "n5")
INPUTS, OUTPUT = NEURONS[:2], NEURONS[4]
EDGES = (("n1", "n3"), ("n2", "n3"), ("n1", "n4"), ("n2", "n4"), ("n3", "n5"), ("n4", "n5"))
MAX_GRID = 2001
MAX_INPUTS = MAX_GRID**2

Booleans = NDArray[np.bool_]


@dataclass(frozen=True)
class Trial:
    """x0 and x1 enter n1 and n2 as the currents ``input_gain * x`` for `duration` seconds."""

    network: Network
    input_gain: float
    duration: float

    def batch(self, inputs: ArrayLike, **varied: Any) -> Batch:
        """One member per row (x0, x1); `varied` are further fields of the Batch."""
        pairs = np.array(inputs, float, ndmin=2)
        if pairs.ndim != 2 or pairs.shape[1] != 2:
            raise InputError(f"inputs must be rows of (x0, x1), got the shape {pairs.shape}")
        return Batch(currents=dict(zip(INPUTS, self.input_gain * pairs.T, strict=True)), **varied)

    def run(
        self,
        inputs: ArrayLike | Batch,
        engine: Engine | None = None,
        noise: Sequence[Noise] = (),
        **options: Unpack[Options],
    ) -> BatchRecording:
        """Run every input pair, by default keeping only counts. A failed member raises."""
        batch = inputs if isinstance(inputs, Batch) else self.batch(inputs)
        options.setdefault("keep", "counts")
        result = (engine or default_engine()).run_batch(
            self.network, Stimulus(noise=noise), self.duration, batch, **options
        )
        for member, reason in result.failures.items():
            x0, x1 = (batch.currents[name][member] / (self.input_gain or 1) for name in INPUTS)
            raise SimulationError(f"the run at x = ({x0:g}, {x1:g}) failed: {reason}")
        return result

    def counts(
        self,
        inputs: ArrayLike | Batch,
        engine: Engine | None = None,
        noise: Sequence[Noise] = (),
        **options: Unpack[Options],
    ) -> Integers:
        """The output neuron's spikes for each input pair."""
        return self.run(inputs, engine, noise, **options).count(OUTPUT)

    def with_metadata(self, **entries: Any) -> Network:
        """The network, carrying all that is needed to use it."""
        xor = {"input_gain": self.input_gain, "duration": self.duration, **entries}
        return replace(self.network, metadata={**self.network.metadata, "xor": xor})


def default_engine() -> Engine:
    from behavioral.numba_engine import NumbaEngine

    return NumbaEngine()


def grid_inputs(size: int) -> Floats:
    """The rows (x0, x1) of a `size` by `size` grid on the unit square; x1 changes fastest."""
    if not 2 <= size <= MAX_GRID:
        raise InputError(f"grid must be from 2 to {MAX_GRID}, got {size}")
    axis = np.arange(size) / (size - 1)
    return np.column_stack([np.repeat(axis, size), np.tile(axis, size)])


def random_inputs(count: int, seed: int | Sequence[int]) -> Floats:
    """Rows (x0, x1) drawn uniformly from the unit square."""
    if not 1 <= count <= MAX_INPUTS:
        raise InputError(f"the number of inputs must be from 1 to {MAX_INPUTS:,}, got {count}")
    return np.random.default_rng(seed).random((count, 2))


def wanted(inputs: Floats, b: float) -> Booleans:
    """HIGH where exactly one input is above the boundary, by the paper's step function."""
    above = inputs > b + 1e-12  # A grid point on the boundary must not fall by its rounding.
    return np.asarray(above[..., 0] != above[..., 1])


def accuracy(outputs: Floats | Integers, inputs: Floats, b: float, h: ArrayLike) -> Floats:
    """The paper's measure: HIGH where an output exceeds h times the largest of its map.

    The last axis of `outputs` runs over `inputs`; an array `h` adds a last axis to the result.
    """
    largest = outputs.max(axis=-1, keepdims=True)
    normalised = outputs / np.where(largest > 0, largest, 1)
    high = wanted(inputs, b)
    scores = [((normalised > level) == high).mean(axis=-1) for level in np.ravel(h)]
    return np.stack(scores, axis=-1).reshape(outputs.shape[:-1] + np.shape(h))
