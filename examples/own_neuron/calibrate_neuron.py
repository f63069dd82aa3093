"""Find a model for a neuron that has its own process library, and run it beside its transistors.

python examples/own_neuron/calibrate_neuron.py [OUTPUT_FOLDER]
"""

import sys
from pathlib import Path

import spikesmith as ss

out = Path(sys.argv[1] if len(sys.argv) > 1 else "out/own_neuron")

calibration = ss.calibrate(cell=Path(__file__).with_name("schmitt.toml"))
calibration.save(out / "calibration.json")
entry = calibration.cells["schmitt_neuron"]
score = entry.score
print(
    f"{entry.form}. Against ngspice, {score['spikes_matched']:.1%} of {score['spikes']} spikes "
    f"match; counts are off by {score['spike_count_error']:.1%}, traces by "
    f"{score['subthreshold_rms']:.1%} and energy by {score['energy_error']:.1%}."
)
if entry.misses:
    sys.exit("\n".join(entry.misses))

# The cell now works in a network, on any engine.
neuron = ss.Node("out", cell="schmitt_neuron", values={"capacitance": 200e-15})
network = ss.Network([neuron], inputs=[], outputs=["out"])
engines = ss.make_engine("numba", calibration), ss.make_engine("ngspice", calibration)
stimulus = ss.Stimulus(currents=[ss.Current.constant("out", 100e-12)])
ss.save_figure(ss.compare(network, stimulus, 5e-3, *engines).plot(), out / "agreement.png")
print(f"{out / 'agreement.png'} shows both at 100 pA.")
