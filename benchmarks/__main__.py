"""Run one study by name, or list them."""

import importlib
import sys

from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress

# Name (the module is benchmarks/NAME.py, with `main()`), kind and summary. `ratios` runs every
# study of the kind "speed".
# fmt: off
STUDIES: list[tuple[str, str, str]] = [
    ("capture_speed", "speed", "`wur detect` on 2 GB of real traffic, against rtl_433."),
    ("receiver_sensitivity", "study", "The address receiver against correlators and a SLIF chain."),
    ("address_search", "study", "The search that made the family of 64 addresses."),
    ("receiver_transistors", "study", "The address receiver in ngspice: power, corners, decisions."),
    ("sparse_receiver", "speed", "A receiver in sparse traffic, against Brian2 and ngspice."),
    ("event_kernel", "speed", "The event kernel's cost per spike, per hour and per start."),
    ("dense_batch", "speed", "A dense sweep on a pinned grid, against Brian2 standalone."),
    ("xor_speed", "speed", "The XOR grid against NEST and Brian2 standalone."),
    ("cosim", "speed", "Co-simulation against all transistors."),
    ("cells", "study", "Size and energy of each cell, and its jitter and mismatch."),
    ("solver", "study", "Cost and error of ngspice's tolerances."),
    ("robust_filter", "study", "The default filter in ngspice at every corner, and under mismatch."),
    ("mismatch_prediction", "study", "Yield on numba, and its edges against ngspice."),
    ("sweep_memory", "study", "Memory over 5,000 ngspice runs."),
    ("evolve_speed", "speed", "Evaluations a second of the evolved network, against Brian2."),
    ("evolve_search", "study", "The evolutionary search on every task, over ten seeds."),
    ("evolve_cells", "study", "Evolved cells: accuracy, energy and yield, also in ngspice."),
    ("commands", "study", "Time and peak memory of every command, cold and warm."),
]
# fmt: on


def main() -> int:
    name = sys.argv[1].replace("-", "_") if len(sys.argv) > 1 else None
    if name == "ratios":
        names = [study for study, kind, _ in STUDIES if kind == "speed"]
    elif name in {study for study, _, _ in STUDIES}:
        names = [name]
    else:
        print("usage: python -m benchmarks NAME [options], or `ratios` for all of kind speed\n")
        print(text_table(("name", "kind", "measures"), STUDIES))
        return 0 if name in (None, "__help") else 2
    options = sys.argv[2:]
    for study in names:
        if len(names) > 1:
            print(f"\n== {study} ==", flush=True)
        sys.argv = [f"python -m benchmarks {study}", *options]
        try:
            importlib.import_module(f"benchmarks.{study}").main()
        finally:
            show_progress.clear()
    return 0


if __name__ == "__main__":
    sys.exit(main())
