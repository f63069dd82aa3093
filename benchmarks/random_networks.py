"""The equations against the transistors, on random networks that no model was developed on."""

import argparse

from circuits.calibrate.random_score import score_seeds, summarise_kinds
from spikesmith.cli.cells import random_networks_table
from spikesmith.cli.progress import show_progress
from spikesmith.engines import make_engine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=["numba", "fastspice"], default="numba")
    parser.add_argument("--against", choices=["ngspice", "fastspice"], default="ngspice")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--networks", type=int, default=140, help="about 5 s each in ngspice")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.networks)
    engines = make_engine(options.engine), make_engine(options.against)
    scores = score_seeds(seeds, *engines, show_progress)
    print(f"{options.engine} against {options.against}, seeds {seeds[0]} to {seeds[-1]}")
    print(random_networks_table(summarise_kinds(scores)))
