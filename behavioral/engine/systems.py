"""Systems: the sets of nodes that wires couple between events, and that are integrated as one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from behavioral.errors import NetworkError
from behavioral.model import Model
from behavioral.model.expression import names_in
from behavioral.model.wired import WiredModel, wired_model
from behavioral.network import Network
from behavioral.network.levels import moving_levels, read_back


class Link(NamedTuple):
    """Adds an offer of one member of a system to a moving input of another."""

    rank: int
    """The offer reads only inputs whose links all have lower ranks."""
    source: int
    offer: int
    target: int
    input: str


class System(NamedTuple):
    """Its links are sorted, and know the members by their place in `names` and `models`."""

    names: tuple[str, ...]
    models: tuple[WiredModel, ...]
    links: tuple[Link, ...]

    def __str__(self) -> str:
        more = f" and {len(self.names) - 3} more" if len(self.names) > 3 else ""
        return f"the wired nodes {', '.join(map(repr, self.names[:3]))}{more}"


class _Flow(NamedTuple):
    source: str
    text: str
    target: str
    input: str


def with_systems(network: Network) -> tuple[Network, tuple[System, ...]]:
    """The network with a WiredModel in each node that belongs to a system, and its systems."""
    if not any(model.moving_outputs or model.post_inputs for model in network.models.values()):
        return network, ()
    flows = _flows(network)
    if not flows:
        return network, ()
    ranks, wired = _ranks(network, flows), _wired_models(network, flows)
    groups = _connected([name for name in network.node_index if name in wired], flows)
    places = {name: (k, at) for k, names in enumerate(groups) for at, name in enumerate(names)}
    links: list[list[Link]] = [[] for _ in groups]
    for flow, rank in zip(flows, ranks, strict=True):
        (system, source), (_, target) = places[flow.source], places[flow.target]
        offer = wired[flow.source].offers.index(flow.text)
        links[system].append(Link(rank, source, offer, target, flow.input))
    systems = tuple(
        System(tuple(names), tuple(wired[name] for name in names), tuple(sorted(own)))
        for names, own in zip(groups, links, strict=True)
    )
    return _with_models(network, wired), systems


def _flows(network: Network) -> list[_Flow]:
    flows = []
    for wire in network.wires:
        source, target = network.model_of(wire.source), network.model_of(wire.target)
        for output, name in moving_levels(source, target, wire.port):
            flows.append(_Flow(wire.source, source.outputs[output], wire.target, name))
        for variable, name in read_back(source, target):
            flows.append(_Flow(wire.target, variable, wire.source, name))
    return flows


def _ranks(network: Network, flows: Sequence[_Flow]) -> list[int]:
    reads = [
        [(flow.source, name) for name in _inputs_read(network.model_of(flow.source), flow.text)]
        for flow in flows
    ]
    needs: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for flow, inputs in zip(flows, reads, strict=True):
        needs[flow.target, flow.input] += inputs
    depths: dict[tuple[str, str], int] = {}
    try:
        for key in TopologicalSorter(needs).static_order():
            below = (depths[each] for each in needs.get(key, ()))
            depths[key] = max(below, default=0) + (key in needs)
    except CycleError as error:
        loop = " -> ".join(map(".".join, error.args[1][:8]))
        raise NetworkError(
            f"wires make a loop with no differential equation in it: {loop}. "
            "Give one of the variables on it a differential equation"
        ) from None
    return [max(map(depths.__getitem__, inputs), default=0) for inputs in reads]


@lru_cache(maxsize=1024)
def _inputs_read(model: Model, text: str) -> list[str]:
    return sorted(names_in(model.expand(text)).intersection(model.inputs))


def _wired_models(network: Network, flows: Sequence[_Flow]) -> dict[str, WiredModel]:
    inputs, offers = defaultdict(set), defaultdict(set)
    for flow in flows:
        inputs[flow.target].add(flow.input)
        offers[flow.source].add(flow.text)
    return {
        name: wired_model(
            network.model_of(name), tuple(sorted(inputs[name])), tuple(sorted(offers[name]))
        )
        for name in {**inputs, **offers}
    }


def _connected(names: Sequence[str], flows: Iterable[_Flow]) -> list[list[str]]:
    neighbours = defaultdict(list)
    for flow in flows:
        neighbours[flow.source].append(flow.target)
        neighbours[flow.target].append(flow.source)
    groups, seen = [], set()
    for first in names:
        if first not in seen:
            seen.add(first)
            groups.append([first])
            for name in groups[-1]:
                new = [other for other in dict.fromkeys(neighbours[name]) if other not in seen]
                seen.update(new)
                groups[-1] += new
    return groups


def _with_models(network: Network, wired: dict[str, WiredModel]) -> Network:
    models, keys = dict(network.models), {}
    for model in dict.fromkeys(wired.values()):
        key = f"wired{len(models)}"
        while key in models:
            key += "_"
        models[key], keys[model] = model, key
    nodes = [replace(n, model=keys[wired[n.name]]) if n.name in wired else n for n in network.nodes]
    return replace(network, nodes=nodes, models=models)
