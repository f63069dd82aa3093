"""The consistency rules of a Network. The ports and knobs of cells are the cells' to check."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Protocol

from behavioral.errors import NetworkError
from behavioral.model import Model
from behavioral.network.levels import joined_levels, read_back
from behavioral.network.parts import Axon, Node, Wire


class _Graph(Protocol):
    """What the rules read of a network that is being made."""

    @property
    def nodes(self) -> Sequence[Node]: ...
    @property
    def axons(self) -> Sequence[Axon]: ...
    @property
    def wires(self) -> Sequence[Wire]: ...
    @property
    def inputs(self) -> Sequence[str]: ...
    @property
    def outputs(self) -> Sequence[str]: ...
    @property
    def dt(self) -> float | None: ...
    @property
    def models(self) -> Mapping[str, Model]: ...


def check_network(network: _Graph) -> None:
    """Raise a NetworkError that names the first part at fault."""
    if network.dt is not None and not 0 < network.dt < math.inf:
        raise NetworkError(f"dt must be above 0, got {network.dt}")
    if not network.nodes:
        raise NetworkError("a network needs at least one node")
    seen: set[str] = set()
    for name in (*network.inputs, *(node.name for node in network.nodes)):
        if name.lower() in seen:
            raise NetworkError(f"the name '{name}' is used twice (case does not count)")
        seen.add(name.lower())
    models: dict[str, Model | None] = {}
    for node in network.nodes:
        models[node.name] = None
        if node.model:
            models[node.name] = _model(network, f"node '{node.name}'", node.model, node.values)
    for name in network.outputs:
        if name not in models:
            raise NetworkError(f"output {name!r:.60} is not a node")
    if len(set(network.outputs)) != len(network.outputs):
        raise NetworkError("an output is listed twice")
    inputs = set(network.inputs)
    for axon in network.axons:
        if axon.source not in models and axon.source not in inputs:
            raise NetworkError(f"{axon}: the source is neither a node nor an input")
        _check_axon(network, axon, models)
    for wire in network.wires:
        _check_wire(wire, models)
    for name, count in Counter(wire.source for wire in network.wires).items():
        if count > 1 and (model := models[name]) and model.post_inputs:
            raise NetworkError(
                f"node '{name}' has {count} wires, but its {model.post_inputs[0]} can read only one"
            )


def _model(network: _Graph, owner: str, name: str, values: Mapping[str, float]) -> Model:
    if name not in network.models:
        raise NetworkError(f"{owner}: the network carries no model {name!r:.60}")
    model = network.models[name]
    if unknown := values.keys() - model.parameters:
        raise NetworkError(
            f"{owner}: model '{name}' has no parameter {', '.join(sorted(unknown))}; "
            f"it has {', '.join(model.parameters) or 'none'}"
        )
    if missing := [p for p in model.parameters if p not in values and p not in model.defaults]:
        raise NetworkError(f"{owner}: model '{name}' needs a value for {', '.join(missing)}")
    return model


def _check_axon(network: _Graph, axon: Axon, models: Mapping[str, Model | None]) -> None:
    if axon.target not in models:
        raise NetworkError(f"{axon}: the target is not a node")
    target = models[axon.target]
    if target and axon.port not in target.on_spike:
        ports = ", ".join(target.on_spike) or "none"
        raise NetworkError(f"{axon}: the spike ports of model '{target.name}' are: {ports}")
    source = models.get(axon.source)
    if source and not source.threshold:
        raise NetworkError(f"{axon}: model '{source.name}' has no threshold, so it never spikes")
    if axon.synapse:
        synapse = _model(network, str(axon), axon.synapse, axon.values)
        extras = synapse.threshold, synapse.inputs, synapse.outputs, synapse.on_event
        if len(synapse.on_spike) != 1 or any(extras):
            raise NetworkError(
                f"{axon}: synapse model '{synapse.name}' must have one on_spike rule "
                "and no threshold, inputs, outputs or on_event"
            )
    elif axon.values:
        raise NetworkError(f"{axon}: has values but no synapse model")


def _check_wire(wire: Wire, models: Mapping[str, Model | None]) -> None:
    for end in (wire.source, wire.target):
        if end not in models:
            raise NetworkError(f"{wire}: {end!r:.60} is not a node")
    source, target = models[wire.source], models[wire.target]
    if (
        source
        and target
        and not joined_levels(source, target, wire.port) + read_back(source, target)
    ):
        raise NetworkError(
            f"{wire}: no output of '{source.name}' ({', '.join(source.outputs) or 'none'}) "
            f"meets an input of '{target.name}' ({', '.join(target.inputs) or 'none'})"
        )
