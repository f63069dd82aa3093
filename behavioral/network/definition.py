"""Network: nodes coupled by axons, which carry spikes, and wires, which carry levels."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

from behavioral.errors import NetworkError
from behavioral.files import STRICT, PathLike, load_json, to_plain, validate_versioned, write_atomic
from behavioral.model import Model
from behavioral.model.frozen import FrozenDict
from behavioral.network.checks import check_network
from behavioral.network.parts import Axon, Node, Wire, check_name
from behavioral.network.upgrade import resized

FORMAT_VERSION = 2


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
        for name in ("nodes", "axons", "wires", "inputs", "outputs"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        named = [node.model for node in self.nodes if node.model]
        object.__setattr__(self, "models", _with_paper_models(self.models, named))
        object.__setattr__(self, "metadata", FrozenDict(self.metadata))
        for name in self.inputs:
            check_name("input", name)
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
        version = 1 if self._resized() is self.nodes else FORMAT_VERSION
        return {"format_version": version, "inputs": list(self.inputs), **plain}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], source: str = "network") -> "Network":
        """The inverse of `to_dict`; `source` names the data in errors."""
        version = 1 if data.get("format_version") == 1 else FORMAT_VERSION
        stored = validate_versioned(data, cls, source, version, "nodes")
        nodes = stored._resized() if version == 1 else stored.nodes
        return stored if nodes is stored.nodes else replace(stored, nodes=nodes)

    def _resized(self) -> Sequence[Node]:
        return resized(self.nodes, self.wires, self.metadata)

    def save(self, path: PathLike) -> None:
        """Write the network as JSON."""
        write_atomic(path, json.dumps(self.to_dict(), indent=1) + "\n")

    @classmethod
    def load(cls, path: PathLike) -> "Network":
        """Read a network written by `save`."""
        return cls.from_dict(load_json(path, dict), str(path))


def _with_paper_models(models: Mapping[str, Model], named: Iterable[str]) -> Mapping[str, Model]:
    missing = [name for name in named if name not in models]
    if not missing:
        return FrozenDict(models)
    from behavioral.model.papers import PAPER_MODELS

    return FrozenDict({**models, **{n: PAPER_MODELS[n] for n in missing if n in PAPER_MODELS}})
