"""Yield from 10,000 chips on numba, and its edges against ngspice, chip by chip.

The calibration shifts one device at a time, so it has seen none of these chips.
"""

import sys
import time

import numpy as np

from behavioral.numba_engine import NumbaEngine
from behavioral.quantities import format_quantity
from benchmarks.robust_filter import CENTRES, filter_at
from circuits.ngspice_engine import NgspiceEngine
from circuits.variation.edges import window_edges
from circuits.variation.result import EDGES
from circuits.variation.study import study_variation
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress

_TYPICAL_CHIPS = 24


def main() -> None:
    """The one optional argument is the number of ngspice processes."""
    spice = NgspiceEngine(workers=int(sys.argv[1]) if sys.argv[1:] else None)
    model = NumbaEngine(threads=1)
    study_variation(filter_at(CENTRES[0]), engine=model, corners=(), samples=2)  # compiles
    rows: list[list[object]] = []
    for centre in CENTRES:
        show_progress("centres", len(rows), len(CENTRES))
        network = filter_at(centre)
        start = time.process_time()
        study = study_variation(network, engine=model, corners=(), samples=10_000)
        seconds = time.process_time() - start
        predicted = np.array([study.table("mismatch")[edge] for edge in EDGES])
        # Yield is decided in the tails, so the four most extreme chips are checked too.
        extremes = np.concatenate([np.nanargmin(predicted, 1), np.nanargmax(predicted, 1)])
        seeds = np.concatenate([np.arange(_TYPICAL_CHIPS), extremes])
        measured = window_edges(spice, network, network.metadata["window_s"], seeds)
        errors = np.abs(predicted[:, seeds] / measured - 1)
        rows.append(
            [
                format_quantity(centre, "s"),
                study.mismatch_yield,
                f"{seconds:.1f} s",
                " / ".join(f"{each['sigma']:.1%}" for each in study.spreads("mismatch").values()),
                f"{errors[:, :_TYPICAL_CHIPS].max():.2%}",
                f"{errors[:, _TYPICAL_CHIPS:].max():.2%}",
            ]
        )
    show_progress.clear()
    worst = [f"worst error, seeds 0-{_TYPICAL_CHIPS - 1}", "worst error, 4 extremes"]
    print(text_table(["centre", "yield on numba", "CPU", "edge sigma", *worst], rows))
