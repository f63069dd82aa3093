"""How spikes travel between cells, at the scale of their own width and edges.

Events have no width and levels switch at once. Transistors differ in two ways that change what
fires, and both are put into a network's axons when its cells become models.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from behavioral.cells.cell import Cell
from behavioral.cells.membranes import Parts
from behavioral.cells.merging import MERGED_INPUTS
from behavioral.network import Axon, Network, Wire

_Values = Mapping[str, Mapping[str, float]]
_LOGIC = ("buffer", "gate")


def with_spike_paths(network: Network, parts: Parts, cells: Mapping[str, Cell]) -> Network:
    """The network with these parts in place of its own.

    `cells` has the cell of each node that was one. Every axon keeps its place, so that a batch
    still finds it.
    """
    kinds = {
        name: cell.model if isinstance(cell.model, str) else "" for name, cell in cells.items()
    }
    values = {node.name: node.values for node in parts.nodes}
    axons = _past_buffers(network.axons, kinds, values)
    lags = _level_lags(network.wires, kinds, values)
    axons = [replace(a, delay=a.delay + lags[a.target]) if a.target in lags else a for a in axons]
    # Input spikes that overlap are one long pulse. A timer runs from its end, which is what a
    # restart does anyway; logic passes its start alone.
    taken = {name.lower() for name in (*network.inputs, *network.node_index)}
    edges: dict[str, str] = {}
    for place, axon in enumerate(axons):
        if axon.source in network.inputs and kinds.get(axon.target) in _LOGIC:
            if axon.source not in edges:
                edges[axon.source] = _unused(f"{axon.source[:100]}_edges", taken)
            axons[place] = replace(axon, source=edges[axon.source])
    merged = {MERGED_INPUTS: edges} if edges else {}
    inputs = (*network.inputs, *edges.values())
    metadata = {**network.metadata, **merged}
    return replace(network, **parts._asdict(), axons=axons, inputs=inputs, metadata=metadata)


def _past_buffers(axons: Sequence[Axon], kinds: Mapping[str, str], values: _Values) -> list[Axon]:
    """A buffer repeats a pulse's whole width, so what it drives listens to its source instead."""
    feeding = {a.target: a for a in axons if kinds.get(a.target) == "buffer"}

    def direct(axon: Axon) -> Axon:
        # The bound ends the walk round a ring of buffers, which nothing can enter.
        for _ in feeding if axon.source in feeding and axon.target in kinds else ():
            if axon.source not in feeding:
                break
            latency = values[axon.source]["t_latency"]
            axon = replace(axon, source=feeding[axon.source].source, delay=axon.delay + latency)
        return axon

    return list(map(direct, axons))


def _level_lags(
    wires: Sequence[Wire], kinds: Mapping[str, str], values: _Values
) -> dict[str, float]:
    """For each timer that a gate reads, how long after its start the gate heeds it."""
    set_ups = defaultdict(list)
    for wire in wires:
        if (kinds.get(wire.source), kinds.get(wire.target)) == ("timer", "gate"):
            set_ups[wire.source].append(values[wire.target][f"t_{wire.port}"])
    return {
        timer: values[timer]["t_level"] + sum(times) / len(times)
        for timer, times in set_ups.items()
    }


def _unused(name: str, taken: set[str]) -> str:
    while name.lower() in taken:
        name += "_"
    taken.add(name.lower())
    return name
