"""Measuring the cells that hold a saturating timer: timers, delays and synapses."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares

from behavioral.cells.models import EDGE_TIME, TIMER
from behavioral.cells.neuron_model import LATE_TIME
from behavioral.conditions import SPIKE_WIDTH
from behavioral.model.expression import evaluate
from circuits.calibrate.bench import Bench, Parameters, transient
from circuits.calibrate.membrane import (
    CLAMP,
    charge_drawn,
    measure_load,
    measure_switched_sink,
    run_clamped,
    tail_filled,
)
from circuits.ngspice import Waveforms

_FIRST, _RESTART = 2 * SPIKE_WIDTH, 6 * SPIKE_WIDTH
_LONGEST = 2.0
_STEPS = 300
_FIRST_GUESS = 0.25e-3
_STEADY = 40e-6, 55e-6
"""This long from either end of even the shortest pulse, its current is steady."""
_SETTLED = 100e-6


def measure_timer(bench: Bench) -> Parameters:
    """Start the timer, restart it at once, and watch it run out."""
    waves, end = _run_out(bench)
    duration = end - _RESTART
    static = bench.static_power(waves)
    early, late = _RESTART + 0.2 * duration, _RESTART + 0.6 * duration
    running_power = bench.energy(waves, early, late) / (late - early)
    parameters = {"duration": duration, "p_static": static, **bench.ambient}

    sourced = 0.0
    if bench.cell.ports_of("to_membrane"):
        if "source" in bench.cell.equations.outputs:
            sourced = -_mean_current(waves, early, late)
            first, late = (-charge for charge in _extra_at_start(waves, end))
            packet = first - _extra_at_end(waves, end)
            parameters |= {
                "i_syn": sourced,
                "i_off": float(waves[f"i(v{bench.net('to_membrane')})"][0]),
                "packet": packet,
                "slowness": float(np.clip(late / packet, 1e-3, 1)),
                "c_load": measure_load(bench),
            }
        else:
            sink = measure_switched_sink(bench)
            # The tail's filling blurs the current's fall, so the end is found from the charge.
            in_tail = sink["q_tail"] * tail_filled(sink, _SETTLED) + sink["i_off"] * _SETTLED
            overrun = float(_extra_at_end(waves, end) - in_tail) / sink["i_syn"]
            parameters |= sink | {"duration": duration + overrun}
    elif bench.cell.ports_of("level_out"):
        falls = waves.crossings(f"v({bench.net('level_out')})", bench.supply / 2, rising=False)
        parameters["t_level"] = max(float(falls[0]) - _FIRST, 1e-9)

    restart = _RESTART - SPIKE_WIDTH, _RESTART + 2 * SPIKE_WIDTH
    e_start = bench.energy(waves, *restart) - running_power * 3 * SPIKE_WIDTH
    whole = bench.energy(waves, 0, waves.time[-1])
    i_ramp = running_power / bench.supply - sourced
    parameters |= {
        "i_ramp": i_ramp,
        "e_start": e_start,
        "e_spike": whole - 2 * e_start - running_power * (end - _FIRST),
        **_fit_ramp(bench, waves, duration, i_ramp),
    }
    lag, settling = _restart_lag(bench, duration)
    parameters |= settling | {name: parameters[name] - lag for name in ("duration", "t_hold")}
    return parameters | _cut_short(bench, parameters, running_power)


def _restart_lag(bench: Bench, duration: float) -> tuple[float, Parameters]:
    """How much longer the bench's restart makes the time than a start from rest, and any other."""
    age, gap = min(0.6 * duration, 2 * _SETTLED), _RESTART - _FIRST

    def reached(waves: Waveforms, *times: float) -> np.ndarray:
        return np.interp(times, waves.time, waves[bench.probe("x")])

    late = _FIRST + age + SPIKE_WIDTH
    rested, again, before = reached(
        _run(bench, [_FIRST, late], late + age), _FIRST + age, late + age, late + 0.8 * age
    )
    (soon,) = reached(_run(bench, [_FIRST, _RESTART], _RESTART + age), _RESTART + age)
    slope = (again - before) / (0.2 * age)
    lag, whole = (max(float(rested - x) / slope, 1e-9) for x in (soon, again))
    settle = gap / -np.log(np.clip(1 - lag / whole, 1e-3, 0.9))
    return lag, {"t_restart": whole, "t_settle": float(settle)}


def _cut_short(bench: Bench, found: Parameters, running_power: float) -> Parameters:
    """What a restart costs beyond `e_start`, well before the end of the time and just before it."""
    duration, hold = found["duration"], found["t_hold"]

    def extra(age: float) -> float:
        started, stop = _FIRST + 2 * SPIKE_WIDTH, _FIRST + age + 2 * SPIKE_WIDTH
        spent = bench.energy(_run(bench, [_FIRST, _FIRST + age], stop), started, stop)
        return spent - running_power * (stop - started) - found["e_start"]

    middle = max(0.7 * (duration - EDGE_TIME), 0.5 * duration)
    refill = max(extra(middle) * (duration - hold) / max(middle - hold, 0.2 * duration), 1e-17)
    late = extra(min(0.997 * duration, duration - SPIKE_WIDTH))
    return {"e_refill": refill, "e_edge": max(late - refill, 1e-17)}


