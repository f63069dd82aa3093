"""Network: nodes coupled by axons, which carry spikes, and wires, which carry levels."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from behavioral.equations import NAME
from behavioral.errors import NetworkError
from behavioral.files import STRICT, PathLike, load_json, to_plain, validate_versioned, write_atomic
from behavioral.frozen import FrozenDict
from behavioral.model import Model

FORMAT_VERSION = 1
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
        _check_name("node", self.name)
        if (self.cell is None) == (self.model is None):
            raise NetworkError(f"node '{self.name}' needs either a cell or a model")
        _check_name("cell or model", self.cell or self.model or "")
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
        _check_name("port", self.port)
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
        _check_name("port", self.port)

    def __str__(self) -> str:
        return f"wire {self.source} -> {self.target}.{self.port}"


@dataclass(frozen=True)
class Network:
    """An immutable description that every engine can run. Vary it with `dataclasses.replace`."""

    __pydantic_config__: ClassVar = STRICT

    nodes: Sequence[Node]
    axons: Sequence[Axon] = ()
    wires: Sequence[Wire] = ()
    inputs: Sequence[str] = ("in",)
    outputs: Sequence[str] = ()
    dt: float | None = None
    """Pins a time grid; without it, engines find each event's own time."""
    models: Mapping[str, Model] = field(default_factory=dict)
    """The models that nodes and axons name. The paper models are added when named."""
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        from behavioral.network_check import check_network

        for name in ("nodes", "axons", "wires", "inputs", "outputs"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        named = [node.model for node in self.nodes if node.model]
        object.__setattr__(self, "models", _with_paper_models(self.models, named))
        object.__setattr__(self, "metadata", FrozenDict(self.metadata))
        for name in self.inputs:
            _check_name("input", name)
        check_network(self)

    @cached_property
    def node_index(self) -> Mapping[str, int]:
        """The position of each node, by name."""
        return {node.name: index for index, node in enumerate(self.nodes)}

    def node(self, name: str) -> Node:
        """The node of that name."""
        if name not in self.node_index:
            raise NetworkError(f"the network has no node {name!r:.60}")
        return self.nodes[self.node_index[name]]

    def model_of(self, name: str) -> Model:
        """The model of a node that is not a cell."""
        node = self.node(name)
        if node.model is None:
            raise NetworkError(f"node '{name}' is a cell: a calibration gives its model")
        return self.models[node.model]

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, with its format version."""
        plain = to_plain(self, exclude_defaults=True)
        return {"format_version": FORMAT_VERSION, "inputs": list(self.inputs), **plain}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], source: str = "network") -> "Network":
        """The inverse of `to_dict`; `source` names the data in errors."""
        return validate_versioned(data, cls, source, FORMAT_VERSION, "nodes")

    def save(self, path: PathLike) -> None:
        """Write the network as JSON."""
        write_atomic(path, json.dumps(self.to_dict(), indent=1) + "\n")

    @classmethod
    def load(cls, path: PathLike) -> "Network":
        """Read a network written by `save`."""
        return cls.from_dict(load_json(path, dict), str(path))


def _check_name(what: str, name: str) -> None:
    if not NAME.fullmatch(name):
        raise NetworkError(
            f"{what} name {name!r:.60} must be a letter, then up to 127 letters, digits or _"
        )


def _finite_values(owner: str, values: Mapping[str, float]) -> Mapping[str, float]:
    for name, value in values.items():
        _check_name("value", name)
        if not math.isfinite(value):
            raise NetworkError(f"{owner}: {name} must be finite, got {value}")
    return FrozenDict({name: float(value) for name, value in values.items()})


def _with_paper_models(models: Mapping[str, Model], named: Iterable[str]) -> Mapping[str, Model]:
    missing = [name for name in named if name not in models]
    if not missing:
        return FrozenDict(models)
    from behavioral.paper_models import PAPER_MODELS

    return FrozenDict({**models, **{n: PAPER_MODELS[n] for n in missing if n in PAPER_MODELS}})
