"""Sizing a front end for a carrier and for the shortest pulse that it must follow."""

import math
from dataclasses import replace

from behavioral.conditions import Conditions
from behavioral.errors import InputError
from behavioral.files import load_json, save_json
from behavioral.files.cached import cached
from behavioral.front_end.design import (
    ANTENNA_OHMS,
    PAD,
    QUALITY,
    FrontEnd,
    check_carrier,
    front_end_cells,
)
from behavioral.quantities import format_quantity
from circuits.front_end.bench import Bench
from circuits.front_end.calibration import cache_path, input_admittance

SHORTEST_PULSE = 100e-6
_SLOWEST = 0.6e-3
"""The shortest pulse that the amplifier follows on its usual current."""
_EDGE_HASTE = 8.0
"""How much quicker it must be to keep a pulse's length than only to notice the pulse."""
_FASTEST = 24
SLICER_UNITS = 5
_LOAD_PER_UNIT = 8
"""The amplifier's units of current for each of the slicer's. It sets the threshold."""
_SETTLING_SHARE = 0.27
"""Of the response time, the most that the detector's time constant may take."""
_LOADING = 2.0
"""The detector's input resistance over the tank's. Less gives less signal, and more is slower."""
_PAIR_FARADS, _STAGE_FARADS, _AMPLIFIER_FARADS = 6e-15, 10e-15, 0.22e-12
_UNIT_OHMS = 30e6
"""Roughly the input resistance of one pair, if the replica has one unit of length and current."""


def size_front_end(
    carrier: float, pulse: float, times_falls: bool = False, units: int = SLICER_UNITS
) -> FrontEnd:
    """The front end for pulses and gaps of at least `pulse` seconds, matched in ngspice.

    With `times_falls` the end of each pulse counts too, which takes more current. `units` scales
    the currents of the amplifier and the slicer, from 2 on.
    """
    check_carrier(carrier)
    haste = _EDGE_HASTE if times_falls else 1.0
    if pulse < 0.999 * SHORTEST_PULSE:
        raise InputError(
            f"a front end follows pulses and gaps from {format_quantity(SHORTEST_PULSE, 's')}, "
            f"and this packet has one of {format_quantity(pulse, 's')}"
        )
    return cached(
        cache_path(Conditions(), carrier, pulse, haste, units),
        lambda: _sized(carrier, pulse, haste, units),
        lambda path: load_json(path, FrontEnd),
        lambda design, path: save_json(path, design),
    )


def _sized(carrier: float, pulse: float, haste: float, units: int) -> FrontEnd:
    speed = min(math.ceil(_SLOWEST * haste / pulse - 1e-6), _FASTEST)
    pairs, resistance = _pump_for(carrier, pulse / haste)
    units *= speed
    density, hysteresis = math.ceil(units / 24), max(round(units / SLICER_UNITS), 1)
    design = FrontEnd(
        carrier,
        inductance=1.0,
        shunt=1.0,
        detector={"pairs": pairs},
        amplifier={
            "load": round(_LOAD_PER_UNIT * units / density),
            "density": density,
            "restore": hysteresis,
        },
        slicer={"current": units - hysteresis, "hysteresis": hysteresis},
    )
    strength = _UNIT_OHMS / (pairs * resistance)
    for _ in range(2):
        current = math.ceil(strength / 24)
        replica = max(round(strength / current), 1)
        design = replace(design, detector={"pairs": pairs, "replica": replica, "current": current})
        admittance, _ = input_admittance(Bench(design, Conditions()))
        if 0.85 < (error := 1 / (admittance.real * resistance)) < 1.15:
            break
        strength = replica * current * error
    return matched(design, admittance)


def matched(design: FrontEnd, admittance: complex) -> FrontEnd:
    """The design with the inductor and capacitor that match this chip to the antenna."""
    omega = 2 * math.pi * design.carrier
    chip = 1 / (admittance + 1j * omega * design.pad)
    reactance = -chip.imag
    for _ in range(8):
        series = chip.real + reactance / design.quality
        if series >= ANTENNA_OHMS:
            raise InputError(
                f"at {format_quantity(design.carrier, 'Hz')} the inductor and the chip have "
                f"{series:.0f} Ω in series, and this match needs less than the antenna's"
            )
        ratio = math.sqrt(ANTENNA_OHMS / series - 1)
        reactance = ratio * series - chip.imag
    return replace(design, inductance=reactance / omega, shunt=ratio / (ANTENNA_OHMS * omega))


def _pump_for(carrier: float, response: float) -> tuple[int, float]:
    """The most pairs that settle well within the response time, and their input resistance."""
    knob = front_end_cells()["detector"].knobs["pairs"]
    for pairs in range(int(knob.max), int(knob.min) - 1, -1):
        resistance = _LOADING * QUALITY / (2 * math.pi * carrier * (PAD + _PAIR_FARADS * pairs))
        output = 2.3 * pairs**2 * resistance
        if output * (_STAGE_FARADS * pairs + _AMPLIFIER_FARADS) < _SETTLING_SHARE * response:
            break
    return pairs, resistance
