"""Networks of cells evolved with and without mismatch, judged on equations and on transistors."""

import sys

from behavioral.evolve.assessment import assess
from behavioral.evolve.cells import Cells
from behavioral.evolve.tasks import RuleTask
from behavioral.evolve.training import train
from behavioral.numba_engine import NumbaEngine
from behavioral.quantities import format_quantity
from circuits.ngspice_engine import NgspiceEngine
from spikesmith.cli.progress import show_progress

CHIPS = 1000
TRANSISTOR_INTERVALS = 100


def main() -> None:
    """`--equations` skips the transistors."""
    engines = [NumbaEngine()] if "--equations" in sys.argv else [NumbaEngine(), NgspiceEngine()]
    for task in (RuleTask("xor"), RuleTask("identity", 3)):
        for cells in (Cells(), Cells(mismatch=0.0)):
            evolved = train(task, substrate=cells, progress=show_progress)
            record = evolved.record
            chips = assess(evolved, NumbaEngine(), intervals=1000, chips=CHIPS).working_chips
            show_progress.clear()
            print(
                f"{task.name}, mismatch {cells.mismatch}: {record.genome.hidden_used} hidden, "
                f"{len(record.genome.axons)} synapses, {record.evaluations:,} evaluations\n"
                f"  fresh bits: {record.held_out}\n  yield: {chips}"
            )
            for engine in engines:
                found = assess(evolved, engine, intervals=TRANSISTOR_INTERVALS)
                energy = format_quantity(found.energy_per_bit or 0.0, "J")
                print(f"  {engine.name}: {found.accuracy}, {energy} a bit", flush=True)
