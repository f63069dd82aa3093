"""A sample of the headline figure; `python -m benchmarks random_networks` gives all of it."""

from dataclasses import replace

import numpy as np
import pytest

from behavioral.calibration import default_calibration, to_models
from behavioral.numba_engine import NumbaEngine
from circuits.calibrate.random_networks import KINDS, random_case
from circuits.calibrate.random_score import NetworkScore, score_seeds, summarise_kinds
from circuits.fastspice import FastspiceEngine
from circuits.ngspice_engine import NgspiceEngine


def test_the_networks_are_valid_repeatable_and_as_varied_as_their_kinds_say():
    cases = [random_case(seed) for seed in range(200)]
    assert random_case(7).network == cases[7].network
    assert {case.kind for case in cases} == set(KINDS)
    cells = {node.cell for case in cases for node in case.network.nodes}
    assert cells == default_calibration().cells.keys() - {"bias", "input_driver"}
    for case in cases:
        times = [
            n.values["duration"] for n in to_models(case.network).nodes if "duration" in n.values
        ]
        if case.kind == "short timers":
            assert 95e-6 < min(times) <= max(times) < 255e-6
        if case.kind == "idle for seconds":
            assert case.duration > 0.8
    gaps = np.concatenate([np.diff(t) for case in cases for t in case.stimulus.spikes.values()])
    assert gaps.min() < 1e-6
    assert gaps.max() > 2


@pytest.mark.ngspice
def test_the_equations_agree_with_fastspice_on_a_sample():
    scores = score_seeds(range(1000, 1080), NumbaEngine(), FastspiceEngine())
    summary = summarise_kinds(scores)
    assert summary["spikes"] > 1000
    assert summary["spikes_matched"] >= 0.95
    assert summary["spike_count_error"] <= 0.02
    # The manual gives the one network that misses the target of 5%.
    assert sum(abs(score.energy_error) > 0.05 for score in scores) <= 1
    assert summary["energy_error"] <= 0.06


@pytest.mark.ngspice
def test_ngspice_confirms_a_few_and_exposes_synapses_that_are_3_percent_strong():
    seeds = [1003, 1004, 1006]
    good = default_calibration()
    entry = good.cells["excitatory"]
    stronger = {**entry.parameters, "i_syn": [1.03 * amps for amps in entry.parameters["i_syn"]]}
    bad = replace(good, cells={**good.cells, "excitatory": replace(entry, parameters=stronger)})
    right = summarise_kinds(score_seeds(seeds, NumbaEngine(), NgspiceEngine()))
    wrong = summarise_kinds(score_seeds(seeds, NumbaEngine(bad), FastspiceEngine()))
    assert right["spikes"] >= 20
    assert right["spikes_matched"] >= 0.95
    assert wrong["spikes_matched"] < 0.85


def test_the_interval_widens_when_the_misses_share_a_network():
    def width(matched):
        scores = [NetworkScore("loops", count, 20, 0, 0.0) for count in matched]
        low, high = summarise_kinds(scores)["spikes_matched_interval_95"]
        return high - low

    assert width([0] + [20] * 19) > 2 * width([19] * 20)
    assert width([20] * 20) == pytest.approx(1 - 0.025 ** (1 / 400), abs=1e-4)
