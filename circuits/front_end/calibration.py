"""Measuring the parameters of a front end's equations in ngspice. Nothing is fitted."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from behavioral.cells.netlist_hash import netlist_hash
from behavioral.conditions import Conditions
from behavioral.files import load_json, save_json
from behavioral.files.cached import cached
from behavioral.front_end.design import FrontEnd, front_end_cells
from behavioral.front_end.model import Amplifier, Detector, FrontEndModel, Slicer
from behavioral.jit.cache import cache_folder
from behavioral.progress import Progress, no_progress
from circuits.errors import SpiceError
from circuits.fastspice.records import ELECTRON, thermal_voltage
from circuits.flat import Part
from circuits.front_end.bench import GAIN_DEVICE, GATE, Bench, voltage_lines
from circuits.front_end.carrier import Pump, Response, level_curve
from circuits.front_end.chip import AMPLIFIED, AMPLIFIER, DETECTOR, ENVELOPE, HIGH, SLICER

_PROBE = f"iprobe 0 {ENVELOPE} 0 ac 1"
_SIGNAL_HERTZ_PER_SIEMENS = 7e10
"""Near the middle of the amplifier's band, which grows with its transconductance."""
_FOLLOWING = 0.5
_LEAST_SPAN = 150e-6
_RAMP, _RAMP_TIME, _OVERDRIVE = (-0.04, 0.14), 2.0, 0.03


def calibrate_front_end(
    design: FrontEnd,
    conditions: Conditions | None = None,
    mismatch_seed: int | None = None,
    edges: Sequence[str] = ("rise",),
    progress: Progress = no_progress,
    parts: Sequence[Part] | None = None,
) -> FrontEndModel:
    """The model of one chip's front end. It takes a few seconds, and is kept in the cache.

    `parts` are those of `Bench`.
    """
    conditions = conditions or Conditions()
    wiring = [(d.nodes, d.value) for part in parts or () for d in part.devices]

    def measure() -> FrontEndModel:
        progress("measuring the front end in ngspice", 0, 0)
        return measure_front_end(Bench(design, conditions, mismatch_seed, edges, parts))

    return cached(
        cache_path(conditions, design, mismatch_seed, tuple(edges), wiring),
        measure,
        lambda path: load_json(path, FrontEndModel),
        lambda model, path: save_json(path, model),
    )


def cache_path(conditions: Conditions, *facts: object) -> Path:
    """For a result that follows from these facts, the front end's netlists and this package."""
    netlists = [netlist_hash(cell, conditions.process) for cell in front_end_cells().values()]
    key = repr((str(conditions), facts, netlists, _method()))
    return cache_folder() / "front_ends" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"


def input_admittance(bench: Bench) -> tuple[complex, float]:
    """The chip's admittance at the carrier, and the share of it on the swinging gates."""
    carrier = bench.design.carrier
    waves = bench.small_signal(f".ac lin 1 {carrier} {carrier}", pad=1.0)
    return -complex(waves["i(vpad)"][0]), float(abs(waves[f"v({DETECTOR}.swinging)"][0]))


def measure_front_end(bench: Bench) -> FrontEndModel:
    """The model of the front end on this bench, measured now."""
    amplifier, resistance, capacitance = _amplifier(bench)
    power = dict.fromkeys(("detector", "amplifier", "slicer"), 0.0)
    for part, watts in bench.power().items():
        power[part[1:] if part[1:] in power else "slicer"] += watts
    return FrontEndModel(
        bench.design,
        thermal_voltage(bench.conditions.temperature),
        _detector(bench, resistance, capacitance, amplifier.input_capacitance),
        amplifier,
        _slicer(bench, amplifier),
        power,
    )


def _detector(bench: Bench, resistance: float, capacitance: float, load: float) -> Detector:
    design = bench.design
    admittance, pump = pump_of(bench, load)
    # Mismatch leaves the square law alone, and the nominal chip shows how that ends.
    pair, short = pump.responses() if bench.seed is None else _nominal_responses(design)
    levels, whole = level_curve(design, pump.in_the_pump(pair), short, admittance)
    return Detector(
        tuple(levels.tolist()),
        tuple(whole.tolist()),
        admittance.real,
        admittance.imag / (2 * math.pi * design.carrier),
        resistance,
        capacitance,
    )


def pump_of(bench: Bench, load: float) -> tuple[complex, Pump]:
    admittance, swing = input_admittance(bench)
    each = 1.3 * bench.design.detector["pairs"] / admittance.real
    gate = bench.rest[f"{DETECTOR}.gate"]
    return admittance, Pump(
        bench.design.carrier, bench.conditions, gate, swing, each, _wiring(bench), load
    )


def _wiring(bench: Bench) -> float:
    """The mean wiring on the pump's moving nets."""
    devices = [d for d in bench.flat.devices if d.path[0] == DETECTOR]
    wires = (d for d in devices if d.path[-1].startswith("cwire"))
    added = sum(d.value or 0.0 for d in wires if any(n.endswith(".pumped") for n in d.nodes))
    return added / bench.design.detector["pairs"]


