"""A network and its stimulus as a self-contained ngspice deck."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from behavioral.cells.cell import Cell, own_cells
from behavioral.conditions import Conditions
from behavioral.errors import InputError
from behavioral.files import PathLike
from behavioral.front_end import FrontEnd
from behavioral.network import Network
from behavioral.stimulus import Stimulus
from circuits.circuit import Circuit
from circuits.front_end.bench import resting_deck
from circuits.front_end.chip import AMPLIFIED, ENVELOPE, match_lines, whole_chip
from circuits.netlist.numbers import format_number
from circuits.ngspice.messages import Corners
from circuits.sources import StimulusWaveforms

if TYPE_CHECKING:
    from behavioral.calibration import Calibration

MAX_DURATION = 1000.0
"""Seconds; past this, a double no longer resolves a spike's edges."""
MAX_STEP = 100e-6
ONE_THREAD = ".options num_threads=1"
"""By default ngspice spins on two threads, which is 40 times slower on a busy machine."""
_LEAD_IN = 0.12 * MAX_STEP
_POINTS_PER_LINE = 4


def export_deck(
    network: Network,
    stimulus: Stimulus | None,
    duration: float,
    calibration: "Calibration | None" = None,
    conditions: Conditions | None = None,
    mismatch_seed: int | None = None,
    noise_seed: int | None = None,
    cells: Sequence[Cell | PathLike] = (),
    layout: PathLike | None = None,
    as_drawn: bool = True,
) -> str:
    """The text of a deck for ``ngspice -b -r out.raw DECK``: the circuit that the engine runs.

    A user's own cells come from `cells` or the calibration, which also sets the default conditions.
    With `layout`, the folder of the network's layout, the deck holds the extracted circuit.
    A receiver with a front end is given whole, from its antenna on, and with no signal.
    Unless a deck is `as_drawn`, the reference's resistor is merged, as the engines merge it.
    """
    stimulus = stimulus or Stimulus()
    stimulus.check(network)
    analysis = f"{ONE_THREAD}\n{transient_line(duration)}"
    declared = {**(calibration.declarations if calibration else {}), **own_cells(cells)}
    conditions = conditions or (calibration.conditions if calibration else None)
    circuit = Circuit(network, declared, conditions, mismatch_seed)
    if layout is not None:
        from circuits.layout.extracted import ExtractedCircuit

        circuit = ExtractedCircuit(circuit, layout)
    circuit.check(stimulus)
    nets = [
        circuit.net_of(name, role)
        for name in (*network.outputs, *circuit.cells)
        for role in ("spike_out", "level_out", "membrane")
    ]
    saved = [f"v({net})" for net in nets if net]
    if (front_end := FrontEnd.of(network)) is not None:
        if stimulus.currents or any(map(len, stimulus.spikes.values())):
            raise InputError(
                "a front end makes the network's spikes, so its deck takes no stimulus"
            )
        saved += [f"v({net})" for net in (ENVELOPE, AMPLIFIED)]
        chip = circuit.with_wiring(whole_chip(circuit))
        return resting_deck(circuit, chip, match_lines(front_end), saved, analysis)
    supply = circuit.conditions.supply
    waveforms = StimulusWaveforms(supply, network.dt, noise_seed, circuit.voltage_inputs)
    waveforms.add(stimulus)
    pulses = waveforms.inputs(0.0, duration)
    sources = [
        pwl_line(*circuit.input_source(name), _led_in(pulses.get(name, ([0.0], [0.0]))))
        for name in network.inputs
    ]
    for name, corners in waveforms.currents(0.0, duration).items():
        sources.append(pwl_line(*circuit.current_source(name), corners))
    return circuit.deck(sources, saved, analysis, as_drawn)


def transient_line(duration: float, max_step: float = MAX_STEP) -> str:
    """The ``.tran`` line. ngspice sizes its buffers from the first number, so that is coarse."""
    if not 0 < duration <= MAX_DURATION or not 0 < max_step < math.inf:
        raise InputError(
            f"ngspice needs a duration from 0 to {MAX_DURATION:g} s and a step above 0, "
            f"got {duration:g} s and {max_step:g} s"
        )
    numbers = (duration / 1000, duration, 0, min(max_step, duration / 50))
    return ".tran " + " ".join(map(format_number, numbers))


def _led_in(corners: Corners) -> Corners:
    """The same waveform, with one more corner shortly before each that ends a long pause.

    When ngspice 41 stops a rounding error short of a corner, it does not see the next one, and
    goes on by a tenth of its last step. After a pause, that would step over a whole spike.
    """
    times, values = np.array(corners)
    late = np.flatnonzero(np.diff(times) > 2 * _LEAD_IN) + 1
    led = np.insert(times, late, times[late] - _LEAD_IN)
    return led.tolist(), np.interp(led, times, values).tolist()


def pwl_line(name: str, nodes: str, corners: Corners) -> str:
    """A piecewise-linear source."""
    points = [f"{time:.15g} {format_number(value)}" for time, value in zip(*corners, strict=True)]
    starts = range(0, len(points), _POINTS_PER_LINE)
    rows = (" ".join(points[start : start + _POINTS_PER_LINE]) for start in starts)
    return f"{name} {nodes} pwl(" + "\n+ ".join(rows) + ")"
