"""Cutting a network in two at its axons, for co-simulation."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from behavioral.network import Network
from behavioral.stimulus import Stimulus


def wired_group(network: Network, names: Collection[str]) -> set[str]:
    """These nodes and all that wires join to them: a wire is analog, and cannot be cut."""
    links = [(wire.source, wire.target) for wire in network.wires]
    start = {network.node(name).name for name in names}
    return _reach(start, links + [(target, source) for source, target in links])


def side_of(network: Network, names: Collection[str]) -> Network:
    """The part with these nodes. Nodes outside it whose axons enter become its inputs.

    Its outputs are the network's own, then the nodes whose axons leave it.
    """
    axons = [axon for axon in network.axons if axon.target in names]
    leaving = [axon.source for axon in network.axons if axon.target not in names]
    return replace(
        network,
        nodes=[node for node in network.nodes if node.name in names],
        axons=axons,
        wires=[wire for wire in network.wires if wire.target in names],
        inputs=list(dict.fromkeys(axon.source for axon in axons if axon.source not in names)),
        outputs=[name for name in dict.fromkeys([*network.outputs, *leaving]) if name in names],
    )


def inputs_reaching(side: Network, names: Collection[str]) -> list[str]:
    """The inputs of a side whose spikes can affect these nodes."""
    backwards = [(axon.target, axon.source) for axon in side.axons]
    backwards += [(wire.target, wire.source) for wire in side.wires]
    upstream = _reach(set(names), backwards)
    return [name for name in side.inputs if name in upstream]


def stimulus_for(side: Network, stimulus: Stimulus) -> Stimulus:
    """What reaches one side."""
    return Stimulus(
        {name: times for name, times in stimulus.spikes.items() if name in side.inputs},
        [current for current in stimulus.currents if current.target in side.node_index],
        [noise.into(side.node_index) for noise in stimulus.noise],
    )


def _reach(found: set[str], links: Iterable[tuple[str, str]]) -> set[str]:
    neighbours: dict[str, list[str]] = {}
    for start, end in links:
        neighbours.setdefault(start, []).append(end)
    waiting = list(found)
    while waiting:
        new = set(neighbours.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found
