"""The parts of a network: nodes, axons, which carry spikes, and wires, which carry levels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from behavioral.errors import NetworkError
from behavioral.files import STRICT
from behavioral.model.equations import NAME
from behavioral.model.frozen import FrozenDict

_NO_VALUES: Mapping[str, float] = FrozenDict()


@dataclass(frozen=True)
class Node:
    """An instance of a cell, with its knobs, or of a model, with its parameters."""

    __pydantic_config__: ClassVar = STRICT

    name: str
    cell: str | None = None
    model: str | None = None
    values: Mapping[str, float] = _NO_VALUES

    def __post_init__(self) -> None:
        check_name("node", self.name)
        if (self.cell is None) == (self.model is None):
            raise NetworkError(f"node '{self.name}' needs either a cell or a model")
        check_name("cell or model", self.cell or self.model or "")
        object.__setattr__(self, "values", _finite_values(f"node '{self.name}'", self.values))


@dataclass(frozen=True)
class Axon:
    """Carries the spikes of a node or a network input to a port.

    `synapse` names a model with state of its own on this axon, and `values` its parameters.
    """

    __pydantic_config__: ClassVar = STRICT

    source: str
    target: str
    port: str
    weight: float = 1.0
    delay: float = 0.0
    synapse: str | None = None
    values: Mapping[str, float] = _NO_VALUES

    def __post_init__(self) -> None:
        check_name("port", self.port)
        if not math.isfinite(self.weight):
            raise NetworkError(f"{self}: weight must be finite, got {self.weight}")
        if not 0 <= self.delay < math.inf:
            raise NetworkError(f"{self}: delay must be finite and at least 0, got {self.delay}")
        if self.values is not _NO_VALUES:
            object.__setattr__(self, "values", _finite_values(str(self), self.values))

    def __str__(self) -> str:
        return f"axon {self.source} -> {self.target}.{self.port}"


@dataclass(frozen=True)
class Wire:
    """Adds each output ``x`` of the source to the target's input ``{port}_x``."""

    __pydantic_config__: ClassVar = STRICT

    source: str
    target: str
    port: str

    def __post_init__(self) -> None:
        check_name("port", self.port)

    def __str__(self) -> str:
        return f"wire {self.source} -> {self.target}.{self.port}"


def check_name(what: str, name: str) -> None:
    if not NAME.fullmatch(name):
        raise NetworkError(
            f"{what} name {name!r:.60} must be a letter, then up to 127 letters, digits or _"
        )


def _finite_values(owner: str, values: Mapping[str, float]) -> Mapping[str, float]:
    for name, value in values.items():
        check_name("value", name)
        if not math.isfinite(value):
            raise NetworkError(f"{owner}: {name} must be finite, got {value}")
    return FrozenDict({name: float(value) for name, value in values.items()})
