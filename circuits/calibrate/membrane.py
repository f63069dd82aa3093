"""Measuring what attaches to a membrane, with the membrane held by a voltage clamp."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from behavioral.cells.arrays import array_of
from behavioral.cells.models import INHIBITORY, LEAK
from behavioral.cells.neuron_model import SWING, TAIL_TIME, V_CHANNEL, V_KNEE, V_TYPICAL
from behavioral.conditions import SPIKE_WIDTH
from behavioral.model import Model
from behavioral.model.expression import evaluate, parse_expression
from behavioral.stimulus import Floats
from circuits.calibrate.bench import Bench, Parameters, transient
from circuits.ngspice import Waveforms

CLAMP = SWING / 2
_SWEEP_TIME = 10e-6
_MEMBRANE_PACE = 2e-3
_SLOW_PACE = 20.0
_BARELY = 0.008
_METER_FARADS = 1e-12
_TAIL_AGES = np.geomspace(40e-6, 1e-3, 12)

Columns = dict[str, list[float]]


class Sink(NamedTuple):
    """A current that saturates at `at_knee` with the constant `u`, then rises with `slope`."""

    at_knee: float
    u: float
    slope: float

    @property
    def typical(self) -> float:
        return self.at_knee + self.slope * (V_TYPICAL - V_KNEE)


def run_clamped(bench: Bench, analysis: str, clamp: str, sources: Mapping[str, str]) -> Waveforms:
    """Run with the membrane on the source `clamp`, and a meter for `charge_drawn`.

    ngspice integrates the current itself, which is exact where a sum over its samples is not.
    """
    net = bench.net("to_membrane", "membrane")
    meter = f"fmeter meter 0 v{net} 1\ncmeter meter 0 {_METER_FARADS}\n.ic v(meter)=0"
    return bench.run(analysis, {**sources, net: clamp}, meter)


def charge_drawn(waves: Waveforms, times: ArrayLike) -> Floats:
    """What the cell has taken from the membrane by each time."""
    return np.asarray(_METER_FARADS * np.interp(np.asarray(times), waves.time, waves["v(meter)"]))


def measure_leak(bench: Bench) -> Parameters:
    """A constant sink."""
    static = bench.static_power(bench.run(".op", {bench.net("to_membrane"): "0"}))
    mirror = _measure_mirror(bench, {})
    return _with_bent_load(LEAK, mirror) | {"p_static": static, "q_kept": _kept(bench)}


def _kept(bench: Bench) -> float:
    """How much less charge a climb takes just after a spike than from rest."""
    climb = _MEMBRANE_PACE / 4
    again = climb + SPIKE_WIDTH
    clamp = (
        f"pwl(0 0 {climb} {SWING} {climb + SPIKE_WIDTH / 50} 0 {again} 0 {again + climb} {SWING})"
    )
    waves = run_clamped(bench, transient(again + climb, 400), clamp, {})
    first, reset, second = charge_drawn(waves, [climb, again, again + climb])
    return float(first - (second - reset))


def measure_drive(bench: Bench) -> Parameters:
    """A constant source."""
    net = bench.net("to_membrane")
    waves = bench.run(".op", {net: f"{CLAMP}"})
    return {
        "i_syn": float(waves[f"i(v{net})"][0]),
        "c_load": measure_load(bench),
        "p_static": bench.static_power(waves),
    }


def measure_switched_sink(bench: Bench) -> Parameters:
    """An inhibitory synapse: its mirror while it is on, its leakage and tail while it is off."""
    found = _measure_mirror(bench, {bench.net("spike_in"): f"{bench.supply}"})
    leakage = measure_leakage(bench, SWING)
    waves = run_clamped(bench, transient(_TAIL_AGES[-1], 200), f"pwl(0 0 1e-6 {SWING})", {})
    drawn = charge_drawn(waves, _TAIL_AGES)
    in_drain = SWING * (found["c_load"] + found["q_channel"] / (SWING + V_CHANNEL))
    filled = tail_filled(found, _TAIL_AGES)
    q_tail = filled @ (drawn - in_drain - leakage.typical * _TAIL_AGES) / (filled @ filled)
    found |= {"q_tail": max(float(q_tail), 0.0), "i_off": leakage.typical, "u_off": leakage.u}
    return _with_bent_load(INHIBITORY, found)


def with_strings(weights: Sequence[float], measured: Columns) -> Columns:
    """A sink's parameters at these weights, told apart for the stages of its strings.

    While a synapse is off, only a string's last stage faces the membrane, like a whole unit. The
    charge that the others take as it turns on is about what that stage's tail then gives them.
    """
    arrays = [array_of("weight", weight) for weight in weights]
    columns = {name: np.array(values) for name, values in measured.items()}
    unit = {name: values[weights.index(1.0)] for name, values in measured.items()}
    if "q_tail" in columns:
        has_string = np.array([bool(array.string) for array in arrays])
        facing = np.array([array.whole + int(array.string[-1:] or 0) for array in arrays])
        plain = {n: facing * unit[n] for n in ("q_channel", "q_tail", "c_load", "lift")}
        plain |= {"duration": np.full(len(weights), unit["duration"])}
        columns |= {n: np.where(has_string, value, columns[n]) for n, value in plain.items()}
    per_amp = columns["q_channel"] / columns["i_syn"]
    columns["gates"] = per_amp / per_amp[weights.index(1.0)]
    return {name: values.tolist() for name, values in columns.items()}


def tail_filled(mirror: Parameters, age: Floats | float) -> Floats:
    """How full a tail is, `age` seconds after its switch opened under a high membrane."""
    half_time = TAIL_TIME * mirror["q_channel"] / mirror["i_syn"]
    return np.asarray(np.sqrt(age) / (np.sqrt(age) + np.sqrt(half_time)))


def measure_leakage(bench: Bench, swing: float) -> Sink:
    """The current that a cell at rest draws from the membrane."""
    volts, amps, _ = _sweep(bench, swing, _SLOW_PACE, {})
    return _fit_sink(volts, amps)


def _measure_mirror(bench: Bench, sources: Mapping[str, str]) -> Parameters:
    """A conducting mirror's current and charge. Its `c_load` is the junction's alone."""
    volts, amps, _ = _sweep(bench, SWING, _SLOW_PACE, sources)
    if amps[-1] <= 0:
        raise bench.error("it draws no current from the membrane")
    # An error counts most where a source that barely wins would linger: near the top.
    sink = _fit_sink(volts, amps, _BARELY * amps.max() / ((1 + _BARELY) * amps.max() - amps))
    _, lifted, stored = _sweep(bench, SWING, _MEMBRANE_PACE, sources)
    shapes = np.column_stack([volts, volts / (volts + V_CHANNEL)])
    junction, channel = np.linalg.lstsq(shapes, stored)[0].tolist()
    return {
        "i_syn": sink.typical,
        "u_sat": sink.u,
        "early": sink.slope / sink.typical,
        "lift": max(float(np.mean(lifted[volts > V_KNEE] / amps[volts > V_KNEE])) - 1, 1e-9),
        "c_load": junction,
        "q_channel": max(channel, 0.0),
        "gates": 1.0,
    }


def _with_bent_load(model: Model, found: Parameters) -> Parameters:
    bent = evaluate(parse_expression(model.outputs["bent"]), found)
    return found | {"c_load": found["c_load"] + float(bent)}


def _fit_sink(volts: Floats, amps: Floats, weights: Floats | float = 1.0) -> Sink:
    scale = max(float(np.abs(amps).max()), 1e-18)

    def misfit(guess: Floats) -> Floats:
        at_knee, log_u, slope = guess
        u = np.exp(log_u)
        saturating = np.expm1(-np.minimum(volts, V_KNEE) / u) / np.expm1(-V_KNEE / u)
        current = at_knee * saturating + slope * np.maximum(volts - V_KNEE, 0)
        return np.asarray((current - amps / scale) * weights / np.mean(weights))

    bounds = [1e-4, np.log(0.01), 0], [np.inf, np.log(20), np.inf]
    at_knee, log_u, slope = least_squares(misfit, [0.9, np.log(0.03), 0.1], bounds=bounds).x
    return Sink(float(at_knee * scale), float(np.exp(log_u)), float(slope * scale))


def measure_load(bench: Bench, swing: float = SWING) -> float:
    """The mean capacitance of the membrane pin."""
    volts, _, stored = _sweep(bench, swing, _SWEEP_TIME, {})
    return float(stored[-1] / volts[-1])


def _sweep(
    bench: Bench, swing: float, time: float, sources: Mapping[str, str]
) -> tuple[Floats, Floats, Floats]:
    """Voltages, with the current conducted and the charge stored at each.

    Conduction is the same on the way up and on the way down, and charging is opposite.
    """
    waves = run_clamped(
        bench, transient(2 * time, 200), f"pwl(0 0 {time} {swing} {2 * time} 0)", sources
    )
    shares = np.linspace(0.02, 0.98, 49)
    up, down = time * shares, time * (2 - shares)
    current = waves[f"i(v{bench.net('to_membrane', 'membrane')})"]
    amps = -(np.interp(up, waves.time, current) + np.interp(down, waves.time, current)) / 2
    stored = (
        charge_drawn(waves, up) + charge_drawn(waves, down) - charge_drawn(waves, 2 * time)
    ) / 2
    return swing * shares, amps, stored
