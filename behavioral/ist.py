"""Inter-spike-timing filters: small networks of cells, sized from a calibration."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from behavioral.calibration import Calibration, default_calibration
from behavioral.errors import InputError
from behavioral.model.expression import evaluate
from behavioral.network import Axon, Network, Node, Wire
from behavioral.quantities import format_quantity

MIN_WINDOW_RATIO = 1.02
"""Narrower than this, the calibration's own error could close the window."""
SLIF_RATIOS = (1.2, 3.0)
SLIF_INTERVALS = (100e-6, 20e-3)
_SLIF_CAPACITANCE = 600e-15
"""Large enough to hide the junctions on the membrane."""


def design_window(low: float, high: float, calibration: Calibration | None = None) -> Network:
    """A filter that passes each spike that comes `low` to `high` seconds after the one before.

    Every spike restarts two saturating timers, one for each edge, and probes a gate that is
    open once the short one has run out and while the long one still runs.
    """
    calibration = calibration or default_calibration()
    _check_window(low, high, calibration.timing_range("timer"), (MIN_WINDOW_RATIO, math.inf))
    return Network(
        nodes=[
            Node("early", "timer", values=calibration.timing_knobs("timer", low)),
            Node("late", "timer", values=calibration.timing_knobs("timer", high)),
            Node("out", "gate"),
        ],
        axons=[
            Axon("in", "early", "start"),
            Axon("in", "late", "start"),
            Axon("in", "out", "probe"),
        ],
        wires=[Wire("early", "out", "veto"), Wire("late", "out", "allow")],
        outputs=["out"],
        metadata={"window_s": [low, high]},
    )


def design_slif(low: float, high: float, calibration: Calibration | None = None) -> Network:
    """The SLIF paper's filter: one saturating synapse, a leak and a neuron.

    It fires on a lone pair of spikes `low` to `high` seconds apart. It also fires on any long
    burst, and its edges move with the corner: `design_window` does neither.
    """
    from scipy.optimize import least_squares

    calibration = calibration or default_calibration()
    _check_window(low, high, SLIF_INTERVALS, SLIF_RATIOS)
    # A second pulse brings a second packet of charge, which the leak needs time to remove.
    synapse = calibration.parameters("excitatory")
    pulse = max((low + high) / 2 - synapse["packet"] / synapse["i_syn"], 0.8 * low + 0.2 * high)
    timing = calibration.timing_knobs("excitatory", pulse)
    unit = calibration.parameters("leak")["i_syn"]
    threshold = calibration.parameters("neuron")["v_th"]
    # With twice the leak's current the membrane rises as fast as it falls, and it reaches the
    # threshold one pulse after the low edge.
    per_weight = unit * (1.5 * low + 0.5 * high) / threshold
    weight = float(np.clip(_SLIF_CAPACITANCE / per_weight, 0.5, 12))

    def sized(logs: np.ndarray) -> Network:
        leak, capacitance = np.exp(logs).tolist()
        neuron = Node("out", "neuron", values={"capacitance": capacitance})
        return slif_circuit({**timing, "weight": 2 * weight}, leak, neuron)

    def misses(logs: np.ndarray) -> list[float]:
        peak = _pair_peak(sized(logs), calibration)
        return [peak(low) - 1, peak(high) - 1]

    knobs = calibration.declarations["leak"].knobs["weight"]
    sizes = calibration.declarations["neuron"].knobs["capacitance"]
    bounds = np.log([[knobs.min, sizes.min], [knobs.max, sizes.max]])
    start = np.clip(np.log([weight, weight * per_weight]), *bounds)
    fit = least_squares(misses, start, bounds=bounds)
    if np.abs(fit.fun).max() > 1e-3:
        raise InputError(f"no single SLIF reaches {_span(low, high)}: use the window filter")
    return replace(sized(fit.x), metadata={"window_s": [low, high]})


def slif_circuit(synapse: dict[str, float], leak: float, neuron: Node) -> Network:
    """An excitatory synapse with these knobs and a leak of this weight, on any neuron cell."""
    return Network(
        nodes=[
            Node("synapse", "excitatory", values=synapse),
            Node("leak", "leak", values={"weight": leak}),
            neuron,
        ],
        axons=[Axon("in", "synapse", "start")],
        wires=[Wire("synapse", neuron.name, "mem"), Wire("leak", neuron.name, "mem")],
        outputs=[neuron.name],
    )


def _pair_peak(network: Network, calibration: Calibration) -> Callable[[float], float]:
    """The membrane's peak after a pair, as a share of the threshold, from its closed form."""
    synapse, leak, neuron = (
        calibration.parameters(n.cell or "", **n.values) for n in network.nodes
    )
    model = calibration.declarations["neuron"].equations
    advance = model.expand(model.advance["integral"])
    fixed = neuron | {
        "i_in": 0.0,
        "mem_charge": 0.0,
        "mem_sink": leak["i_syn"],
        "mem_conductance": leak["i_syn"] / leak["u_sat"],
        "mem_load": synapse["c_load"] + leak["c_load"],
    }
    kick = synapse["packet"] / (neuron["c_mem"] + fixed["mem_load"])

    def after(voltage: float, source: float, elapsed: float) -> float:
        state = {"integral": voltage, "mem_source": source, "elapsed": elapsed}
        return float(evaluate(advance, fixed | state))

    # The peak fires if it clears the threshold as it arrives or as it leaves.
    trip = min(
        float(evaluate(model.expand("trip"), fixed | {"mem_source": source, "offset": 0.0}))
        for source in (0.0, synapse["i_syn"])
    )

    def peak(interval: float) -> float:
        pulse, source = synapse["duration"], synapse["i_syn"]
        if interval <= pulse:
            return after(kick, source, interval + pulse) / trip
        gathered = min((interval - pulse) * source / synapse["packet"], 1.0)
        left = after(after(kick, source, pulse), 0.0, interval - pulse)
        return after(left + kick * gathered, source, pulse) / trip

    return peak


def _check_window(
    low: float, high: float, reach: tuple[float, float], ratios: tuple[float, float]
) -> None:
    if not 0 < low < high < math.inf:
        raise InputError(f"a window needs 0 < low < high, got low {low:g} s and high {high:g} s")
    slack = 1 + 1e-9
    if low * slack < reach[0] or high > reach[1] * slack:
        raise InputError(
            f"cannot reach {_span(low, high)}: both edges must lie from {_span(*reach)}"
        )
    if not ratios[0] / slack <= high / low <= ratios[1] * slack:
        most = "" if math.isinf(ratios[1]) else f" and at most {ratios[1]:g}"
        raise InputError(
            f"cannot reach {_span(low, high)}: high must be at least {ratios[0]:g}{most} times low"
        )


def _span(low: float, high: float) -> str:
    return f"{format_quantity(low, 's')} to {format_quantity(high, 's')}"
