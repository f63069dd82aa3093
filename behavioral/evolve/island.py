"""Island: the whole state of one line of search, small enough to send to a worker or a file."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from behavioral.evolve.genome import Genome, Layout
from behavioral.evolve.substrate import Substrate
from behavioral.evolve.tasks import Task


class Stream(IntEnum):
    """Independent random streams of one seed."""

    SEARCH = 0
    VALIDATION = 1
    HELD_OUT = 2
    ASSESSMENT = 3


def random_stream(seed: int, stream: Stream, *position: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *position)))


@dataclass(frozen=True)
class Problem:
    """What the islands share."""

    task: Task
    substrate: Substrate
    layout: Layout
    seed: int
    goal: float
    """The accuracy at which the task counts as solved."""


@dataclass(frozen=True)
class Champion:
    """The best network so far, as the search measured it."""

    genome: Genome
    accuracy: float
    spikes: float
    """Of all neurons, in 400 intervals."""
    solved: bool

    @property
    def rank(self) -> tuple[bool, float, float, int]:
        """Accuracy comes first; among solutions, few spikes and then few axons."""
        accuracy = 1.0 if self.solved else self.accuracy
        return self.solved, accuracy, -self.spikes, -len(self.genome.axons)


@dataclass(frozen=True)
class Point:
    """A point of a learning curve."""

    evaluations: int
    accuracy: float
    spikes: float


@dataclass(frozen=True)
class Island:
    """Random numbers derive from (seed, index, epoch), so no generator state is kept."""

    index: int
    population: tuple[Genome, ...] = ()
    epoch: int = 0
    evaluations: int = 0
    champion: Champion | None = None
    error_rate: float = 1.0
    """The share of slots that the present parent gets wrong."""
    record: float = 1e9
    """The lowest cost since the last restart."""
    stalled: int = 0
    """Epochs since `record` last fell."""
    curve: tuple[Point, ...] = ()
    """Of the latest round only, counted from its start."""

    @property
    def solved(self) -> bool:
        return self.champion is not None and self.champion.solved
