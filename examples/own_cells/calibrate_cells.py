"""Find models for a DPI synapse and an adapting neuron, and see how true they are.

python examples/own_cells/calibrate_cells.py [OUTPUT_FOLDER]
"""

import sys
from pathlib import Path

import spikesmith as ss

out = Path(sys.argv[1] if len(sys.argv) > 1 else "out/own_cells")

missed = []
for file, name in (("dpi.toml", "dpi"), ("adapting.toml", "adapt")):
    calibration = ss.calibrate(cell=Path(__file__).with_name(file))
    calibration.save(out / f"{name}.json")
    entry = calibration.cells[name]
    score = entry.score
    print(
        f"{name}: {entry.form}. Against ngspice, {score['spikes_matched']:.1%} of "
        f"{score['spikes']} spikes match; counts are off by {score['spike_count_error']:.1%}, "
        f"traces by {score['subthreshold_rms']:.1%} and energy by {score['energy_error']:.1%}."
    )
    script = ss.brian2_script(entry.cell.equations, calibration.parameters(name))
    (out / f"{name}_brian2.py").write_text(script, encoding="utf-8")
    missed += [f"{name}: {miss}" for miss in entry.misses]
sys.exit("\n".join(missed) or None)
