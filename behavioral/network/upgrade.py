"""SLIF filters that 0.2.0 stored, resized for weights of whole units.

A SLIF's edges move four times as far as its weights do, so snapping those would cost up to 7%.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from behavioral.network.parts import Node

_WIRING, _PER_CURRENT = 4e-15, 2.7e-15
"""What a timer's time counts beside its knob."""
_RESTART_LAG = 15e-6
"""Today's timers run this much longer after a restart, as at the low edge."""
_RATIOS = 1.8, 2.4
"""Of the synapse's weight to the leak's, in all that 0.2.0 designed."""


def with_whole_weights(nodes: Sequence[Node], metadata: Mapping[str, Any]) -> Sequence[Node]:
    """The nodes of such a filter with the same window, and those of any other network unchanged."""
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
