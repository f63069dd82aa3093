"""Inter-spike-timing filters: small networks of cells, sized from a calibration."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from behavioral.calibration import Calibration, default_calibration
from behavioral.cells.knobs import Knob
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
_MOST_RESTART_LAG = 0.025
"""As a share of an edge. Mismatch moves it by more."""
_BRISK_CURRENTS = (4.0, 8.0)
_LEAST_CURRENT = 1e-18
_SLIF_CAPACITANCE = 600e-15
"""Large enough to hide the junctions on the membrane."""
_SLIF_WEIGHTS = (1, 24)
_GROW_WITH_WEIGHT = ("i_syn", "c_load", "q_channel", "lift")


def design_window(low: float, high: float, calibration: Calibration | None = None) -> Network:
    """A filter that passes each spike that comes `low` to `high` seconds after the one before.

    Every spike restarts two saturating timers, one for each edge, and probes a gate that is
    open once the short one has run out and while the long one still runs.
    """
    calibration = calibration or default_calibration()
    _check_window(low, high, calibration.timing_range("timer"), (MIN_WINDOW_RATIO, math.inf))
    return Network(
        nodes=[
            Node("early", "timer", values=_edge_timer(low, calibration)),
            Node("late", "timer", values=_edge_timer(high, calibration)),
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


def _edge_timer(edge: float, calibration: Calibration) -> dict[str, float]:
    """The most frugal timer whose time hardly grows when a spike restarts it in mid-run."""
    knobs = calibration.timing_knobs("timer", edge)
    for current in _BRISK_CURRENTS:
        lag = calibration.parameters("timer", **knobs).get("t_restart", 0.0)
        if lag > _MOST_RESTART_LAG * edge and current > knobs["current"]:
            knobs = calibration.timing_knobs("timer", edge, current)
    return knobs


def design_slif(low: float, high: float, calibration: Calibration | None = None) -> Network:
    """The SLIF paper's filter: one saturating synapse, a leak and a neuron.

    It fires on a lone pair of spikes `low` to `high` seconds apart. It also fires on any long
    burst, and its edges move with the corner: `design_window` does neither.
    """
    calibration = calibration or default_calibration()
    _check_window(low, high, SLIF_INTERVALS, SLIF_RATIOS)
    cells, measured = calibration.declarations, calibration.parameters
    # A second pulse brings a second packet of charge, which the leak needs time to remove.
    typical = measured("excitatory")
    pulse = max((low + high) / 2 - typical["packet"] / typical["i_syn"], 0.8 * low + 0.2 * high)
    # With twice the leak's current the membrane rises as fast as it falls, and it reaches the
    # threshold one pulse after the low edge.
    per_weight = measured("leak")["i_syn"] * (1.5 * low + 0.5 * high) / measured("neuron")["v_th"]
    weight = float(np.clip(round(2 * _SLIF_CAPACITANCE / per_weight), *_SLIF_WEIGHTS))
    synapse = calibration.timing_knobs("excitatory", pulse) | {"weight": weight}
    membrane = cells["neuron"].knobs["capacitance"]

    def peak(timer: float, leak: dict[str, float], farads: float) -> Callable[[float], float]:
        source = measured("excitatory", **synapse | {"capacitance": timer})
        return _pair_peak(source, leak, measured("neuron", capacitance=farads))

    def any_leak(size: float) -> dict[str, float]:
        whole = measured("leak", weight=weight)
        return whole | {name: whole[name] * size / weight for name in _GROW_WITH_WEIGHT}

    # First with a leak of any weight. Weights come in steps, so the timer then makes up the rest.
    leak, farads = _place_edges(
        lambda leak, farads: peak(synapse["capacitance"], any_leak(leak), farads),
        [(cells["leak"].knobs["weight"], weight / 2), (membrane, weight / 2 * per_weight)],
        low,
        high,
    )
    leak = cells["leak"].knob_values({"weight": leak})["weight"]
    timer, farads = _place_edges(
        lambda timer, farads: peak(timer, measured("leak", weight=leak), farads),
        [(cells["excitatory"].knobs["capacitance"], synapse["capacitance"]), (membrane, farads)],
        low,
        high,
    )
    neuron = Node("out", "neuron", values={"capacitance": farads})
    network = slif_circuit(synapse | {"capacitance": timer}, leak, neuron)
    return replace(network, metadata={"window_s": [low, high]})


def _place_edges(
    peak_of: Callable[[float, float], Callable[[float], float]],
    knobs: list[tuple[Knob, float]],
    low: float,
    high: float,
) -> list[float]:
    """The values of two knobs, each with a first guess, at which a pair just fires at each edge."""
    from scipy.optimize import least_squares

    *limits, guesses = np.array([(knob.min, knob.max, guess) for knob, guess in knobs]).T
    bounds = np.log(limits / guesses)

    def misses(logs: np.ndarray) -> list[float]:
        peak = peak_of(*(guesses * np.exp(logs)).tolist())
        return [peak(low) - 1, peak(high) - 1]

    fit = least_squares(misses, np.clip(0.0, *bounds), bounds=bounds)
    values = [float(f"{value:.5g}") for value in guesses * np.exp(fit.x)]
    peak = peak_of(*values)
    is_window = peak((low + high) / 2) > 1 > peak(1.02 * high)
    if np.abs(fit.fun).max() > 1e-3 or not is_window:
        raise InputError(f"no single SLIF reaches {_span(low, high)}: use the window filter")
    return values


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


def _pair_peak(
    synapse: dict[str, float], leak: dict[str, float], neuron: dict[str, float]
) -> Callable[[float], float]:
    """How far the membrane gets after a pair, from the neuron's closed form: 1 just fires it."""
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
            lag = -synapse["t_restart"] * math.expm1(-interval / synapse["t_settle"])
            return after(packet, rising, interval + pulse + lag) / trip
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
