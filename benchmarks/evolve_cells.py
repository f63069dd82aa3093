"""Networks of cells evolved with and without mismatch, judged on equations and on transistors."""

import sys

from behavioral.evolve.assessment import assess
from behavioral.evolve.cells import Cells
from behavioral.evolve.tasks import RuleTask
from behavioral.evolve.training import train
from behavioral.quantities import format_quantity
from spikesmith.cli.progress import show_progress
from spikesmith.engines import EngineName, make_engine

CHIPS = 1000
Runs = list[tuple[EngineName, int]]
"""Engines, and for how many intervals each runs."""
RUNS: Runs = [("numba", 1000), ("fastspice", 1000)]
CHECK: Runs = [("fastspice", 10), ("ngspice", 10)]
MOST_SYNAPSES_CHECKED = 20
"""A larger network takes ngspice minutes."""


def main() -> None:
    """`--equations` skips the transistors."""
    for task in (RuleTask("xor"), RuleTask("identity", 3)):
        for cells in (Cells(), Cells(mismatch=0.0)):
            evolved = train(task, substrate=cells, progress=show_progress)
            record = evolved.record
            chips = assess(evolved, make_engine("numba"), intervals=1000, chips=CHIPS).working_chips
            show_progress.clear()
            print(
                f"{task.name}, mismatch {cells.mismatch}: {record.genome.hidden_used} hidden, "
                f"{len(record.genome.axons)} synapses, {record.evaluations:,} evaluations\n"
                f"  fresh bits: {record.held_out}\n  yield: {chips}"
            )
            runs = RUNS + CHECK * (len(record.genome.axons) <= MOST_SYNAPSES_CHECKED)
            for name, intervals in runs[:1] if "--equations" in sys.argv else runs:
                found = assess(evolved, make_engine(name), intervals=intervals)
                energy = format_quantity(found.energy_per_bit or 0.0, "J")
                print(f"  {name}: {found.accuracy}, {energy} a bit", flush=True)