def _run(bench: Bench, starts: Sequence[float], stop: float) -> Waveforms:
    sources = {bench.net("spike_in"): bench.pulses(starts)}
    if bench.cell.ports_of("to_membrane"):
        return run_clamped(bench, transient(stop, _STEPS), f"{CLAMP}", sources)
    return bench.run(transient(stop, _STEPS), sources)


def _mean_current(waves: Waveforms, start: float, stop: float) -> float:
    return float(np.diff(charge_drawn(waves, [start, stop]))[0] / (stop - start))


def _extra_at_start(waves: Waveforms, end: float) -> tuple[float, float]:
    """The charge drawn as the switch closes, beyond a square pulse's, and the late part of it."""
    # A string in series takes longer to settle, and is measured in a long pulse.
    early, late = np.multiply(_STEADY, np.clip(end / _FIRST_GUESS, 1, 10))
    steady = _mean_current(waves, _FIRST + early, _FIRST + late)
    ages = np.array([late, LATE_TIME / 2])
    whole, soon = (charge_drawn(waves, _FIRST + ages) - steady * ages).tolist()
    return whole, (whole - soon) * math.exp(0.5)


def _extra_at_end(waves: Waveforms, end: float) -> float:
    """The same as it opens."""
    steady = _mean_current(waves, end - _STEADY[1], end - _STEADY[0])
    span = _STEADY[0] + _SETTLED
    return _mean_current(waves, end - _STEADY[0], end + _SETTLED) * span - steady * _STEADY[0]


def _run_out(bench: Bench) -> tuple[Waveforms, float]:
    """A run that lasts until the timer has ended and settled, and the time at which it ends."""
    stop = _FIRST_GUESS
    while stop < _LONGEST:
        waves = _run(bench, [_FIRST, _RESTART], stop)
        end = _end_time(bench, waves)
        if end is not None and 1.3 * end + _SETTLED <= stop:
            return waves, end
        # The ramp so far says when it will be full.
        reached = max(waves[bench.probe("x")][-1] / bench.supply, 1e-3)
        stop = 1.5 * (end or stop / reached) + 200e-6
    raise bench.error(f"its timer does not run out within {_LONGEST:g} s")


def _end_time(bench: Bench, waves: Waveforms) -> float | None:
    after = _RESTART + 3 * SPIKE_WIDTH
    if bench.cell.ports_of("to_membrane"):
        # A sink's current fades slowly as its tail fills, and falls through 85% as it is cut.
        clamp = f"i(v{bench.net('to_membrane')})"
        # A string in series takes a while to settle.
        climbs = waves.crossings(bench.probe("x"), 0.4 * bench.supply)
        after = max(after, climbs[0]) if len(climbs) else waves.time[-1]
        flowing = float(np.interp(after, waves.time, waves[clamp]))
        ends = waves.crossings(clamp, flowing * (0.85 if flowing < 0 else 0.5), rising=flowing < 0)
    else:
        ends = waves.crossings(f"v({bench.net('level_out', 'spike_out')})", bench.supply / 2)
    ends = ends[ends > after]
    return float(ends[0]) if len(ends) else None


def _fit_ramp(bench: Bench, waves: Waveforms, duration: float, i_ramp: float) -> Parameters:
    ages = np.linspace(1.2 * SPIKE_WIDTH, duration - 0.4 * SPIKE_WIDTH, 200)
    measured = np.interp(_RESTART + ages, waves.time, waves[bench.probe("x")])
    voltage = TIMER.expand("x")

    def shape(logs: np.ndarray) -> Parameters:
        swing, hold, knee, softness = np.exp(logs)
        c_ramp = i_ramp * duration / swing
        return {"c_ramp": c_ramp, "t_hold": hold * duration, "v_knee": knee, "u_knee": softness}

    start = np.log([0.9 * bench.supply, 4 * SPIKE_WIDTH / duration, 0.85 * bench.supply, 0.03])

    def residuals(logs: np.ndarray) -> np.ndarray:
        values = shape(logs)
        ramp = i_ramp / values["c_ramp"] * (ages - values["t_hold"])
        modelled = evaluate(voltage, values | {"ramp": ramp, "high": 1.0, "v_dd": bench.supply})
        # Long ramps hardly show their knee; the slight pull keeps it smooth across the grid.
        return np.append(modelled - measured, 2e-3 * (logs - start))

    return {name: float(value) for name, value in shape(least_squares(residuals, start).x).items()}
