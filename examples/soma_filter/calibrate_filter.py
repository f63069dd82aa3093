"""Find a model for each cell of the 0.25 V filter, and hold the whole filter against ngspice.

python examples/soma_filter/calibrate_filter.py [OUTPUT_FOLDER]
"""

import sys
from pathlib import Path

import numpy as np

import spikesmith as ss
from circuits.calibrate.held_out import TARGETS, missed_targets
from circuits.calibrate.random_score import matched_interval

FOLDER = Path(__file__).parent
OUT = Path(sys.argv[1] if len(sys.argv) > 1 else "out/soma_filter")
DURATION, TRIALS, CLOSE = 12e-3, 24, 20e-6
# The shortest and longest wait between input spikes: bursts, pairs near the window, lone
# spikes with long rests, and a long drive.
WAITS = (30e-6, 3e-3), (150e-6, 1.2e-3), (300e-6, 8e-3), (100e-6, 400e-6)


def report(name: str, figures: dict[str, float | None]) -> list[str]:
    found = {key: figures[key] for key in TARGETS if figures[key] is not None}
    print(f"{name}:", ", ".join(f"{key} {value:.2%}" for key, value in found.items()))
    return [f"{name} misses its target for {key}" for key in missed_targets(figures)]


calibration, misses = None, []
for name in ("synapse", "leak", "soma"):
    calibration = ss.calibrate(ss.Conditions(supply=0.25), FOLDER / f"{name}.toml", calibration)
    calibration.save(OUT / "calibration.json")
    misses += report(name, calibration.held_out["physics"])
if misses:
    sys.exit("\n".join(misses))

network, random = ss.Network.load(FOLDER / "filter.json"), np.random.default_rng(1)
engines = ss.make_engine("numba", calibration), ss.make_engine("ngspice", calibration)
tallies, counts, traces, energies, close = [], [], [], [], 0
for trial in range(TRIALS):
    times = np.cumsum(np.exp(random.uniform(*np.log(WAITS[trial % len(WAITS)]), 120)))
    stimulus = ss.Stimulus({"in": times[times < DURATION - 1e-3]})
    found = ss.compare(network, stimulus, DURATION, *engines, ["soma.v"])
    runs = found.model, found.transistors
    tallies.append(found.tally(["soma"]))
    close += found.matched("soma", CLOSE)[0]
    counts.append([len(run.output_spikes) for run in runs])
    energies.append(abs(found.energy_error))
    # As for one cell, the membrane is judged until the first spike.
    first = min(np.append(run.output_spikes, np.inf)[0] for run in runs)
    calm = found.transistors.times < first - CLOSE
    swing = np.ptp(found.transistors.traces["soma.v"][calm])
    traces.append(np.sqrt(np.mean(found.difference("soma.v")[calm] ** 2)) / swing)

matched, spikes = np.transpose(tallies)
figures = {
    "subthreshold_rms": max(traces),
    "spike_count_error": np.abs(np.diff(counts)).sum() / np.sum(counts, axis=0)[1],
    "spikes_matched": matched.sum() / spikes.sum(),
    "energy_error": max(energies),
}
misses = report("filter", dict.fromkeys(TARGETS) | figures)
low, high = matched_interval(matched, spikes)
print(f"of {spikes.sum()} spikes, {low:.1%} to {high:.1%} match (95% confidence)")
print(f"{close} of them lie within {CLOSE * 1e6:.0f} µs")
drives = slice(len(WAITS) - 1, None, len(WAITS))
print(f"in the long drives, {matched[drives].sum()} of {spikes[drives].sum()} match")
sys.exit("\n".join(misses) or None)
