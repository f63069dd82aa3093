"""Fit the [wiring] table of a process's layout.toml to Magic's extraction, and print it."""

import argparse
import tempfile
from collections import Counter

import numpy as np

from behavioral.stimulus import Floats
from benchmarks.layout_timers import random_timers
from circuits.layout.check import extract
from circuits.layout.extraction import read_extraction
from circuits.layout.layout import draw_layout
from circuits.layout.tools import find_tools
from spikesmith.cli.progress import show_progress

_FEMTO = 1e-15
_SMALL_LOAD = 6.0
"""Errors count in femtofarads on nets below this, and as a share on nets above it."""
_TERMS = 40


def _samples(seed: int) -> list[tuple[Counter[str], float]]:
    """The features of each net of one chip, and its extracted femtofarads."""
    layout = draw_layout(random_timers(seed, 40))
    chip, technology = layout.chip, layout.chip.technology
    with tempfile.TemporaryDirectory() as folder:
        text = extract(layout.save(folder), technology, find_tools(technology))
    totals = read_extraction(text, "extraction", chip.schematic, technology).totals
    # A bare metal plate is no part of the estimate, and the bias is the same on every chip.
    left_out = {
        each.instance.nets[each.instance.capacitors[plate.site.capacitor].top]
        for each in chip.cells
        for plate in each.master.plates
        if not plate.is_mim
    }
    left_out |= {net for net in totals if seed and net.startswith("_")}
    return [
        (own, totals[net] / _FEMTO) for net, own in chip.features.items() if net not in left_out
    ]


def _fit(rows: Floats, wanted: Floats) -> dict[int, float]:
    """Least squares on the few columns that help most, taken one at a time."""
    gram, projected = rows.T @ rows + 0.3 * np.eye(rows.shape[1]), rows.T @ wanted

    def solved(columns: list[int]) -> Floats:
        return np.asarray(np.linalg.solve(gram[np.ix_(columns, columns)], projected[columns]))

    chosen: list[int] = []
    for _ in range(_TERMS):
        trials = ([*chosen, column] for column in range(rows.shape[1]) if column not in chosen)
        chosen = max(trials, key=lambda columns: solved(columns) @ projected[columns])
    return dict(sorted(zip(chosen, solved(chosen).tolist(), strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chips", type=int, default=6, help="the last one is held out")
    chips, samples = parser.parse_args().chips, list[tuple[Counter[str], float]]()
    for seed in range(chips):
        show_progress("chips", seed, chips)
        fitted = len(samples)
        samples += _samples(seed)
    names = sorted({name for features, _ in samples for name in features})
    matrix = np.array([[features[name] for name in names] for features, _ in samples])
    loads = np.array([load for _, load in samples])
    scale = np.maximum(loads, _SMALL_LOAD)
    fit = _fit((matrix / scale[:, None])[:fitted], (loads / scale)[:fitted])
    errors = (matrix[:, list(fit)] @ list(fit.values()) - loads)[fitted:][
        loads[fitted:] < _SMALL_LOAD
    ]
    show_progress.clear()
    print(f"# {len(errors)} small nets held out: {np.sqrt(np.mean(errors**2)):.2f} fF rms")
    for column, value in fit.items():
        print(f"{names[column]} = {value * _FEMTO:.3g}")
