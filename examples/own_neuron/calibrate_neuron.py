"""Calibrate a neuron of your own, and see where its model fails.

python examples/own_neuron/calibrate_neuron.py [OUTPUT_FOLDER]
"""

import sys
from pathlib import Path

import numpy as np

import spikesmith as ss
from behavioral.quantities import format_quantity
from circuits.calibrate.held_out import TARGETS, missed_targets

out = Path(sys.argv[1] if len(sys.argv) > 1 else "out/own_neuron")

calibration = ss.calibrate(cell=Path(__file__).with_name("schmitt.toml"))
calibration.save(out / "calibration.json")
held_out = calibration.held_out["physics"]
for name, target in TARGETS.items():
    verdict = "misses" if name in missed_targets(held_out) else "meets"
    print(f"{name}, held out: {held_out[name]:.1%}; {verdict} the target of {target:.0%}")

# The cell now works in any network, on any engine.
neuron = ss.Node("out", cell="schmitt_neuron", values={"capacitance": 200e-15})
network = ss.Network([neuron], inputs=[], outputs=["out"])
engines = ss.make_engine("numba", calibration), ss.make_engine("ngspice", calibration)

errors = {}
for current in (10e-12, 100e-12, 1e-9, 5e-9):
    stimulus = ss.Stimulus(currents=[ss.Current.constant("out", current)])
    agreement = ss.compare(network, stimulus, 500e-15 / current, *engines, record=["out.v"])
    model, circuit = (
        np.diff(run.output_spikes).mean() for run in (agreement.model, agreement.transistors)
    )
    errors[current] = abs(model / circuit - 1) + abs(agreement.energy_error), agreement
    print(
        f"{format_quantity(current, 'A'):>7}: the model's period is off by "
        f"{model / circuit - 1:+.1%}, its energy by {agreement.energy_error:+.1%}"
    )

worst = max(errors, key=lambda current: errors[current][0])
ss.save_figure(errors[worst][1].plot(), out / "worst.png")
print(f"{out / 'worst.png'} shows the worst case, at {format_quantity(worst, 'A')}.")
