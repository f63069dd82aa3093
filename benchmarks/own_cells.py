"""A model is found for each example cell, and scored against ngspice. It takes a minute a cell."""

import argparse
import time
from pathlib import Path

import spikesmith as ss
from behavioral.cells.process import Process
from behavioral.rates import Proportion
from circuits.calibrate.own.calibrate import scored_again
from spikesmith.cli.output import text_table

EXAMPLES = Path(__file__).parents[1] / "examples"
FOLDERS = "own_cells", "own_neuron", "textbook_cells", "drawn_cells", "pdk_cells", "held_out_cells"
_SUPPLIES = {"hillock": 3.3}
_PDK_SUPPLY = 1.8
_PROCESSES = {"gf_synapse": "gf180"}
_TITLES = "cell", "form", "spikes matched", "count", "trace", "energy", "targets", "seconds"


def conditions_of(file: Path) -> ss.Conditions:
    if file.stem in _PROCESSES:
        return ss.Conditions(process=Process.load(_PROCESSES[file.stem]))
    if file.stem in _SUPPLIES or "$SKY130_MODELS" in file.read_text():
        return ss.Conditions(supply=_SUPPLIES.get(file.stem, _PDK_SUPPLY))
    return ss.Conditions()


def row_of(file: Path, seeds: range) -> list[str]:
    start = time.perf_counter()
    try:
        calibration = ss.calibrate(conditions_of(file), cell=file)
    except ss.SpikesmithError as error:
        print(error)
        return [file.stem, "none", *"----", "missed", f"{time.perf_counter() - start:.0f}"]
    seconds, name = time.perf_counter() - start, ss.Cell.load(file).name
    entry = scored_again(calibration, name, seeds) if seeds else calibration.cells[name]
    score = entry.score
    matched = "{:.1%} of {} ({:.1%} to {:.1%})".format(
        score["spikes_matched"] or 0.0, score["spikes"], *score["spikes_matched_interval_95"]
    )
    errors = (score[name] for name in ("spike_count_error", "subthreshold_rms", "energy_error"))
    return [
        file.stem,
        entry.form,
        matched,
        *("-" if error is None else f"{error:.1%}" for error in errors),
        "missed" if entry.misses else "met",
        f"{seconds:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="names of cells or of their folders")
    parser.add_argument("--again", type=int, default=0, help="score on so many new trials")
    parser.add_argument("--first-seed", type=int, default=5000, help="of those")
    options = parser.parse_args()
    only = set(options.only)
    files = [file for folder in FOLDERS for file in sorted((EXAMPLES / folder).glob("*.toml"))]
    rows, seeds = [], range(options.first_seed, options.first_seed + options.again)
    files = [f for f in files if not only or only & {f.stem, f.parent.name}]
    for file in files:
        rows.append(row_of(file, seeds))
        print(*rows[-1], sep=" | ", flush=True)
    print(text_table(_TITLES, rows))
    met = [row[_TITLES.index("targets")] == "met" for row in rows]
    print(f"{sum(met)} of {len(met)} meet the targets")
    if unseen := [m for m, f in zip(met, files, strict=True) if f.parent.name == FOLDERS[-1]]:
        print(f"Of those that were held out: {Proportion(sum(unseen), len(unseen))}")
