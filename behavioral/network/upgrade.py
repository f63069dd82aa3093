"""Networks of format 1, resized to keep their timing on mirrors of whole units.

Format 1 counted on fractions of a transistor. A network that is the same either way is still
written as format 1, so that earlier releases open it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from behavioral.cells.arrays import buildable
from behavioral.network.parts import Node, Wire

# In farads, over a membrane's swing in sky130: the drain of a sink's unit that faces the membrane,
# and the channel of one that empties wholly.
_DRAIN = {"leak": 2.1e-15, "inhibitory": 6.9e-15}
_CHANNEL = 3.1e-15
_LEAST_NEURON, _USUAL_NEURON = 20e-15, 200e-15
_WIRING, _PER_CURRENT = 4e-15, 2.7e-15
"""What a timer's time counts beside its knob."""
_RESTART_LAG = 15e-6
"""Today's timers run this much longer after a restart, as at the low edge."""
_RATIOS = 1.8, 2.4
"""Of the synapse's weight to the leak's, in all that 0.2.0 designed."""


def resized(
    nodes: Sequence[Node], wires: Sequence[Wire], metadata: Mapping[str, Any]
) -> Sequence[Node]:
    """The nodes for format 2, which are `nodes` itself if none has to change."""
    nodes = _whole_slif(nodes, metadata)
    sinks = {node.name: node for node in nodes if node.cell in _DRAIN}
    added: dict[str, float] = defaultdict(float)
    for wire in wires:
        if wire.source in sinks and (farads := _added_load(sinks[wire.source])):
            added[wire.target] += farads
    loaded = {node.name for node in nodes if node.cell == "neuron" and node.name in added}
    return (
        [_lighter(n, added[n.name]) if n.name in loaded else n for n in nodes] if loaded else nodes
    )


def _added_load(sink: Node) -> float:
    """What a string in series loads a membrane with, beyond the fraction that it replaces."""
    arrays, weight = buildable("weight"), sink.values.get("weight", 1.0)
    array = arrays.get(weight) or arrays[min(arrays, key=lambda built: abs(built - weight))]
    if not array.string:
        return 0.0
    stages, drain = [int(count) for count in array.string], _DRAIN[sink.cell or ""]
    rest = array.current - array.whole
    if sink.cell == "inhibitory":
        return (stages[-1] - rest) * (drain + _CHANNEL / 2)
    # A stage's channel empties by the share of the string's resistance that lies below it.
    below = list(accumulate(1 / count for count in stages))
    emptied = sum(count * ohms - 0.5 for count, ohms in zip(stages, below, strict=True)) / below[-1]
    return (stages[-1] - rest) * drain + (emptied - rest / 2) * _CHANNEL


def _lighter(neuron: Node, farads: float) -> Node:
    stored = neuron.values.get("capacitance", _USUAL_NEURON)
    lighter = min(stored, max(stored - farads, _LEAST_NEURON))
    return replace(neuron, values={**neuron.values, "capacitance": lighter})


def _whole_slif(nodes: Sequence[Node], metadata: Mapping[str, Any]) -> Sequence[Node]:
    """A designed SLIF filter gets whole weights: its edges move four times as far as those do."""
    if [node.cell for node in nodes] != ["excitatory", "leak", "neuron"]:
        return nodes
    synapse, leak, neuron = (node.values for node in nodes)
    try:
        low, high = map(float, metadata["window_s"])
        ratio, current = synapse["weight"] / leak["weight"], synapse["current"]
        timer, membrane = synapse["capacitance"], neuron["capacitance"]
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return nodes
    # A weight that can be built has three decimals at most.
    is_built = round(leak["weight"], 3) == leak["weight"]
    if is_built or not (_RATIOS[0] < ratio < _RATIOS[1] and 0 < low < high):
        return nodes

    def pulse_and_climb(ratio: float, low: float) -> tuple[float, float]:
        """With ideal currents: the synapse's time, and the leak's time to empty the membrane."""
        pulse = (high + (ratio - 1) * low) / ratio
        return pulse, (ratio - 1) * (low + pulse)

    new, old = pulse_and_climb(2, low + _RESTART_LAG), pulse_and_climb(ratio, low)
    longer, slower = new[0] / old[0], new[1] / old[1]
    whole, beside = float(max(round(leak["weight"]), 1)), _WIRING + _PER_CURRENT * current
    changes = (
        {"weight": 2 * whole, "capacitance": (timer + beside) * longer - beside},
        {"weight": whole},
        {"capacitance": membrane * slower * whole / leak["weight"]},
    )
    return [replace(n, values={**n.values, **own}) for n, own in zip(nodes, changes, strict=True)]
