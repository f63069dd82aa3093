"""Networks of cells evolved with and without mismatch, judged on equations and on transistors."""

import sys
import time

from behavioral.evolve.assessment import assess
from behavioral.evolve.cells import Cells
from behavioral.evolve.result import Evolved
from behavioral.evolve.tasks import RuleTask
from behavioral.evolve.training import train
from behavioral.quantities import format_quantity
from circuits.area import estimate_area
from spikesmith.cli.progress import show_progress
from spikesmith.engines import EngineName, make_engine

SEEDS = range(3)
CHIPS = 1000
Runs = list[tuple[EngineName, int, int]]
"""Engines, with the intervals and the mismatched chips that each runs."""
RUNS: Runs = [("numba", 300, 0), ("fastspice", 300, 0), ("fastspice", 20, 20)]
CHECK: Runs = [("fastspice", 10, 0), ("ngspice", 10, 0)]
MOST_SYNAPSES_CHECKED = 10
"""A larger network takes ngspice minutes."""


def main() -> None:
    """Each task's first network also runs on transistors, unless you pass `--equations`."""
    for task in (RuleTask("xor"), RuleTask("identity", 3)):
        for cells in (Cells(), Cells(mismatch=0.0)):
            for seed in SEEDS:
                evolved = evolve(task, cells, seed)
                if cells.mismatch and seed == SEEDS[0] and "--equations" not in sys.argv:
                    on_transistors(evolved)


def evolve(task: RuleTask, cells: Cells, seed: int) -> Evolved:
    start = time.process_time()
    evolved = train(task, substrate=cells, seed=seed, progress=show_progress)
    record, seconds = evolved.record, time.process_time() - start
    found = assess(evolved, make_engine("numba"), intervals=1000, chips=CHIPS)
    show_progress.clear()
    print(
        f"{task.name}, mismatch {cells.mismatch}, seed {seed}: {record.genome.hidden_used} hidden, "
        f"{len(record.genome.axons)} synapses, solved after {record.solved_after} evaluations, "
        f"{seconds:.0f} s\n  fresh bits: {record.held_out}\n  yield: {found.working_chips}\n"
        f"  energy: {format_quantity(found.energy_per_bit or 0.0, 'J')} a bit\n"
        f"  area: {estimate_area(evolved.network)}",
        flush=True,
    )
    return evolved


def on_transistors(evolved: Evolved) -> None:
    is_small = len(evolved.record.genome.axons) <= MOST_SYNAPSES_CHECKED
    for name, intervals, chips in RUNS + CHECK * is_small:
        found = assess(evolved, make_engine(name), intervals=intervals, chips=chips)
        energy = format_quantity(found.energy_per_bit or 0.0, "J")
        result = f"yield {found.working_chips}" if chips else f"{found.accuracy}, {energy} a bit"
        print(f"  {name}, {intervals} intervals: {result}", flush=True)
