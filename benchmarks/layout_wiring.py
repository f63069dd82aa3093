"""Fit the [wiring] table of a process's layout.toml to Magic's extraction, and print it."""

import argparse
import tempfile

import numpy as np

from benchmarks.layout_timers import random_timers
from circuits.layout.check import extract
from circuits.layout.extraction import read_extraction
from circuits.layout.layout import draw_layout
from circuits.layout.tools import find_tools
from spikesmith.cli.progress import show_progress

_RIDGE = 0.3
_SMALL_LOAD = 6e-15
"""Errors count in farads on nets below this, and as a share on nets above it."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chips", type=int, default=6, help="the last one is held out")
    options = parser.parse_args()
    samples = []
    for seed in range(options.chips):
        show_progress("chips", seed, options.chips)
        layout = draw_layout(random_timers(seed, 40))
        chip, technology = layout.chip, layout.chip.technology
        with tempfile.TemporaryDirectory() as folder:
            text = extract(layout.save(folder), technology, find_tools(technology))
        totals = read_extraction(text, "extraction", chip.schematic, technology).totals
        # The bias is the same on every chip, and a bare metal plate is no part of the estimate.
        left_out = {
            each.instance.nets[each.instance.capacitors[plate.site.capacitor].top]
            for each in chip.cells
            for plate in each.master.plates
            if not plate.is_mim
        } | {net for net in totals if seed and net.startswith("_")}
        samples += [(seed, own, totals[n]) for n, own in chip.features.items() if n not in left_out]
    names = sorted({name for _, features, _ in samples for name in features})
    matrix = np.array([[features[name] for name in names] for _, features, _ in samples])
    farads = np.array([total for _, _, total in samples])
    is_fitted = np.array([seed < options.chips - 1 for seed, _, _ in samples])
    scale = np.maximum(farads, _SMALL_LOAD)
    rows, wanted = 1e-15 * (matrix / scale[:, None])[is_fitted], (farads / scale)[is_fitted]
    fit = np.linalg.solve(rows.T @ rows + _RIDGE * np.eye(len(names)), rows.T @ wanted)
    errors = (1e-15 * matrix @ fit - farads)[~is_fitted & (farads < _SMALL_LOAD)]
    show_progress.clear()
    print(f"# {len(errors)} small nets held out: {np.sqrt(np.mean(errors**2)):.2g} F rms")
    for name, value in zip(names, fit, strict=True):
        print(f"{name} = {value * 1e-15:.3g}")