@lru_cache(maxsize=16)
def _nominal_responses(design: FrontEnd) -> tuple[Response, Response]:
    bench = Bench(design, Conditions())
    return pump_of(bench, _amplifier(bench)[0].input_capacitance)[1].responses()


def _amplifier(bench: Bench) -> tuple[Amplifier, float, float]:
    """The amplifier, and the detector's output resistance and capacitance."""
    gm, current = (float(bench.settling[f"@{GAIN_DEVICE}[{name}]"][-1]) for name in ("gm", "id"))
    frequency = gm * _SIGNAL_HERTZ_PER_SIEMENS
    omega, at = 2 * math.pi * frequency, f"lin 1 {frequency} {frequency}"
    waves = bench.small_signal(f".ac lin 3 {frequency / 300} {frequency}", sources=[_PROBE])
    low, _, (envelope, gate, out) = np.transpose(
        [waves[f"v({n})"] for n in (ENVELOPE, GATE, AMPLIFIED)]
    )
    coupling = plate = 0.0
    for device in bench.flat.devices:
        if device.path[0] == AMPLIFIER and device.kind == "c" and ENVELOPE in device.nodes:
            coupling += (device.value or 0.0) * (GATE in device.nodes)
            # The capacitor to the restoring gate is in series with about as much again.
            share = 1.0 if "0" in device.nodes else 0.0 if GATE in device.nodes else _FOLLOWING
            plate += (device.value or 0.0) * share
    into_gate = 1j * omega * coupling * (envelope - gate)
    across = gate - out
    # That current charges the gate's capacitance or, at low frequencies, flows on to the output.
    restoring = (1j * omega / 300 * coupling * (low[0] - low[1]) / (low[1] - low[2])).real
    gate_farads = ((into_gate - restoring * across) / gate).imag / omega
    load = (restoring * across - gm * gate) / out
    pump = (1 - into_gate) / envelope - 1j * omega * plate
    resistance = 1 / pump.real

    spectrum = bench.small_signal(f".noise v({AMPLIFIED}) iprobe {at}", sources=[_PROBE])
    total = float(spectrum["onoise_spectrum"][0]) / abs(out / envelope)
    thermal = 4 * ELECTRON * thermal_voltage(bench.conditions.temperature) / resistance
    own = total**2 - thermal * abs(envelope) ** 2
    # sky130's PMOS cards give less than the shot noise, which both of the stage's devices have.
    noise = math.sqrt(max(own, 4 * ELECTRON * current / gm**2))
    amplifier = Amplifier(
        bench.rest[AMPLIFIED],
        current,
        gm,
        float(load.real),
        float(load.imag / omega),
        float(plate + gate_farads),
        coupling,
        float(restoring),
        noise,
    )
    return amplifier, float(resistance), float(pump.imag / omega)


def _slicer(bench: Bench, amplifier: Amplifier) -> Slicer:
    """A slow ramp up and down gives its two levels, and a step past each its two times."""
    flat = replace(
        bench.flat, parts=tuple(p for p in bench.flat.parts if p.name in ("_bias", SLICER))
    )
    nets = {net for device in flat.devices for net in device.nodes} - {AMPLIFIED}
    start = voltage_lines(".ic", {net: v for net, v in bench.rest.items() if net in nets})
    half, (low, high) = bench.conditions.supply / 2, _RAMP

    def switching(corners: Sequence[tuple[float, float]], steps: int) -> tuple[float, float]:
        points = " ".join(f"{time:.9g} {amplifier.rest + volts:.9g}" for time, volts in corners)
        stop = corners[-1][0]
        ending = [*start, f".save v({HIGH})", f".tran {stop / steps} {stop} 0 {stop / steps}"]
        waves = bench.run(flat, [f"vin {AMPLIFIED} 0 pwl({points})"], ending)
        up, down = (waves.crossings(f"v({HIGH})", half, rising=way) for way in (True, False))
        if not len(up) or not len(down):
            raise SpiceError(f"the front end's slicer does not switch at {bench.conditions}")
        return float(up[-1]), float(down[-1])

    up, down = switching([(0, low), (_RAMP_TIME, high), (2 * _RAMP_TIME, low)], 400)
    slope = (high - low) / _RAMP_TIME
    threshold, release = low + slope * up, high - slope * (down - _RAMP_TIME)
    span = max(amplifier.capacitance / amplifier.conductance, _LEAST_SPAN)
    over, under = threshold + _OVERDRIVE, release - _OVERDRIVE
    steps = [(0, under), (span, under), (1.001 * span, over), (2 * span, over)]
    up, down = switching([*steps, (2.001 * span, under), (3 * span, under)], 200)
    growth = math.exp(_OVERDRIVE * amplifier.transconductance / amplifier.current)
    return Slicer(
        threshold, release, (up - span) * (growth - 1), (down - 2 * span) * (1 - 1 / growth)
    )


@cache
def _method() -> str:
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
