"""Inter-spike-timing filters: small networks of cells, sized from a calibration."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from behavioral.calibration import Calibration, default_calibration
from behavioral.cells.models import EXCITATORY, LEAK, NEURON
from behavioral.errors import InputError
from behavioral.model import Model
from behavioral.model.expression import evaluate, parse_statements
from behavioral.network import Axon, Network, Node, Wire
from behavioral.quantities import format_quantity

MIN_WINDOW_RATIO = 1.02
"""Narrower than this, the calibration's own error could close the window."""
SLIF_RATIOS = (1.2, 3.0)
SLIF_INTERVALS = (100e-6, 20e-3)
_LEAST_CURRENT = 1e-18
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
    """How far the membrane gets after a pair, from the neuron's closed form: 1 just fires it."""
    synapse, leak, neuron = (
        calibration.parameters(n.cell or "", **n.values) for n in network.nodes
    )
    off, on = (
        _levels(EXCITATORY, synapse | {"high": high, "delivered": 0.0}) for high in (0.0, 1.0)
    )
    sunk = _levels(LEAK, leak)
    rest = dict.fromkeys((*NEURON.states, *NEURON.inputs), 0.0) | neuron | sunk
    rest["mem_load"] += on["mem_load"]
    rule = [(s.target, NEURON.expand(s.value)) for s in parse_statements(NEURON.on_event)]
    advance = NEURON.expand(NEURON.advance["q"])

    def settled(levels: dict[str, float], charge: float) -> dict[str, float]:
        state = rest | {"mem_source": levels["mem_source"], "q": charge}
        for name, value in rule:
            state[name] = float(evaluate(value, state))
        return state

    rising = settled(on, 0.0)
    falling = settled(off, 1.01 * rising["q_trip"])
    # The sense inverter adds up the excess on both flanks of the peak.
    flanks = sum(
        1
        / (
            state["area"]
            * max(abs(float(evaluate(NEURON.expand("net_top"), state))), _LEAST_CURRENT)
        )
        for state in (rising, falling)
    )
    trip = rising["q_trip"] + math.sqrt(2 / flanks)

    def after(charge: float, state: dict[str, float], elapsed: float) -> float:
        return float(evaluate(advance, state | {"q": charge, "elapsed": elapsed}))

    def peak(interval: float) -> float:
        pulse, packet = synapse["duration"], synapse["packet"]
        if interval <= pulse:
            return after(packet, rising, interval + pulse) / trip
        gathered = {"gathered": (interval - pulse) * synapse["i_syn"]}
        second = float(evaluate(EXCITATORY.expand("released"), synapse | gathered))
        left = after(after(packet, rising, pulse), falling, interval - pulse)
        return after(left + second, rising, pulse) / trip

    return peak


def _levels(model: Model, values: dict[str, float]) -> dict[str, float]:
    """What a cell on a membrane adds to the neuron's inputs."""
    levels = model.outputs.items()
    return {f"mem_{name}": float(evaluate(model.expand(text), values)) for name, text in levels}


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
