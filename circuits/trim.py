"""The trim code of a chip, found as a production test would find it.

The test times a timer that has no mismatch of its own, at 27 °C and the nominal supply, and picks
the code that brings it nearest to the nominal chip's time. ngspice runs it for every engine, so
that a seed is the same chip on all of them.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from behavioral.cells.cell import shipped_cells
from behavioral.cells.process import TYPICAL
from behavioral.conditions import SPIKE_WIDTH, Conditions
from circuits.cell_circuit import RAILS, cell_devices, pin_roles
from circuits.errors import SpiceError
from circuits.flat import FlatCircuit, Part
from circuits.ngspice import Waveforms, simulate

_TEST_KNOBS = {"capacitance": 200e-15, "current": 1.5}
_LONGEST_TEST = 0.2
_MILD = 27.0


def trim_code(conditions: Conditions, mismatch_seed: int | None = None) -> int:
    """The code of this chip: the one that `conditions.trim` asks for, or else the tested one."""
    bias = conditions.process.bias
    if conditions.trim is not None:
        return bias.nearest_code(conditions.trim)
    at_test = replace(conditions, temperature=_MILD, supply=conditions.process.supply)
    return bias.nearest_code(_tested_factor(at_test, mismatch_seed))


@lru_cache(maxsize=4096)
def _tested_factor(conditions: Conditions, seed: int | None) -> float:
    """The factor on the untrimmed reference that the chip needs, before it is rounded."""
    bias = conditions.process.bias
    if seed is not None:
        # Mismatch moves only the current, which is quicker to measure than a time.
        start = _tested_factor(conditions, None)
        first = bias.nearest_code(start)
        wanted = _current(conditions, None, first) ** 2 / _current(conditions, seed, first)
        wanted *= start / bias.factor(first)
        return _solved(conditions, start, lambda code: wanted / _current(conditions, None, code))
    nominal = replace(conditions, corner=TYPICAL, capacitors="typical")
    if conditions == nominal:
        return 1.0
    time = _time(nominal, bias.untrimmed_code)
    return _solved(conditions, 1.0, lambda code: _time(conditions, code) / time)


def _solved(conditions: Conditions, factor: float, slowness: Callable[[int], float]) -> float:
    bias = conditions.process.bias
    for _ in range(2):
        code = bias.nearest_code(factor)
        factor = bias.factor(code) * slowness(code)
    return factor


@lru_cache(maxsize=64)
def _bench(conditions: Conditions, cell: str, clamped: bool = False) -> FlatCircuit:
    declared = shipped_cells()[cell]
    pins = {pin: RAILS.get(role, pin) for pin, role in pin_roles(declared).items()}
    knobs = {name: value for name, value in _TEST_KNOBS.items() if name in declared.knobs}
    tested = Part("test", declared, cell_devices(declared, knobs, conditions), pins)
    driven = frozenset({"mem" if clamped else "start"})
    return FlatCircuit((Part.shared_bias("bias", conditions), tested), conditions, driven).merged


@lru_cache(maxsize=256)
def _time(conditions: Conditions, code: int) -> float:
    high, stop = conditions.supply, 4e-3
    spike = f"vstart start 0 pulse(0 {high} 0 0.1u 0.1u {SPIKE_WIDTH} 1)"
    while stop < _LONGEST_TEST:
        ending = [".save v(idle)", f".tran {stop / 200} {stop} 0 {stop / 200}"]
        deck = _bench(conditions, "timer").deck("trim test", [spike], ending, code=code)
        if len(ends := simulate(deck).crossings("v(idle)", high / 2)):
            return float(ends[-1])
        stop *= 4
    raise SpiceError(f"the trim's test timer does not run out at {conditions}")


def _current(conditions: Conditions, seed: int | None, code: int) -> float:
    return float(_at_rest(conditions, seed, code)["i(vmem)"][-1])


def reference_at_rest(conditions: Conditions, seed: int | None, code: int) -> dict[str, float]:
    """The voltages in this chip's reference, by the names that its cell gives its nodes."""
    waves, (bias, _) = _at_rest(conditions, seed, code), _bench(conditions, "drive", True).parts
    nets = {node: f"v({bias.net(node)})" for device in bias.devices for node in device.nodes}
    return {node: float(waves[net][-1]) for node, net in nets.items() if net in waves}


@lru_cache(maxsize=1024)
def _at_rest(conditions: Conditions, seed: int | None, code: int) -> Waveforms:
    bench = _bench(conditions, "drive", clamped=True)
    shifts = None
    if seed is not None:
        shifts = bench.shifts(seed) * np.array([d.path[0] == "bias" for d in bench.devices])
    # When it is cold, the operating point is found only by steps from a milder temperature.
    cooling = conditions.temperature - _MILD
    analysis = f".dc temp {_MILD} {conditions.temperature} {cooling / 4}" if cooling < 0 else ".op"
    deck = bench.deck("trim test", ["vmem mem 0 0"], [analysis], shifts, code=code)
    return simulate(deck)
