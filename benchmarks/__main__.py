"""Run one study by name, or list them."""

import importlib
import sys

from behavioral.errors import SpikesmithError
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress

# Name (the module is benchmarks/NAME.py, with `main()`), kind and summary.
# fmt: off
STUDIES: list[tuple[str, str, str]] = [
    ("ratios", "speed", "Every study of this kind, and one list of their ratios."),
    ("capture_speed", "speed", "`wur detect` on 2 GB of real traffic, against rtl_433."),
    ("receiver_sensitivity", "study", "The address receiver against correlators."),
    ("front_end", "study", "The receiver from its antenna on: model, transistors, yield, power."),
    ("address_search", "study", "The search that made the family of 64 addresses."),
    ("learning", "study", "`wur learn` on made-up recordings with the faults of real ones."),
    ("learning_in_noise", "study", "`wur learn` on 21 kinds of remote and sensor, in white noise."),
    ("receiver_transistors", "study", "A receiver on transistors: power, and decisions in noise."),
    ("receiver_conditions", "study", "A receiver over the conditions: yield, misses, false wakes."),
    ("learned_yield", "study", "Learned receivers over the conditions and under mismatch."),
    ("sparse_receiver", "speed", "A receiver in sparse traffic, against Brian2 and ngspice."),
    ("event_kernel", "speed", "The event kernel's cost per spike, per hour and per start."),
    ("dense_batch", "speed", "A dense sweep on a pinned grid, against Brian2 standalone."),
    ("wired_synapses", "speed", "Synapses that act between events, against Brian2 standalone."),
    ("xor_speed", "speed", "The XOR grid against NEST and Brian2 standalone."),
    ("fastspice", "speed", "fastspice against ngspice, from one cell to 10,000 MOSFETs."),
    ("fastspice_truth", "study", "fastspice's timers, energy, noise and users' cells, checked."),
    ("cosim", "speed", "Co-simulation against all transistors."),
    ("random_networks", "study", "The equations against the transistors, on random networks."),
    ("own_cells", "study", "Found models of many kinds of cell, against ngspice."),
    ("processes", "study", "The same filter and receiver on each shipped process."),
    ("reference", "study", "The reference's time base, trim and start-up, in ngspice."),
    ("cells", "study", "Size and energy of each cell, and its jitter and mismatch."),
    ("solver", "study", "Cost and error of ngspice's tolerances."),
    ("robust_filter", "study", "The default filter on transistors, at corners and under mismatch."),
    ("mismatch_prediction", "study", "Yield on numba, and its edges against transistors."),
    ("sweep_memory", "study", "Memory over 5,000 ngspice runs."),
    ("evolve_speed", "speed", "Evaluations a second of the evolved network, against Brian2."),
    ("evolve_search", "study", "The evolutionary search on every task, over ten seeds."),
    ("evolve_cells", "study", "Evolved cells: accuracy, energy and yield, also in ngspice."),
    ("layout_networks", "study", "Rules, LVS, area and drawing time of many networks."),
    ("layout_timers", "study", "Extracted timers against their schematic, at random knobs."),
    ("layout_receiver", "study", "The extracted receiver: its conditions, sensitivity and power."),
    ("layout_wiring", "study", "The fit of the wiring's estimate to Magic's extraction."),
    ("commands", "study", "Time and peak memory of every command, cold and warm."),
]
# fmt: on


def main() -> int:
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if name not in {study for study, _, _ in STUDIES}:
        print("usage: python -m benchmarks NAME [options]\n")
        print(text_table(("name", "kind", "measures"), STUDIES))
        return 0 if name == "--help" else 2
    sys.argv[:2] = [f"python -m benchmarks {name}"]
    try:
        importlib.import_module(f"benchmarks.{name}").main()
    except SpikesmithError as error:
        sys.exit(f"{name}: {error}")
    finally:
        show_progress.clear()
    return 0


if __name__ == "__main__":
    sys.exit(main())
