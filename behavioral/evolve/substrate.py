"""Substrate: what a genome is built from."""

from typing import Any, Protocol

import numpy as np

from behavioral.engine import Engine
from behavioral.evolve.genome import Genome
from behavioral.network import Network


class Substrate(Protocol):
    """Ideal neurons or calibrated cells. Its `repr` tells it from every other substrate."""

    @property
    def name(self) -> str: ...

    @property
    def interval(self) -> float:
        """Seconds between inputs."""

    @property
    def goal(self) -> float:
        """The sparse search's default for the accuracy that solves a task."""

    @property
    def evaluations(self) -> int:
        """The sparse search's default budget: a minute or two of one core."""

    def physics(self, rng: np.random.Generator | None) -> Any:
        """The constants of its kernel, with any mismatch drawn from `rng`."""

    def judge(self) -> Engine | None:
        """The engine for reported figures, unless the kernel is exact."""

    def network(self, genome: Genome) -> Network:
        """The genome in the form that the engines run."""
