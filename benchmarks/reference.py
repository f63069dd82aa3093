"""The reference in ngspice: its time base over the conditions, its trim, and its start-up."""

import itertools
import re

import numpy as np

from behavioral.calibration import default_calibration
from behavioral.cells.process import CAPACITOR_CORNERS, LAST_CODE
from behavioral.conditions import Conditions
from behavioral.network import Axon, Network, Node
from behavioral.rates import Proportion
from behavioral.stimulus import Stimulus
from circuits.deck import export_deck
from circuits.ngspice import map_runs, simulate
from circuits.ngspice_engine import NgspiceEngine
from circuits.trim import trim_code
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress

_TIME = 3e-3
_SUPPLIES = (0.81, 0.9, 0.99)
_TEMPERATURES = (-20, 0, 27, 70, 85)
_CORNERS = tuple(Conditions().process.corners)
_CHIPS, _STARTS, _WAIT = 300, 40, 3.0
_SETTLED = 3e-4
"""Volts on the mirrors' gate, which is 1% of their current."""


def _delay() -> Network:
    node = Node("out", "delay", values=default_calibration().timing_knobs("delay", _TIME))
    return Network([node], [Axon("in", "out", "start")], outputs=["out"])


def time_and_power(conditions: Conditions) -> tuple[float, float]:
    """A delay cell's time, and the power at rest."""
    engine = NgspiceEngine(conditions=conditions)
    (time,) = engine.run(_delay(), Stimulus({"in": [0.0]}), 1.3 * _TIME).output_spikes
    return time, (engine.run(_delay(), None, 1e-4).energy or 0.0) / 1e-4


def time_base() -> None:
    chips = list(itertools.product(_CORNERS, CAPACITOR_CORNERS[1:], _SUPPLIES))
    nominal, power = time_and_power(Conditions())
    rows = []
    for temperature in _TEMPERATURES:
        each = [Conditions(c, temperature, volts, capacitors=caps) for c, caps, volts in chips]
        label = f"{temperature} °C"
        times, powers = np.transpose(map_runs(time_and_power, each, progress=show_progress))
        errors, picowatts = times / nominal - 1, powers * 1e12
        rows.append(
            [
                label,
                f"{errors.min():+.1%} to {errors.max():+.1%}",
                f"{picowatts.min():.0f} to {picowatts.max():.0f} pW",
            ]
        )
    print(f"A delay of 3 ms on {len(chips)} trimmed chips. The nominal one rests on {power:.3g} W.")
    print(text_table(["temperature", "error of the time", "power at rest"], rows), end="\n\n")


def codes() -> None:
    bias, rows = Conditions().process.bias, []
    for corner, capacitors in (("tt", "typical"), ("ss", "high"), ("ff", "low")):
        conditions = Conditions(corner, capacitors=capacitors)
        found = np.array([trim_code(conditions, seed) for seed in range(_CHIPS)])
        sigma = np.log([bias.factor(code) for code in found]).std(ddof=1)
        inside = Proportion(int(((found > 0) & (found < LAST_CODE)).sum()), _CHIPS)
        rows.append([f"{corner}, {capacitors}", trim_code(conditions), f"{sigma:.1%}", inside])
    header = ["corner, capacitors", "code", "untrimmed sigma", "chips within the trim's range"]
    print(text_table(header, rows), end="\n\n")


def settling_time(conditions: Conditions, seed: int, ramp: float) -> float:
    """From the end of a supply ramp, in the exported deck with no guess at its voltages."""
    deck = export_deck(_delay(), None, 1e-4, None, conditions, seed)
    deck = deck.replace(".save", ".save v(bp)\n.save", 1)
    settled = simulate(deck)["v(bp)"][0]
    deck = re.sub(r"\.nodeset.*\n", "", deck)
    deck = re.sub(r"vdd vdd 0 .*", f"vdd vdd 0 pwl(0 0 {ramp} {conditions.supply})", deck)
    waves = simulate(re.sub(r"\.tran .*", f".tran {(ramp + _WAIT) / 300} {ramp + _WAIT}", deck))
    return float(waves.time[np.abs(waves["v(bp)"] - settled) > _SETTLED][-1] - ramp)


def _random_start(seed: int) -> float:
    random = np.random.default_rng(seed)
    conditions = Conditions(
        str(random.choice(_CORNERS)),
        random.choice(_TEMPERATURES),
        random.choice(_SUPPLIES),
        capacitors=str(random.choice(CAPACITOR_CORNERS)),
    )
    return settling_time(conditions, seed, float(f"{10 ** random.uniform(-5, 1):.3g}"))


def main() -> None:
    time_base()
    codes()
    waits = np.array(map_runs(_random_start, range(_STARTS), progress=show_progress))
    started = Proportion(int((waits < 0.9 * _WAIT).sum()), _STARTS)
    print(f"Random chips, conditions and ramps of 10 µs to 10 s that start: {started}")
    print(f"They are within 1% after {np.median(waits):.2f} s, and at worst {waits.max():.2f} s.")
