"""Add a model of your own, sweep it, and hand it to Brian2.

python examples/own_model.py [OUTPUT_FOLDER]
"""

import sys
from pathlib import Path

import brian2
import numpy as np

import spikesmith as ss
from behavioral.brian2_engine import Brian2Engine

out = Path(sys.argv[1] if len(sys.argv) > 1 else "out/own_model")
DURATION = 0.2

# Each spike adds to a current that opposes the input, so the neuron slows down.
ADAPTING = ss.Model(
    name="adapting",
    equations="""
        dv/dt = (i_in - i_adapt - g_leak*v)/c : volt
        di_adapt/dt = -i_adapt/tau : amp
        i_in : amp
        c : farad (constant)
        g_leak : siemens (constant)
        tau : second (constant)
        step : amp (constant)
    """,
    inputs=("i_in",),
    current_input="i_in",
    threshold="v >= 300*mV",
    reset="v = 0*volt; i_adapt += step",
    defaults={"c": 200e-15, "g_leak": 50e-12, "tau": 20e-3},
)


def experiment(current, step):
    neuron = ss.Node("out", model="adapting", values={"step": step})
    network = ss.Network([neuron], inputs=[], outputs=["out"], models={"adapting": ADAPTING})
    return network, ss.Stimulus(currents=[ss.Current.constant("out", current)])


def firing_rate(current, step):
    recording = ss.make_engine("numba").run(*experiment(current, step), DURATION)
    return {"rate_hz": recording.counts["out"] / DURATION}


rates = ss.sweep(
    firing_rate, {"current": np.linspace(0, 100e-12, 21), "step": [0.0, 3e-12, 10e-12]}
)
rates.save(out / "rates.csv")
ss.save_figure(rates.plot(), out / "rates.png")
print(rates.dataset["rate_hz"].isel(current=-1).to_series())

# The same description as Brian2 objects, for a script of your own.
brian2.prefs.codegen.target = "numpy"
objects = Brian2Engine().objects(*experiment(100e-12, 10e-12), dt=50e-6)
monitor = brian2.SpikeMonitor(objects["out"])
objects.network.add(monitor)
objects.network.run(DURATION * brian2.second, namespace={})
print(f"Brian2 counts {monitor.num_spikes / DURATION:g} Hz at the last point")
