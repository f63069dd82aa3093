"""The equations against the transistors, on random networks that no model was developed on."""

import argparse

from circuits.calibrate.random_networks import random_case
from circuits.calibrate.random_score import NetworkScore, score_network, summarise_kinds
from spikesmith.cli.cells import random_networks_table
from spikesmith.cli.progress import show_progress
from spikesmith.engines import EngineName, make_engine

_RUNGS: tuple[EngineName, ...] = ("numba", "fastspice", "ngspice")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", choices=_RUNGS[1:], default="ngspice")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--networks", type=int, default=30, help="about 10 s each in ngspice")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.networks)
    *engines, truth = map(make_engine, _RUNGS[: _RUNGS.index(options.against) + 1])
    scores: list[list[NetworkScore]] = [[] for _ in engines]
    for done, case in enumerate(map(random_case, seeds), 1):
        measured = truth.run(case.network, case.stimulus, case.duration)
        for engine, own in zip(engines, scores, strict=True):
            own.append(score_network(case, engine, measured))
        show_progress("random networks", done, len(seeds))
    for engine, own in zip(engines, scores, strict=True):
        print(f"{engine.name} against {truth.name}, seeds {seeds[0]} to {seeds[-1]}")
        print(random_networks_table(summarise_kinds(own)), end="\n\n")
