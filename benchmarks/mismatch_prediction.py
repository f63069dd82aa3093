"""Yield from 10,000 chips on numba, and its edges against transistors, chip by chip.

The calibration shifts one device at a time, so it has seen none of these chips.
"""

import time

import numpy as np

from behavioral.numba_engine import NumbaEngine
from behavioral.quantities import format_quantity
from benchmarks.robust_filter import CENTRES, filter_at
from circuits.fastspice import FastspiceEngine
from circuits.ngspice_engine import NgspiceEngine
from circuits.variation.edges import window_edges
from circuits.variation.measure import EDGES
from circuits.variation.study import study_variation
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress

_TYPICAL_CHIPS = 50


def main() -> None:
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
        checks = (FastspiceEngine(), np.arange(_TYPICAL_CHIPS)), (NgspiceEngine(), extremes)
        errors = []
        for engine, seeds in checks:
            guesses = predicted[:, seeds]
            measured = np.array(window_edges(engine, network, network.metadata["window_s"], seeds))
            disputed = (np.isnan(measured) != np.isnan(guesses)).any(axis=0).sum()
            remark = f" ({disputed} with a window on one engine only)" if disputed else ""
            errors.append(f"{np.nanmax(np.abs(guesses / measured - 1)):.1%}{remark}")
        sigmas = " / ".join(f"{each['sigma']:.1%}" for each in study.spreads("mismatch").values())
        rows.append(
            [
                format_quantity(centre, "s"),
                study.mismatch_yield,
                study.untrimmed_yield,
                f"{seconds:.1f} s",
                sigmas,
                *errors,
            ]
        )
    show_progress.clear()
    worst = [f"worst error of {_TYPICAL_CHIPS}, fastspice", "of 4 extremes, ngspice"]
    print(text_table(["centre", "yield on numba", "untrimmed", "CPU", "edge sigma", *worst], rows))
