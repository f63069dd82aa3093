"""The record of a search, which an evolved network's file carries."""

from dataclasses import dataclass
from typing import ClassVar

from behavioral.errors import InputError
from behavioral.evolve.genome import Genome
from behavioral.evolve.island import Point
from behavioral.evolve.tasks import RuleTask
from behavioral.rates import Proportion

EXAMPLE_INTERVALS = 16


@dataclass(frozen=True)
class Record:
    """How a network was found, and how it did on bits that the search never saw."""

    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}

    task: str
    rule: RuleTask | None
    """The task itself, unless it came from a file."""
    algorithm: str
    seed: int
    substrate: str
    interval: float
    genome: Genome
    evaluations: int
    solved_after: int | None
    held_out: Proportion
    spikes: float
    """Of all neurons, inputs and outputs included, in 400 held-out intervals."""
    curve: tuple[Point, ...]
    example: str = ""
    """The first input bits of a task that came from a file."""

    def __post_init__(self) -> None:
        if self.interval <= 0:
            raise InputError(f"interval must be above 0, got {self.interval}")
