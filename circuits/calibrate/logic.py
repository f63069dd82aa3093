"""Measuring the cells that have no analog state: the bias, buffers and gates."""

from dataclasses import replace

import numpy as np

from behavioral.cells.cell import shipped_cells
from behavioral.cells.neuron_model import V_TYPICAL
from circuits.calibrate.bench import Bench, Parameters, transient
from circuits.ngspice import Waveforms

_SLOT = 100e-6
_LAGS = np.geomspace(4e-9, 4e-6, 25)


def measure_bias(bench: Bench) -> Parameters:
    """The power of the reference and its mirrors, and the currents that they set."""

    def unit_current(cell: str) -> float:
        mirror = replace(bench, cell=shipped_cells()[cell])
        return abs(float(mirror.run(".op", {"pin_mem": f"{V_TYPICAL}"})["i(vpin_mem)"][0]))

    return {
        "p_static": bench.static_power(bench.run(".op", {})),
        "i_source": unit_current("drive"),
        "i_sink": unit_current("leak"),
    }


def measure_buffer(bench: Bench) -> Parameters:
    """A buffer's latency and energy."""
    waves = bench.run(transient(2 * _SLOT), {bench.net("spike_in"): bench.pulses([_SLOT])})
    return {
        "t_latency": _latency(bench, waves, _SLOT),
        "p_static": bench.static_power(waves),
        "e_start": bench.energy(waves, 0, 2 * _SLOT),
        "e_spike": 0.0,
    }


def measure_gate(bench: Bench) -> Parameters:
    """One slot each: a blocked probe, a veto, an allow, and an allowed probe."""
    allowed = 3.4 * _SLOT
    sources = {
        "pin_probe": bench.pulses([0.4 * _SLOT, allowed]),
        "pin_veto": bench.pulses([1.2 * _SLOT], _SLOT / 2, low=True),
        "pin_allow": bench.pulses([2.2 * _SLOT, 3.2 * _SLOT], _SLOT / 2, low=True),
    }
    waves = bench.run(transient(4 * _SLOT), sources)
    probe, veto, allow, passed = (bench.energy(waves, k * _SLOT, (k + 1) * _SLOT) for k in range(4))
    return {
        "t_latency": _latency(bench, waves, allowed),
        "p_static": bench.static_power(waves),
        "t_allow": _set_up_time(bench, "allow"),
        "t_veto": _set_up_time(bench, "veto"),
        "e_probe": probe,
        "e_veto": veto,
        "e_allow": allow,
        "e_spike": passed - probe - allow,
    }


def _set_up_time(bench: Bench, port: str) -> float:
    """How long before the probe a level must come on for the gate to heed it."""
    starts = _SLOT * np.arange(1, len(_LAGS) + 1)
    sources = {"pin_allow": "0", f"pin_{port}": bench.pulses(starts, _SLOT / 2, low=True)}
    sources["pin_probe"] = bench.pulses(starts + _LAGS)
    waves = bench.run(transient(starts[-1] + _SLOT), sources)
    passed = len(waves.crossings(f"v({bench.net('spike_out')})", bench.supply / 2))
    unheeded = len(_LAGS) - passed if port == "allow" else passed
    return float(np.exp(np.interp(unheeded - 0.5, range(len(_LAGS)), np.log(_LAGS))))


def _latency(bench: Bench, waves: Waveforms, spike: float) -> float:
    fired = waves.crossings(f"v({bench.net('spike_out')})", bench.supply / 2)
    if len(fired) != 1:
        raise bench.error(f"it should pass one spike, and gave {len(fired)}")
    return max(float(fired[0]) - spike, 1e-9)
